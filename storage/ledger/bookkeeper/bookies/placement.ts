import type { Clock } from '../../../clock.ts';
import { pause } from '../../../deadline.ts';
import { StorageError } from '../../../errors.ts';
import type { Quorums } from '../metadata/ledger-metadata.ts';
import type { Bookie } from './bookie.ts';
import type { BookiePool } from './bookie-pool.ts';

/** How long a new ledger waits for bookies that have only just registered. */
const JOIN_WAIT_MS = 1000;
const JOIN_POLL_MS = 10;

/** Chooses bookies: those that have not failed lately, then those on other hosts, then whichever has waited longest. */
export class Placement {
  readonly #pool: BookiePool;
  readonly #clock: Clock;
  readonly #random: () => number;
  /** Below 1 for a bookie that was never chosen, so a new one comes first, and brokers differ in their order. */
  readonly #lastTurns = new Map<Bookie, number>();
  #turn = 0;

  constructor(pool: BookiePool, clock: Clock, random: () => number) {
    this.#pool = pool;
    this.#clock = clock;
    this.#random = random;
  }

  /** A writable bookie that is not among `others`. */
  spare(others: readonly Bookie[]): Bookie | undefined {
    return this.#choose(
      this.#pool.all.filter((bookie) => bookie.appends),
      others,
    );
  }

  /**
   * If too few are writable, as many as the ack quorum can do without may be bookies that are down. The ledger then asks
   * for its full number of copies, and gets them when they return or are replaced.
   */
  async newEnsemble({ ensembleSize, writeQuorum, ackQuorum }: Quorums): Promise<Bookie[]> {
    await this.#awaitJoiners(ensembleSize);
    const ensemble: Bookie[] = [];
    const fill = (next: () => Bookie | undefined): void => {
      while (ensemble.length < ensembleSize) {
        const bookie = next();
        if (!bookie) return;
        ensemble.push(bookie);
      }
    };
    fill(() => this.spare(ensemble));
    const writable = ensemble.length;
    if (writable < ensembleSize && ensembleSize - writable <= writeQuorum - ackQuorum) {
      const members = await this.#pool.members();
      fill(() => this.#choose(members, ensemble));
    }
    if (ensemble.length === ensembleSize) return ensemble;
    throw new StorageError(
      'UNAVAILABLE',
      `a ledger needs ${ensembleSize} bookies, and only ${writable} can be written to; start more bookies`,
    );
  }

  async #awaitJoiners(wanted: number): Promise<void> {
    for (let waitedMs = 0; waitedMs < JOIN_WAIT_MS; waitedMs += JOIN_POLL_MS) {
      const { all } = this.#pool;
      if (all.filter((bookie) => bookie.appends).length >= wanted || !all.some((bookie) => bookie.isJoining)) return;
      await pause(this.#clock, JOIN_POLL_MS);
    }
  }

  #choose(candidates: readonly Bookie[], others: readonly Bookie[]): Bookie | undefined {
    const sharingHost = (bookie: Bookie): number =>
      others.filter((other) => other.address?.host === bookie.address?.host).length;
    const [best] = candidates
      .filter((bookie) => !others.includes(bookie))
      .sort(
        (a, b) =>
          Number(a.hasFailedLately) - Number(b.hasFailedLately) ||
          sharingHost(a) - sharingHost(b) ||
          this.#lastTurnOf(a) - this.#lastTurnOf(b),
      );
    if (best) this.#lastTurns.set(best, ++this.#turn);
    return best;
  }

  #lastTurnOf(bookie: Bookie): number {
    const turn = this.#lastTurns.get(bookie) ?? this.#random();
    this.#lastTurns.set(bookie, turn);
    return turn;
  }
}
