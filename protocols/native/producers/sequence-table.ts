import type { Timer } from '../../../storage/clock.ts';
import type { Log } from '../../../storage/log/log.ts';
import { endOffsetOf, NO_PRODUCER_ID, producerIdOf } from '../../../storage/records/batch.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { MAX_REMEMBERED_PRODUCERS, PRODUCER_EXPIRY_MS } from '../limits.ts';
import { describeRecord } from '../messages/from-records.ts';
import type { Slot } from './producer-store.ts';

/** Recovery reads what the log took in about this long. */
export const SNAPSHOT_DELAY_MS = 5000;
const SCAN_BYTES = 1024 * 1024;

export interface SequenceSnapshot {
  /** Records from here on may have raised the sequence ids. Absent if no producer was attached. */
  readonly scanFrom?: number;
  readonly producers: readonly (readonly [name: string, sequenceId: string, lastSendMs: number])[];
}

interface Progress {
  /** The highest sequence id that was handed to the log. */
  appended: bigint;
  /** The highest that the log has confirmed. */
  stored: bigint;
  lastSendMs: number;
}

/**
 * The highest sequence id of each deduplicated producer of one partition. Each SEND records its own in the batch that
 * stores it, so the two cannot part in a crash; snapshots only shorten the reading.
 */
export class SequenceTable {
  readonly #broker: BrokerView;
  readonly #log: Log;
  readonly #slot: Slot<SequenceSnapshot>;
  /** In order of last use. */
  readonly #producers = new Map<string, Progress>();
  readonly #saves = new SerialQueue();
  /** Rejected for good once one has failed. */
  #appends: Promise<unknown> = Promise.resolve();
  #stopWatching: (() => void) | undefined;
  #timer: Timer | undefined;

  private constructor(broker: BrokerView, log: Log, slot: Slot<SequenceSnapshot>) {
    this.#broker = broker;
    this.#log = log;
    this.#slot = slot;
  }

  static async open(
    broker: BrokerView,
    log: Log,
    slot: Slot<SequenceSnapshot>,
    origin: number,
  ): Promise<SequenceTable> {
    const table = new SequenceTable(broker, log, slot);
    const { scanFrom, producers = [] } = slot.read() ?? {};
    for (const [name, id, lastSendMs] of producers) table.#restore(name, BigInt(id), lastSendMs);
    // A send that failed may have been stored, and the log shows that only once it has recovered.
    await log.settle();
    if (scanFrom !== undefined) await table.#scan(scanFrom, origin);
    const oldestMs = broker.messageClock.nowMs() - PRODUCER_EXPIRY_MS;
    for (const [name, { lastSendMs }] of table.#producers) if (lastSendMs < oldestMs) table.forget(name);
    await table.#save(true);
    // Other protocols' appends lengthen the scan too.
    table.#stopWatching = log.watch(() => table.#scheduleSnapshot());
    return table;
  }

  /** -1 for a producer that has stored nothing. It waits for the appends under way, and fails if they do. */
  async lastStored(name: string): Promise<bigint> {
    await this.#appends;
    return this.#producers.get(name)?.stored ?? -1n;
  }

  lastAppended(name: string): bigint {
    return this.#producers.get(name)?.appended ?? -1n;
  }

  noteAppend(name: string, sequenceId: bigint, append: Promise<unknown>): void {
    const progress = this.#touch(name, this.#broker.messageClock.nowMs());
    if (sequenceId > progress.appended) progress.appended = sequenceId;
    this.#appends = this.#appends.then(async () => {
      await append;
      if (sequenceId > progress.stored) progress.stored = sequenceId;
    });
    // Whoever appended reports the failure.
    this.#appends.catch(() => undefined);
  }

  forget(name: string): void {
    this.#producers.delete(name);
  }

  /** Nothing may be appended through the table from here on. If it is not trusted, the next opening reads the log. */
  async close(isTrusted: boolean): Promise<void> {
    this.#stopWatching?.();
    this.#timer?.cancel();
    await (isTrusted && !this.#log.closed ? this.#save(false) : this.#saves.drained());
  }

  #touch(name: string, nowMs: number): Progress {
    const progress = this.#producers.get(name) ?? { appended: -1n, stored: -1n, lastSendMs: nowMs };
    progress.lastSendMs = nowMs;
    this.#producers.delete(name);
    this.#producers.set(name, progress);
    if (this.#producers.size > MAX_REMEMBERED_PRODUCERS) this.forget(this.#producers.keys().next().value as string);
    return progress;
  }

  #restore(name: string, sequenceId: bigint, lastSendMs: number): void {
    const progress = this.#touch(name, lastSendMs);
    if (sequenceId > progress.stored) progress.stored = sequenceId;
    progress.appended = progress.stored;
  }

  async #scan(from: number, origin: number): Promise<void> {
    const log = this.#log;
    const nowMs = this.#broker.messageClock.nowMs();
    for (let offset = from, end = log.endOffset; offset < end; ) {
      const batches = await log.read(Math.max(offset, log.startOffset), SCAN_BYTES);
      if (batches.length === 0) return;
      for (const batch of batches) {
        offset = endOffsetOf(batch);
        const [first] = producerIdOf(batch) === NO_PRODUCER_ID ? await readAnyRecords(batch) : [];
        const details = first && describeRecord(first, origin).details;
        if (details?.reachedSequenceId === undefined) continue;
        const { producerName, reachedSequenceId, previousSequenceId = -1n } = details;
        // An append can succeed after one that failed. Counting it would have the failed one dropped when it is resent.
        if (previousSequenceId <= this.lastAppended(producerName))
          this.#restore(producerName, reachedSequenceId, nowMs);
      }
    }
  }

  #scheduleSnapshot(): void {
    if (this.#log.closed) return;
    this.#timer ??= this.#broker.livenessClock.setTimer(SNAPSHOT_DELAY_MS, () => {
      this.#timer = undefined;
      this.#save(true).catch((err: unknown) => this.#broker.logger.warn({ err }, 'could not store sequence ids'));
    });
  }

  #save(staysOpen: boolean): Promise<void> {
    return this.#saves.run(async () => {
      const scanFrom = staysOpen ? this.#log.endOffset : undefined;
      await this.#appends;
      const producers = Array.from(
        this.#producers,
        ([name, { stored, lastSendMs }]) => [name, `${stored}`, lastSendMs] as const,
      );
      // A snapshot that outlived its records in a power cut would have their resent copies dropped.
      await this.#log.sync();
      await this.#slot.write({ scanFrom, producers });
    });
  }
}
