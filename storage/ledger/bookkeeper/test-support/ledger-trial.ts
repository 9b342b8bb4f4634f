import assert from 'node:assert/strict';
import { StorageError, type StorageErrorCode } from '../../../errors.ts';
import type { LedgerId, LedgerStore, LedgerWriter } from '../../ledger-store.ts';
import { entryOf, readAll } from '../../test-support/ledgers.ts';
import type { Quorums } from '../metadata/ledger-metadata.ts';
import type { SimulatedCluster } from './simulated-cluster.ts';

/** One ledger's life: a writer, readers, and others who recover it meanwhile. It checks each result as it comes. */
export class LedgerTrial {
  readonly id: LedgerId;
  /** What happened, for telling two runs apart and for seeing what the seeds have reached. */
  readonly events: string[] = [];
  readonly #cluster: SimulatedCluster;
  readonly #quorums: Quorums;
  readonly #entries: Buffer[] = [];
  #acknowledged = 0;
  /** The length that a recovery or the writer's close has reported. */
  #length: number | undefined;
  #mayBeDeleted = false;
  /** Kept, so that the garbage collector has no say in a run. */
  #writer: LedgerWriter | undefined;

  constructor(id: LedgerId, cluster: SimulatedCluster, quorums: Quorums) {
    this.id = id;
    this.#cluster = cluster;
    this.#quorums = quorums;
  }

  async write(store: LedgerStore): Promise<void> {
    const { dice, time } = this.#cluster;
    const writer = await this.#attempt('create', store.create(this.id), ['UNAVAILABLE', 'FENCED']);
    if (!writer) return;
    this.#writer = writer;
    let isRefused = false;
    const steps: Promise<void>[] = [];
    for (let left = dice.between(0, 30); left > 0 && !isRefused; left--) {
      const step = this.#append(writer).then(async (isStored) => {
        if (!isStored) isRefused = true;
        else if (dice.chance(0.1)) await this.#readSome(store);
      });
      steps.push(step);
      // It is awaited below, and must not count as unhandled until then.
      step.catch(() => {});
      if (dice.chance(0.2)) await step;
      else if (dice.chance(0.6)) await time.sleep(dice.between(1, 20));
    }
    await Promise.all(steps);
    if (dice.chance(0.5)) return;
    const closing = this.#writer.close().then(() => true);
    const codes = ['UNAVAILABLE', 'FENCED', 'WRITE_FAILED', 'NO_SUCH_LEDGER'] as const;
    if (await this.#attempt('close', closing, codes)) this.#agreeOn(this.#entries.length);
  }

  /** Like a log, it deletes a ledger that it finds empty. */
  async recover(store: LedgerStore): Promise<void> {
    const length = await this.#attempt('recover', store.recover(this.id), ['UNAVAILABLE']);
    if (length === undefined) return;
    this.#agreeOn(length);
    if (length > 0) return this.#readSome(store);
    this.#mayBeDeleted = true;
    await this.#attempt('delete', store.delete(this.id), ['UNAVAILABLE']);
  }

  /** Once the faults have ended, nothing may fail. */
  async verify(store: LedgerStore): Promise<void> {
    const length = await store.recover(this.id);
    this.#agreeOn(length);
    const expected = this.#entries.slice(0, length);
    assert.deepEqual(await readAll(store, this.id, length), expected, `ledger ${this.id} reads back changed`);
    const bytes = expected.reduce((sum, entry) => sum + entry.length, 0);
    assert.equal(this.#cluster.metadataOf(this.id)?.ledgerBytes ?? 0, bytes, `ledger ${this.id} has a wrong length`);
    this.checkCopies(this.#quorums.ackQuorum);
  }

  checkCopies(least: number): void {
    for (let entryId = 0; entryId < (this.#length ?? 0); entryId++) this.#checkCopiesOf(entryId, least);
  }

  #checkCopiesOf(entryId: number, least: number): void {
    const { length } = this.#cluster.copiesOf(this.id, entryId);
    assert.ok(length >= least, `too few copies: entry ${entryId} of ledger ${this.id} has ${length}, not ${least}`);
  }

  async #append(writer: LedgerWriter): Promise<boolean> {
    const entryId = this.#entries.length;
    const entry = entryOf(this.id, entryId, this.#cluster.dice.pick([0, 20, 20, 200, 9000]));
    this.#entries.push(entry);
    const lent = Buffer.from(entry);
    const appending = writer.append([lent], 'fsync').then(() => {
      lent.fill('reused');
      assert.equal(entryId, this.#acknowledged++, 'appends succeed in order');
      if (this.#length !== undefined) this.#agreeOn(this.#length);
      this.#checkCopiesOf(entryId, this.#quorums.ackQuorum);
      return true;
    });
    return (await this.#attempt('append', appending, ['FENCED', 'WRITE_FAILED'])) ?? false;
  }

  async #readSome(store: LedgerStore): Promise<void> {
    const { dice } = this.#cluster;
    const lastEntry = (this.#length ?? this.#acknowledged) - 1;
    const firstEntry = dice.between(0, lastEntry);
    const reading = store.read(this.id, { firstEntry, lastEntry, maxBytes: dice.pick([0, 100, 1 << 20]) });
    const found = await this.#attempt('read', reading, ['UNAVAILABLE']);
    if (!found) return;
    assert.ok(found.length > 0 && firstEntry + found.length - 1 <= lastEntry, 'a read keeps to its range');
    assert.deepEqual(
      found,
      this.#entries.slice(firstEntry, firstEntry + found.length),
      'a read gives what was written',
    );
  }

  #agreeOn(length: number): void {
    const subject = `ledger ${this.id} ends after ${length} entries`;
    assert.ok(length >= this.#acknowledged, `lost entries: ${subject}, and ${this.#acknowledged} were acknowledged`);
    assert.ok(length <= this.#entries.length, `invented entries: ${subject}`);
    assert.equal(length, this.#length ?? length, `disagreement: ${subject}, and earlier after ${this.#length}`);
    if (length > this.#acknowledged) this.events.push('kept an unacknowledged entry');
    this.#length = length;
  }

  /** Undefined if it fails in a way that faults excuse. */
  async #attempt<T>(name: string, call: Promise<T>, excused: readonly StorageErrorCode[]): Promise<T | undefined> {
    try {
      const result = await call;
      this.events.push(`${name} ok`);
      return result;
    } catch (error) {
      if (!(error instanceof StorageError) || !excused.includes(error.code)) throw error;
      if (error.code === 'NO_SUCH_LEDGER') assert.ok(this.#mayBeDeleted, error.message);
      this.events.push(`${name} ${error.code}`);
      return undefined;
    }
  }
}
