import type { CursorPosition } from '../../../storage/cursor/cursor.ts';
import type { Range } from '../../../storage/cursor/range-set.ts';
import { isStorageError } from '../../../storage/errors.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import { mapInTurns } from '../../in-turns.ts';
import { topicKey } from '../../topics/topic-table.ts';
import type { Topic } from '../../topics/topics.ts';
import type { Moved, SeekTarget } from '../backlog-source.ts';
import { NO_LAG } from '../lag.ts';
import type { PageUse } from '../message-query.ts';
import type { MessageQuery } from '../messages.ts';
import { OperationError } from '../operation-error.ts';
import { browsePartition, type PagePart } from './browsing.ts';
import { EXACT_BYTES, LagMeter, type PartitionLag } from './lag-meter.ts';
import type { OperationsCore } from './operations-core.ts';
import { Outline } from './outline.ts';
import { rangeSetOf } from './ranges.ts';
import { countMessages, planMove } from './seeking.ts';

const GONE: PartitionLag = { ...NO_LAG, startOffset: 0, endOffset: 0, acknowledgedAhead: 0 };

/** A partition, as one broker names it to another. */
export interface Place {
  readonly topicId: string;
  readonly namespace: string;
  readonly topic: string;
  readonly partition: number;
}

export interface PlacedReader extends Place, CursorPosition {
  readonly holdsRetention: boolean;
}

export interface PartitionSummary {
  readonly namespace: string;
  readonly topic: string;
  readonly partition: number;
  readonly startOffset: number;
  readonly endOffset: number;
  /** Where the oldest open transaction starts, or else `endOffset`. */
  readonly stableOffset: number;
  /** As stored. */
  readonly bytes: number;
  /** The broker's id. */
  readonly owner: number;
}

export interface Purged {
  readonly partition: number;
  /** Where the partition starts now. */
  readonly startOffset: number;
  /** In messages, as exactly as a lag: a full disk must not wait for a count. */
  readonly deleted: number;
}

/** The owner's side of `TopicOperations`. Other brokers call these methods, so they take and give plain data. */
export class OwnedPartitions {
  readonly #core: OperationsCore;
  readonly #meter: LagMeter;

  constructor(core: OperationsCore) {
    this.#core = core;
    this.#meter = new LagMeter(core.messageClock, core.livenessClock);
  }

  async lags(readers: readonly PlacedReader[]): Promise<PartitionLag[]> {
    const lags = await this.#each(readers, (reader, log, { settings }) =>
      this.#meter.measure(log, reader, reader.holdsRetention ? settings : undefined),
    );
    return lags.map((lag) => lag ?? GONE);
  }

  summaries(places: readonly Place[]): Promise<(PartitionSummary | null)[]> {
    const owner = this.#core.ownership.self.id;
    return this.#each(places, async ({ namespace, topic, partition }, log) => {
      const { startOffset, endOffset, stableOffset, bytes } = new Outline(log);
      return { namespace, topic, partition, startOffset, endOffset, stableOffset, bytes, owner };
    });
  }

  count(place: Place, from: number, to: number, leftOut: readonly Range[]): Promise<number> {
    return this.#use(place, (log) => countMessages(log, from, to, rangeSetOf(leftOut)));
  }

  plan(place: Place, from: number | null, target: SeekTarget, acknowledged: readonly Range[]): Promise<Moved> {
    const { topic, partition } = place;
    return this.#use(place, async (log) => ({
      topic,
      partition,
      from,
      ...(await planMove(log, from, target, rangeSetOf(acknowledged))),
    }));
  }

  browse(place: Place, position: CursorPosition, query: MessageQuery, use: PageUse): Promise<PagePart> {
    const { topic, partition } = place;
    return this.#use(place, (log) => browsePartition(log, { topic, partition }, position, query, use));
  }

  async purge(places: readonly Place[], before: number | null): Promise<Purged[]> {
    const purged = await this.#each(places, async ({ partition }, log) => {
      const offset = Math.min(before ?? log.endOffset, log.endOffset);
      const deleted = await countMessages(log, 0, offset, undefined, EXACT_BYTES);
      await log.deleteBefore(offset);
      return { partition, startOffset: log.startOffset, deleted };
    });
    if (purged.includes(null)) throw new OperationError('not_found', 'the topic was deleted');
    return purged as Purged[];
  }

  /** Takes valid batches, and resolves to their first offsets. */
  async append(place: Place, batches: readonly Buffer[]): Promise<number[]> {
    const { alarms, backpressure, subscriptions } = this.#core;
    if (backpressure.isFull) await new Promise<void>((resolve) => backpressure.whenRoom(resolve));
    return this.#use(place, async (log, topic) => {
      if (alarms.raised.has('disk')) throw new OperationError('unavailable', 'the broker is low on disk space');
      if (subscriptions.isOverLimit(topic, place.partition)) {
        const where = `partition ${place.partition} of ${topic.name}`;
        throw new OperationError('unavailable', `a durable subscription on ${where} has reached the backlog limit`);
      }
      let hasFailed = false;
      const append = async (batch: Buffer): Promise<number> => {
        alarms.noteIncoming(batch.length);
        try {
          return (await log.append(batch, undefined, true, () => !hasFailed)).baseOffset;
        } catch (error) {
          hasFailed = true;
          // Some may have been stored, so the next owner must not be sent them again.
          throw isStorageError(error, 'NOT_OWNER') ? new OperationError('unavailable', error.message) : error;
        }
      };
      return Promise.all(batches.map(append));
    });
  }

  /** Null for a partition that is gone. */
  async #each<Item extends Place, Result>(
    items: readonly Item[],
    work: (item: Item, log: SegmentedLog, topic: Topic) => Promise<Result>,
  ): Promise<(Result | null)[]> {
    const attempt = (item: Item): Promise<Result | null> =>
      this.#use(item, (log, topic) => work(item, log, topic)).catch((error: unknown) => {
        if (error instanceof OperationError && error.code === 'not_found') return null;
        throw error;
      });
    return mapInTurns(items, attempt);
  }

  async #use<Result>(place: Place, work: (log: SegmentedLog, topic: Topic) => Promise<Result>): Promise<Result> {
    const { topics, ownership } = this.#core;
    const find = (): Topic | undefined => {
      const topic = topics.getById(place.topicId);
      return topic && place.partition < topic.partitionCount ? topic : undefined;
    };
    const gone = (): OperationError =>
      new OperationError('not_found', `topic ${place.topic} has no partition ${place.partition}`);
    // The broker that asks may have heard of it first.
    if (ownership.isCluster && !find()) await topics.catchUp(topicKey(place.namespace, place.topic));
    const topic = find();
    if (!topic) throw gone();
    try {
      return await work(await topics.log(topic, place.partition), topic);
    } catch (error) {
      throw find() ? error : gone();
    }
  }
}
