import assert from 'node:assert/strict';
import { applyRetention } from '../../../../storage/log/retention.ts';
import type { SegmentedLog } from '../../../../storage/log/segmented-log.ts';
import { batchOf } from '../../../../storage/test-support/storage-rig.ts';
import { recordsOf, type SimulatedBroker } from '../simulated-broker.ts';
import {
  codeOf,
  numberedValue,
  numberIn,
  PromisedEnd,
  range,
  type Workload,
  type WorkloadOptions,
} from './workload.ts';

const LOG_ID = 'topic';
const MAX_BATCHES_IN_FLIGHT = 5;
const RETAINED_LEDGERS = 3;

/**
 * A log that rolls over and has a size limit. One idempotent producer sends single records and retries as Kafka's does, so
 * a record's offset is its sequence number unless one is lost or doubled.
 */
export class TopicWorkload implements Workload {
  readonly #options: WorkloadOptions;
  readonly #ledgerBytes: number;
  readonly #end = new PromisedEnd();
  #log!: SegmentedLog;
  #lastAppend: Promise<unknown> | undefined;
  #sent = 0;
  #inFlight = 0;
  #mustRetry = false;
  #mayHaveLostTail = false;

  constructor(options: WorkloadOptions) {
    this.#options = options;
    this.#ledgerBytes = 3 * options.valueBytes;
  }

  async resume({ storage }: SimulatedBroker): Promise<void> {
    const log = await storage.logs.open(LOG_ID, { ledgerBytes: this.#ledgerBytes, mayRest: true });
    assert.ok(log.endOffset >= this.#end.value, 'the topic lost acknowledged records');
    // Retention counts the unsynced tail too, so a log that loses it can fall below its limit.
    const keptEnough = log.startOffset === 0 || log.sizeBytes >= RETAINED_LEDGERS * this.#ledgerBytes;
    assert.ok(keptEnough || this.#mayHaveLostTail, 'retention took too much');
    const found = (await recordsOf(log)).map(({ offset, value }) => `${offset}:${numberIn(value as Buffer)}`);
    assert.equal(
      found.join(),
      range(log.startOffset, log.endOffset)
        .map((offset) => `${offset}:${offset}`)
        .join(),
    );
    this.#log = log;
    this.#end.raise(log.endOffset, true);
    // As if the last answers had been lost.
    this.#sent = Math.max(log.endOffset - 2, 0);
    this.#mustRetry = false;
  }

  async step(): Promise<void> {
    const choice = this.#options.dice.between(0, 9);
    // A log takes any sequence from a producer that it does not know yet.
    const mayFollow = this.#end.value > 0 && !this.#mustRetry && this.#inFlight < MAX_BATCHES_IN_FLIGHT;
    if (choice === 0) await this.#retain();
    else if (choice === 1) await this.#readOne();
    else if (choice === 2) await this.#sync();
    else if (mayFollow || this.#inFlight === 0) await this.write();
  }

  async write(): Promise<void> {
    const { dice, tally, valueBytes, isSynced } = this.#options;
    if (this.#mustRetry) [this.#sent, this.#mustRetry] = [this.#end.value, false];
    const sequence = this.#sent++;
    const batch = batchOf([numberedValue(sequence, dice.between(0, valueBytes))], { producer: { id: 1, sequence } });
    const before = this.#log.ledgers.at(-1);
    const rollsOver = before?.open && before.totals.sizeBytes + batch.length > this.#ledgerBytes;
    this.#inFlight++;
    const [earlier, appending] = [this.#lastAppend, this.#log.append(batch)];
    this.#lastAppend = appending;
    try {
      assert.equal((await appending).baseOffset, sequence, 'a record was lost or doubled');
      this.#end.raise(sequence + 1, isSynced);
      if (rollsOver && this.#log.ledgers.at(-1)?.baseOffset === sequence) tally.add('rollover');
    } catch (error) {
      // This refusal can overtake the failure that caused it.
      if (!this.#mustRetry && codeOf(error) === 'OUT_OF_ORDER_SEQUENCE') await Promise.allSettled([earlier]);
      const followsFailure = this.#mustRetry && codeOf(error) === 'OUT_OF_ORDER_SEQUENCE';
      this.#mustRetry = true;
      if (rollsOver) tally.add('rollover cut short');
      if (!followsFailure) throw error;
    } finally {
      this.#inFlight--;
    }
  }

  afterPowerCut(): void {
    this.#end.afterPowerCut();
    this.#mayHaveLostTail ||= !this.#options.isSynced;
  }

  erase({ storage }: SimulatedBroker): Promise<void> {
    return storage.logs.delete(LOG_ID);
  }

  async #sync(): Promise<void> {
    const end = this.#end.value;
    await this.#log.sync();
    this.#end.raise(end, true);
  }

  async #retain(): Promise<void> {
    const log = this.#log;
    const { startOffset } = log;
    const policy = { retentionMs: Number.POSITIVE_INFINITY, retentionBytes: RETAINED_LEDGERS * this.#ledgerBytes };
    await log.whileAwake(applyRetention(log, policy, 0));
    if (log.startOffset > startOffset) this.#options.tally.add('retention');
  }

  async #readOne(): Promise<void> {
    const log = this.#log;
    if (log.startOffset === log.endOffset) return;
    const offset = this.#options.dice.between(log.startOffset, log.endOffset - 1);
    const [batch] = await log.read(offset, 1);
    assert.equal(Number(batch?.readBigInt64BE(0)), offset);
  }
}
