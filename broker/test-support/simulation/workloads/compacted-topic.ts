import assert from 'node:assert/strict';
import type { Clock } from '../../../../storage/clock.ts';
import { compactLog } from '../../../../storage/compaction/compact-log.ts';
import { POLICY } from '../../../../storage/compaction/test-support/compaction-rig.ts';
import type { SegmentedLog } from '../../../../storage/log/segmented-log.ts';
import { buildBatch } from '../../../../storage/records/batch-builder.ts';
import { recordsOf, type SimulatedBroker } from '../simulated-broker.ts';
import { codeOf, numberedValue, numberIn, PromisedEnd, type Workload, type WorkloadOptions } from './workload.ts';

const LOG_ID = 'compacted';
const KEYS = 8;

interface Written {
  /** Stored as its timestamp, which a tombstone has too. */
  readonly number: number;
  readonly key: string;
  readonly isTombstone: boolean;
}

/** Each key's latest value must stay, at its offset, and a deleted key must not get an older value back. */
export class CompactedTopicWorkload implements Workload {
  readonly #options: WorkloadOptions;
  readonly #end = new PromisedEnd();
  /** All that was ever stored, by offset. */
  readonly #stored: Written[] = [];
  /** Sent, and neither acknowledged nor refused. */
  readonly #unanswered = new Map<number, Written>();
  #log!: SegmentedLog;
  #clock!: Clock;
  #count = 0;
  #isCompacting = false;

  constructor(options: WorkloadOptions) {
    this.#options = options;
  }

  async resume({ storage, clock }: SimulatedBroker): Promise<void> {
    const log = await storage.logs.open(LOG_ID, { ledgerBytes: 4 * this.#options.valueBytes });
    assert.ok(log.endOffset >= this.#end.value, 'the compacted topic lost acknowledged records');
    const latestFound = new Map<string, Written>();
    for (const { offset, timestampMs: number, key, value } of await recordsOf(log)) {
      const written = this.#stored[offset] ?? this.#unanswered.get(number);
      assert.ok(written, `record ${number} at offset ${offset} was refused, or is there twice`);
      assert.deepEqual({ number: value ? numberIn(value) : number, key: `${key}`, isTombstone: !value }, written);
      this.#stored[offset] = written;
      this.#unanswered.delete(number);
      latestFound.set(written.key, written);
    }
    this.#stored.length = log.endOffset;
    assert.ok(!this.#stored.includes(undefined as never), 'the end of the compacted topic has a gap');
    for (const [key, latest] of new Map(this.#stored.map((written) => [written.key, written]))) {
      if (latest.isTombstone && !latestFound.has(key)) this.#options.tally.add('tombstone removed');
      else assert.equal(latestFound.get(key), latest, `${key} does not have its latest value`);
    }
    [this.#log, this.#clock] = [log, clock];
    this.#unanswered.clear();
    this.#end.raise(log.endOffset, true);
  }

  async step(): Promise<void> {
    const choice = this.#options.dice.between(0, 9);
    if (choice === 0) await this.#log.roll();
    else if (choice < 3 && !this.#isCompacting) await this.#compact();
    else await this.write();
  }

  async write(): Promise<void> {
    const { dice, valueBytes, isSynced } = this.#options;
    const all = Array.from({ length: dice.between(1, 3) }, () => ({
      number: ++this.#count,
      key: `key ${dice.between(1, KEYS)}`,
      isTombstone: dice.chance(0.25),
    }));
    const records = all.map(({ number, key, isTombstone }) => ({
      timestampMs: number,
      key: Buffer.from(key),
      value: isTombstone ? null : numberedValue(number, dice.between(0, valueBytes / 4)),
      headers: [],
    }));
    for (const written of all) this.#unanswered.set(written.number, written);
    const { baseOffset } = await this.#log.append(buildBatch(records)).catch((error: unknown) => {
      if (codeOf(error) === 'FULL') for (const { number } of all) this.#unanswered.delete(number);
      throw error;
    });
    assert.equal(baseOffset, this.#stored.length, 'offsets were skipped or used again');
    for (const { number } of all) this.#unanswered.delete(number);
    this.#end.raise(this.#stored.push(...all), isSynced);
  }

  afterPowerCut(): void {
    this.#end.afterPowerCut();
  }

  erase({ storage }: SimulatedBroker): Promise<void> {
    return storage.logs.delete(LOG_ID);
  }

  async #compact(): Promise<void> {
    const { dice, tally, valueBytes } = this.#options;
    const policy = { ...POLICY, segmentBytes: 4 * valueBytes };
    const maxKeys = dice.pick([KEYS - 2, 100]);
    this.#isCompacting = true;
    try {
      const passes = await compactLog({ log: this.#log, policy, clock: this.#clock, maxKeys, pause: () => undefined });
      if (passes > 0) tally.add('compaction');
    } catch (error) {
      tally.add('compaction cut short');
      throw error;
    } finally {
      this.#isCompacting = false;
    }
  }
}
