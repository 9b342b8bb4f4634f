import type { Clock } from '../../../storage/clock.ts';
import type { CursorPosition } from '../../../storage/cursor/cursor.ts';
import type { RangeSet } from '../../../storage/cursor/range-set.ts';
import { KeyedQueue } from '../../../storage/keyed-queue.ts';
import type { RetentionPolicy } from '../../../storage/log/retention.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import type { Lag } from '../backlog-source.ts';
import { ageSeconds, NO_LAG } from '../lag.ts';
import { Outline } from './outline.ts';
import { missingFrom, rangeSetOf } from './ranges.ts';
import { Survey } from './survey.ts';
import { walk } from './walk.ts';

const MIB = 1024 * 1024;
/** How far beyond a reader's next message offsets are looked at. Further ones count as messages unless a summary says otherwise. */
export const EXACT_BYTES = 16 * MIB;
/** All readers together have this much read for them at once, and then so much a second. A later look reads on. */
const BURST_BYTES = 64 * MIB;
const BYTES_PER_MS = (4 * MIB) / 1000;
/** Of all surveys together. At some 20 to 50 bytes each, this is about 16 MiB. */
const MAX_WEIGHT = 500_000;
/** What a survey weighs with nothing in it. */
const BASE_WEIGHT = 16;

export interface PartitionLag extends Lag {
  readonly startOffset: number;
  readonly endOffset: number;
  /** How many messages above the reader's offset are acknowledged already. */
  readonly acknowledgedAhead: number;
}

/**
 * Measures how far behind readers are in this broker's partitions. A reader that has caught up costs no read, nor does one
 * that has not moved in a log that has not grown, and neither wakes a resting log.
 */
export class LagMeter {
  readonly #messageClock: Clock;
  readonly #livenessClock: Clock;
  /** By log and epoch, least recently used first. */
  readonly #surveys = new Map<string, { readonly survey: Survey; readonly weight: number }>();
  readonly #turns = new KeyedQueue();
  #weight = 0;
  #allowedBytes = BURST_BYTES;
  #allowedAtMs: number;

  constructor(messageClock: Clock, livenessClock: Clock) {
    this.#messageClock = messageClock;
    this.#livenessClock = livenessClock;
    this.#allowedAtMs = livenessClock.nowMs();
  }

  /** `retention` is given for a reader that holds it back. */
  async measure(log: SegmentedLog, position: CursorPosition, retention?: RetentionPolicy): Promise<PartitionLag> {
    const { startOffset, endOffset } = log;
    if (Math.max(position.offset, startOffset) >= endOffset) {
      return { ...NO_LAG, startOffset, endOffset, acknowledgedAhead: 0 };
    }
    const key = `${log.id}@${log.epoch}`;
    return this.#turns.run(key, async () => {
      const survey = this.#take(key) ?? new Survey();
      try {
        return await this.#measure(log, survey, position, retention);
      } finally {
        this.#keep(key, survey);
      }
    });
  }

  async #measure(
    log: SegmentedLog,
    survey: Survey,
    position: CursorPosition,
    retention: RetentionPolicy | undefined,
  ): Promise<PartitionLag> {
    const outline = new Outline(log);
    const { startOffset, endOffset } = outline;
    const acknowledged = rangeSetOf(position.acknowledged);
    const floor = outline.clamp(position.offset);
    const firstWaiting = (): number => firstInNeither(acknowledged, survey.empty, floor);
    survey.update(outline);

    const exactEnd = Math.min(outline.offsetAfter(firstWaiting(), EXACT_BYTES), outline.denseFrom);
    await this.#read(log, survey, firstWaiting(), exactEnd, firstWaiting);

    const offsets = endOffset - floor;
    const acknowledgedOffsets = acknowledged.countIn(floor, endOffset);
    let emptyWaiting = outline.gapsBetween(Math.max(survey.known.end, acknowledged.end, floor), endOffset);
    let emptyAcknowledged = survey.empty.countIn(floor, endOffset);
    for (const [start, end] of missingFrom(acknowledged, floor, endOffset)) {
      const empty = survey.empty.countIn(start, end);
      emptyWaiting += empty;
      emptyAcknowledged -= empty;
    }
    const messages = offsets - acknowledgedOffsets - emptyWaiting;
    const first = firstWaiting();
    const timeMs = messages > 0 ? await survey.timeOf(log, first) : undefined;
    const nowMs = this.#messageClock.nowMs();
    const oldestMs = timeMs !== undefined && timeMs >= 0 ? timeMs : outline.ledgerTimeMs(first);
    return {
      messages,
      seconds: messages > 0 ? ageSeconds(oldestMs ?? nowMs, nowMs) : 0,
      bytes: messages > 0 ? Math.round(outline.bytesFrom(floor) * (1 - acknowledgedOffsets / offsets)) : 0,
      heldBytes: retention ? outline.bytesHeldBy(floor, retention, nowMs) : 0,
      startOffset,
      endOffset,
      acknowledgedAhead: acknowledgedOffsets - emptyAcknowledged,
    };
  }

  /** However much has been read for others, it goes on to the first message, so that a reader with none shows none. */
  async #read(log: SegmentedLog, survey: Survey, from: number, to: number, firstWaiting: () => number): Promise<void> {
    const shouldStop = (): boolean => !this.#mayRead() && survey.known.has(firstWaiting());
    for (const [start, end] of missingFrom(survey.known, from, to)) {
      if (shouldStop()) return;
      for await (const step of walk(log, start, end)) {
        await survey.note(step);
        this.#allowedBytes = Math.max(this.#allowedBytes - step.readBytes, 0);
        if (shouldStop()) return;
      }
    }
  }

  /** It waits for a second's allowance, or every look would find a little and read a step. */
  #mayRead(): boolean {
    const elapsedMs = this.#livenessClock.nowMs() - this.#allowedAtMs;
    if (elapsedMs >= 1000) {
      this.#allowedBytes = Math.min(this.#allowedBytes + elapsedMs * BYTES_PER_MS, BURST_BYTES);
      this.#allowedAtMs += elapsedMs;
    }
    return this.#allowedBytes > 0;
  }

  #take(key: string): Survey | undefined {
    const kept = this.#surveys.get(key);
    this.#surveys.delete(key);
    this.#weight -= kept?.weight ?? 0;
    return kept?.survey;
  }

  #keep(key: string, survey: Survey): void {
    const weight = BASE_WEIGHT + survey.weight;
    this.#surveys.set(key, { survey, weight });
    this.#weight += weight;
    if (this.#weight <= MAX_WEIGHT) return;
    for (const oldest of this.#surveys.keys()) {
      this.#take(oldest);
      if (this.#weight <= MAX_WEIGHT) return;
    }
  }
}

function firstInNeither(one: RangeSet, other: RangeSet, from: number): number {
  let offset = one.nextMissing(from);
  while (other.has(offset)) offset = one.nextMissing(other.nextMissing(offset));
  return offset;
}
