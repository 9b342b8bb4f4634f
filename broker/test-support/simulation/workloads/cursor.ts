import assert from 'node:assert/strict';
import type { Cursor } from '../../../../storage/cursor/cursor.ts';
import { cursorKey } from '../../../../storage/cursor/durable-cursor.ts';
import type { SegmentedLog } from '../../../../storage/log/segmented-log.ts';
import { batchOf } from '../../../../storage/test-support/storage-rig.ts';
import type { SimulatedBroker } from '../simulated-broker.ts';
import { PromisedSet, range, type Workload, type WorkloadOptions } from './workload.ts';

const LOG_ID = 'subscribed';
const NAME = 'reader';
const WINDOW = 150;

/** Acknowledges scattered offsets, so that the cursor needs deltas. It must keep those that were saved, and gain no others. */
export class CursorWorkload implements Workload {
  readonly #options: WorkloadOptions;
  #log!: SegmentedLog;
  #cursor!: Cursor;
  #acknowledged = new Set<number>();
  #saved = new PromisedSet();
  #deletedBefore = 0;

  constructor(options: WorkloadOptions) {
    this.#options = options;
  }

  async resume({ storage }: SimulatedBroker): Promise<void> {
    const log = await storage.logs.open(LOG_ID, { ledgerBytes: 2000 });
    const cursor = (await storage.cursors(0)).open(log, NAME);
    assert.ok(log.startOffset >= this.#deletedBefore, 'deleted records came back');
    assert.ok(cursor.acknowledgedEnd <= log.endOffset, 'the cursor would skip new records');
    const found = range(log.startOffset, log.endOffset).filter((offset) => cursor.isAcknowledged(offset));
    const forgotten = this.#saved.all.filter((offset) => !cursor.isAcknowledged(offset));
    const skipped = found.filter((offset) => !this.#acknowledged.has(offset));
    assert.deepEqual({ forgotten, skipped }, { forgotten: [], skipped: [] });
    [this.#log, this.#cursor] = [log, cursor];
    [this.#acknowledged, this.#saved] = [new Set(found), new PromisedSet(found)];
    const state = await storage.stateLog('cursors', 0);
    if (state.get(cursorKey(LOG_ID, NAME, 0))) this.#options.tally.add('cursor snapshot loaded');
    if (state.get(cursorKey(LOG_ID, NAME, 1))) this.#options.tally.add('cursor delta loaded');
  }

  async step(): Promise<void> {
    const choice = this.#options.dice.between(0, 19);
    if (this.#log.endOffset < this.#cursor.floor + WINDOW) await this.#append();
    else if (choice === 0) await this.#deleteSome();
    else if (choice < 4) await this.#save(choice === 1);
    else this.#acknowledgeSome();
  }

  async write(): Promise<void> {
    await this.#append();
    this.#acknowledgeSome();
    await this.#save(false);
  }

  afterPowerCut(): void {
    this.#saved.afterPowerCut();
  }

  erase({ storage }: SimulatedBroker): Promise<void> {
    return storage.deleteLogs([{ logId: LOG_ID, cursors: [{ bundle: 0, name: NAME }] }], []);
  }

  async #append(): Promise<void> {
    await this.#log.append(batchOf(new Array(40).fill('')));
  }

  #acknowledgeSome(): void {
    const { dice } = this.#options;
    const { floor } = this.#cursor;
    for (let left = dice.between(1, 4); left > 0; left--) {
      const offset = floor + dice.between(0, WINDOW);
      if (offset >= this.#log.endOffset) continue;
      this.#acknowledged.add(offset);
      this.#cursor.acknowledge(offset, offset + 1);
    }
  }

  async #save(syncs: boolean): Promise<void> {
    const offsets = [...this.#acknowledged];
    await (syncs ? this.#cursor.sync() : this.#cursor.save());
    this.#saved.add(offsets, syncs || this.#options.isSynced);
  }

  async #deleteSome(): Promise<void> {
    const offset = this.#cursor.floor + this.#options.dice.between(0, WINDOW / 3);
    await this.#log.deleteBefore(offset);
    this.#deletedBefore = Math.max(this.#deletedBefore, offset);
    this.#cursor.acknowledge(0, offset);
    this.#options.tally.add('records deleted');
  }
}
