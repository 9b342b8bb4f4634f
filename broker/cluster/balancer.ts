import type { Clock, Timer } from '../../storage/clock.ts';
import type { Logger } from '../../storage/logger.ts';
import type { MetadataSession } from '../../storage/metadata/shared-metadata-store.ts';
import type { BrokerNode } from '../ownership.ts';
import type { PeerMethod, Peers } from '../peers.ts';
import { grantFor, type HandOverRequest, orphansFor, requestFor } from './balance.ts';
import type { Directory } from './directory.ts';
import type { Holdings } from './holdings.ts';
import { ownerKey } from './records.ts';

/** A bundle that the broker to which it falls has not taken by now is anyone's. That broker may have died too. */
const ORPHAN_GRACE_MS = 500;
/** Lets the changes of one event, such as a session's end, arrive before any is acted on. */
const GATHER_MS = 15;
const RETRY_DELAY_MS = 500;
const HAND_OVER_TIMEOUT_MS = 5000;

const HAND_OVER: PeerMethod<HandOverRequest, number[]> = { name: 'cluster.hand-over' };

export interface BalancerOptions {
  readonly selfId: number;
  readonly session: MetadataSession;
  readonly directory: Directory;
  readonly holdings: Holdings;
  readonly peers: Peers;
  /** Resolves once the directory has these keys as they are now. */
  readonly catchUp: (keys: readonly string[]) => Promise<void>;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Takes this broker's share of the bundles. There is no leader: each broker looks after its own. */
export class Balancer {
  readonly #options: BalancerOptions;
  /** By bundle: since when it has had no owner. */
  #orphanedAtMs = new Map<number, number>();
  #next: { readonly timer: Timer; readonly atMs: number } | undefined;
  #claiming: Promise<void> | undefined;
  #isAsking = false;
  #mayAskAtMs = 0;
  #isRunning = false;

  constructor(options: BalancerOptions) {
    this.#options = options;
    options.peers.serve(HAND_OVER, (request) => this.#handOver(request));
    options.directory.onChange(() => this.#lookIn(GATHER_MS));
  }

  /** Whether every bundle has an owner, and this broker has its share. */
  get isSettled(): boolean {
    const { selfId, directory } = this.#options;
    const { spread } = directory;
    const isBusy = this.#isAsking || this.#claiming !== undefined || !directory.brokers.has(selfId);
    return !isBusy && !spread.ownerIds.includes(undefined) && !requestFor(selfId, spread);
  }

  start(): void {
    this.#isRunning = true;
    this.#lookIn(0);
  }

  async stop(): Promise<void> {
    this.#isRunning = false;
    this.#next?.timer.cancel();
    await this.#claiming;
  }

  #lookIn(delayMs: number): void {
    const { clock } = this.#options;
    const atMs = clock.nowMs() + delayMs;
    if (!this.#isRunning || (this.#next && this.#next.atMs <= atMs)) return;
    this.#next?.timer.cancel();
    const look = (): void => {
      this.#next = undefined;
      this.#look();
    };
    this.#next = { timer: clock.setTimer(delayMs, look), atMs };
  }

  #look(): void {
    const { selfId, session, directory, holdings, logger } = this.#options;
    if (this.#claiming) return;
    if (!session.isLive) this.#orphanedAtMs.clear();
    if (!session.isLive || !directory.brokers.has(selfId)) return;
    const due = this.#dueOrphans().filter((bundle) => !holdings.has(bundle));
    const abandoned = [...directory.owners.values()].filter(
      ({ bundle, brokerId }) => brokerId === selfId && !holdings.has(bundle),
    );
    if (due.length === 0 && abandoned.length === 0) {
      this.#askIfShort();
      return;
    }
    const work = [this.#claim(due), ...abandoned.map(({ bundle, epoch }) => holdings.vacate(bundle, epoch))];
    const keys = [...due, ...abandoned.map(({ bundle }) => bundle)].map(ownerKey);
    this.#claiming = allEnded(work)
      .then(() => this.#options.catchUp(keys))
      .then(
        () => 0,
        (err: unknown) => {
          logger.warn({ err }, 'could not take bundles; trying again');
          return RETRY_DELAY_MS;
        },
      )
      .then((delayMs) => {
        this.#claiming = undefined;
        this.#lookIn(delayMs);
      });
  }

  #dueOrphans(): number[] {
    const { selfId, directory, clock } = this.#options;
    const { spread } = directory;
    const nowMs = clock.nowMs();
    const orphans = spread.ownerIds.flatMap((ownerId, bundle) => (ownerId === undefined ? [bundle] : []));
    this.#orphanedAtMs = new Map(orphans.map((bundle) => [bundle, this.#orphanedAtMs.get(bundle) ?? nowMs]));
    const due = new Set(orphansFor(selfId, spread));
    for (const [bundle, sinceMs] of this.#orphanedAtMs) {
      if (nowMs - sinceMs >= ORPHAN_GRACE_MS) due.add(bundle);
      else this.#lookIn(sinceMs + ORPHAN_GRACE_MS - nowMs);
    }
    return [...due];
  }

  async #claim(bundles: readonly number[]): Promise<void> {
    if (bundles.length === 0) return;
    const { directory, holdings, logger } = this.#options;
    // Of all bundles, so that this broker refuses a replaced peer that the last owner would have refused.
    await directory.readEpochs();
    await allEnded(bundles.map((bundle) => holdings.claim(bundle)));
    const taken = bundles.filter((bundle) => holdings.serving(bundle));
    if (taken.length > 0) logger.info({ bundles: taken }, 'took bundles');
  }

  /** Beside the claims, so that a broker that does not answer holds up no takeover. */
  #askIfShort(): void {
    const { selfId, directory, peers, clock, logger } = this.#options;
    const wish = this.#isAsking ? undefined : requestFor(selfId, directory.spread);
    if (!wish) return;
    if (clock.nowMs() < this.#mayAskAtMs) {
      this.#lookIn(this.#mayAskAtMs - clock.nowMs());
      return;
    }
    const [donorId, request] = wish;
    this.#isAsking = true;
    const ask = async (): Promise<boolean> => {
      const donor = directory.brokers.get(donorId) as BrokerNode;
      const given = await peers.call(donor, HAND_OVER, request, { timeoutMs: HAND_OVER_TIMEOUT_MS });
      await this.#options.catchUp(given.map(ownerKey));
      return given.length > 0;
    };
    void ask()
      .catch((err: unknown) => {
        if (this.#isRunning) logger.warn({ broker: donorId, err }, 'could not ask a broker for bundles');
        return false;
      })
      .then((wasGiven) => {
        this.#isAsking = false;
        if (!wasGiven) this.#mayAskAtMs = clock.nowMs() + RETRY_DELAY_MS;
        this.#lookIn(0);
      });
  }

  async #handOver(request: HandOverRequest): Promise<number[]> {
    const { holdings, logger } = this.#options;
    const served = holdings.served();
    const given = served.slice(0, grantFor(served.length, request));
    if (given.length > 0) logger.info({ bundles: given }, 'handing bundles to a broker that has fewer');
    await Promise.all(given.map((bundle) => holdings.release(bundle)));
    return given;
  }
}

/** As `Promise.all`, but it fails only once nothing is still running. */
async function allEnded(work: readonly Promise<void>[]): Promise<void> {
  for (const outcome of await Promise.allSettled(work)) if (outcome.status === 'rejected') throw outcome.reason;
}
