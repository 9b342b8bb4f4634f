import type { Clock } from '../../storage/clock.ts';
import { pause } from '../../storage/deadline.ts';
import type { Logger } from '../../storage/logger.ts';
import { putEphemeralJson } from '../../storage/metadata/json.ts';
import type { SharedMetadataStore } from '../../storage/metadata/shared-metadata-store.ts';
import type { Balancer } from './balancer.ts';
import type { Directory } from './directory.ts';
import type { Holdings } from './holdings.ts';
import { type BrokerRecord, brokerKey } from './records.ts';

/** A broker is ready once it has its share, so that a rolling restart moves one broker's bundles at a time. */
const SETTLE_MS = 10_000;
/** A broker that leaves stays this long at most, to tell its clients who has its bundles now. */
const SUCCESSORS_MS = 1000;
const POLL_MS = 10;
const RETRY_DELAY_MS = 500;

export interface MembershipOptions {
  readonly self: BrokerRecord;
  readonly metadata: SharedMetadataStore;
  readonly directory: Directory;
  readonly holdings: Holdings;
  readonly balancer: Balancer;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** This broker's place in the cluster, from joining to leaving, through any number of sessions. */
export class Membership {
  readonly #options: MembershipOptions;
  readonly #listeners = new Set<(isConnected: boolean) => void>();
  #isMember = false;
  #isConnected = true;

  constructor(options: MembershipOptions) {
    this.#options = options;
    options.metadata.session.onChange((isLive) => this.#sessionChanged(isLive));
  }

  /** Without the metadata a broker owns nothing, and cannot say who does. */
  get isConnected(): boolean {
    return this.#isConnected;
  }

  onChange(listener: (isConnected: boolean) => void): void {
    this.#listeners.add(listener);
  }

  /** Call it once the handlers have started. */
  async join(): Promise<void> {
    const { self, balancer } = this.#options;
    this.#isMember = true;
    await this.#register(self);
    balancer.start();
    await this.#until(() => balancer.isSettled, SETTLE_MS);
  }

  /** Hands every bundle over. Call it before the handlers stop. */
  async leave(): Promise<void> {
    const { self, metadata, directory, holdings, balancer, logger } = this.#options;
    if (!this.#isMember) return;
    this.#isMember = false;
    const report = (err: unknown): void => logger.warn({ err }, 'could not tell the other brokers that this one stops');
    // Commits apply in order, so the others hear of this before they find a bundle with no owner.
    if (metadata.session.isLive) this.#register({ ...self, isLeaving: true }).catch(report);
    await balancer.stop();
    const bundles = holdings.served();
    await holdings.releaseAll();
    const hasSuccessor = (bundle: number): boolean => (directory.owners.get(bundle)?.brokerId ?? self.id) !== self.id;
    const isAlone = (): boolean => directory.spread.brokerIds.every((id) => id === self.id);
    await this.#until(() => !metadata.session.isLive || isAlone() || bundles.every(hasSuccessor), SUCCESSORS_MS);
  }

  #register(record: BrokerRecord): Promise<void> {
    return this.#options.metadata.commit([putEphemeralJson(brokerKey(record.id), record)]);
  }

  #sessionChanged(isLive: boolean): void {
    const { holdings, logger } = this.#options;
    if (isLive) {
      logger.info({}, 'has a session with ZooKeeper again');
      this.#rejoin();
    } else {
      logger.error({}, 'lost its session with ZooKeeper, and serves nothing until it has another');
      void holdings.loseAll();
    }
    this.#isConnected = isLive;
    for (const listener of this.#listeners) listener(isLive);
  }

  #rejoin(): void {
    const { self, metadata, directory, clock, logger } = this.#options;
    if (!this.#isMember || !metadata.session.isLive) return;
    this.#register(self).then(
      () => directory.changed(),
      (err: unknown) => {
        logger.warn({ err }, 'could not register with the cluster; trying again');
        clock.setTimer(RETRY_DELAY_MS, () => this.#rejoin());
      },
    );
  }

  async #until(isMet: () => boolean, timeoutMs: number): Promise<void> {
    const { clock } = this.#options;
    const deadlineMs = clock.nowMs() + timeoutMs;
    while (!isMet() && clock.nowMs() < deadlineMs) await pause(clock, POLL_MS);
  }
}
