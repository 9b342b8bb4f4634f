import { StorageError } from '../../errors.ts';
import type { LedgerId } from '../ledger-store.ts';
import type { Bookie } from './bookies/bookie.ts';
import { type Quorums, type Segment, writeSetOf } from './metadata/ledger-metadata.ts';
import type { Services } from './services.ts';
import { firstVerdict, within } from './waiting.ts';
import { Status } from './wire/replies.ts';
import { copyRequest, Flag } from './wire/requests.ts';

/** A failover cannot wait for a frozen bookie's deadline, so after this long a spare is tried. */
const PATIENCE_MS = 1000;
const MAX_REPLACEMENT_ROUNDS = 3;

/** One bookie's share of a run of entries. */
interface Delivery {
  readonly bookie: Bookie;
  readonly firstEntry: number;
  readonly lastEntry: number;
  readonly writes: Promise<boolean>[];
  storedCount: number;
}

/** Writes the entries that recovery found to their ack quorum, since they may have had only one copy. */
export class WriteBack {
  /**
   * The changes of ensemble that this took. They are stored only as the ledger is closed, because another recovery would
   * take a new bookie's denial of an entry as evidence.
   */
  readonly segments: Segment[] = [];
  readonly #id: LedgerId;
  readonly #quorums: Quorums;
  readonly #services: Services;
  readonly #deliveries: Delivery[] = [];
  #ensemble: readonly Bookie[];

  constructor(id: LedgerId, quorums: Quorums, ensemble: readonly Bookie[], services: Services) {
    this.#id = id;
    this.#quorums = quorums;
    this.#ensemble = ensemble;
    this.#services = services;
  }

  /** Call it for consecutive runs, one at a time. */
  async store(firstEntry: number, entries: readonly Buffer[]): Promise<void> {
    if (entries.length === 0) return;
    const lastEntry = firstEntry + entries.length - 1;
    const tried = [...this.#ensemble];
    for (let round = 0; round <= MAX_REPLACEMENT_ROUNDS; round++) {
      const deliveries = this.#ensemble.map((bookie) => ({
        bookie,
        firstEntry,
        lastEntry,
        writes: [],
        storedCount: 0,
      }));
      const quorums = Promise.all(entries.map((entry, index) => this.#write(firstEntry + index, entry, deliveries)));
      const succeeds = quorums.then((reached) => reached.every(Boolean));
      const isStored = await within(this.#services.clock, PATIENCE_MS, succeeds);
      if (!isStored && round < MAX_REPLACEMENT_ROUNDS && this.#replaceStragglers(firstEntry, deliveries, tried))
        continue;
      if (!(await succeeds)) break;
      this.#deliveries.push(...deliveries);
      return;
    }
    throw new StorageError('UNAVAILABLE', `too few bookies took the last entries of ledger ${this.#id} to recover it`);
  }

  /** For a ledger that has been closed. The last answers may come later. */
  reportMissingCopies(): void {
    this.#deliveries.forEach(async ({ bookie, firstEntry, lastEntry, writes }) => {
      if ((await Promise.all(writes)).every(Boolean)) return;
      this.#services.repairer.noteMissing(this.#id, bookie, firstEntry, lastEntry);
    });
  }

  /** Resolves to whether the ack quorum has it. */
  async #write(entryId: number, entry: Buffer, deliveries: readonly Delivery[]): Promise<boolean> {
    const request = copyRequest(this.#id, entryId, entry, Flag.highPriority);
    const writes = writeSetOf(deliveries, this.#quorums.writeQuorum, entryId).map((delivery) => {
      const write = delivery.bookie.ask('recovery', request).then(({ status }) => {
        if (status === Status.ok) delivery.storedCount++;
        return status === Status.ok;
      });
      delivery.writes.push(write);
      return write;
    });
    let acks = 0;
    const hasQuorum = (isStored: boolean): true | undefined =>
      (isStored && ++acks >= this.#quorums.ackQuorum) || undefined;
    return (await firstVerdict(writes, hasQuorum)) ?? false;
  }

  /** Whether there was a spare for any. */
  #replaceStragglers(firstEntry: number, deliveries: readonly Delivery[], tried: Bookie[]): boolean {
    const triedBefore = tried.length;
    this.#ensemble = deliveries.map(({ bookie, writes, storedCount }) => {
      const spare = storedCount < writes.length ? this.#services.placement.spare(tried) : undefined;
      if (spare) tried.push(spare);
      return spare ?? bookie;
    });
    if (tried.length === triedBefore) return false;
    this.segments.push({ firstEntry, bookies: this.#ensemble.map(({ id }) => id) });
    return true;
  }
}
