import type { Range } from '../../../storage/cursor/range-set.ts';
import type { AclOperation } from '../../acls/acls.ts';
import { mapByWeight } from '../../in-turns.ts';
import { isOnlyCompacted } from '../../topics/topic-settings.ts';
import type { Topic } from '../../topics/topics.ts';
import type { Caller, Moved, OnMissing, Position, SeekTarget } from '../backlog-source.ts';
import { PageBudget, parseTopicMessageId, type TopicMessagePlace, topicMessageId } from '../message-query.ts';
import type { MessagePage, MessageQuery, ShownMessage } from '../messages.ts';
import { OperationError } from '../operation-error.ts';
import { noneIfUnavailable, type Remote } from '../remote.ts';
import type { PartitionLag } from './lag-meter.ts';
import type { OperationsCore } from './operations-core.ts';
import type { OwnedPartitions, PartitionSummary, Place, PlacedReader, Purged } from './owned-partitions.ts';
import { bundleOf, checkPartition, partitionsOf, placeOf } from './places.ts';

export type { PartitionLag, PartitionSummary, Purged };

/** Each may be a call to another broker, even if it is empty. */
const MAX_PARTITIONS_PER_PAGE = 256;
const UNCOUNTED = 'What waits in partitions whose owner cannot be reached is not counted.';

/** A reader's place in one partition. */
export interface Reading {
  readonly topic: Topic;
  readonly partition: number;
  /** Everything below is acknowledged or committed. */
  readonly offset: number;
  /** What is acknowledged above it. */
  readonly acknowledged?: readonly Range[];
  /** Whether retention waits for this reader, as for a durable subscription. */
  readonly holdsRetention?: boolean;
}

function readerOf({ topic, partition, offset, acknowledged = [], holdsRetention = false }: Reading): PlacedReader {
  const { id: topicId, namespace, name } = topic;
  return { topicId, namespace, topic: name, partition, offset, acknowledged, holdsRetention };
}

const inOrder = (one: Omit<TopicMessagePlace, 'offset'>, other: Omit<TopicMessagePlace, 'offset'>): number =>
  one.topic === other.topic ? one.partition - other.partition : one.topic < other.topic ? -1 : 1;

/**
 * What operators do with topics, from any broker of a cluster. Refusals are `OperationError`s, and only `find` checks
 * rights. A message here is a record that is no marker, and of no aborted or open transaction.
 */
export class TopicOperations {
  readonly #core: OperationsCore;
  readonly #owners: Remote<OwnedPartitions>;

  constructor(core: OperationsCore, owners: Remote<OwnedPartitions>) {
    this.#core = core;
    this.#owners = owners;
  }

  /** Rights come first, so that a refusal does not tell whether the topic exists. */
  find(caller: Caller, operation: AclOperation, namespace: string, name: string): Topic {
    const { access, topics } = this.#core;
    if (caller !== 'broker' && !access.may(caller, operation, { type: 'topic', name, namespace })) {
      throw new OperationError('forbidden', `${caller.name} may not ${operation} the topic ${JSON.stringify(name)}`);
    }
    const topic = topics.get(name, namespace);
    if (!topic) throw new OperationError('not_found', `there is no topic ${JSON.stringify(name)} in ${namespace}`);
    return topic;
  }

  /** In the order given, with zeros for a partition that is gone. `LagMeter` says how far it is exact. */
  async lags(readings: readonly Reading[]): Promise<PartitionLag[]> {
    const readers = await mapByWeight(readings, readerOf);
    return this.#byOwner(readers, (bundle, share) => this.#owners.onOwner(bundle, 'lags', share));
  }

  /**
   * Measures many readers in one call for each bundle, and gives each its positions. `place` says how a reader's own kind shows
   * a reading. With `onMissing`, those in partitions that cannot be reached are left out.
   */
  async positions<Own extends Reading>(
    readers: readonly (readonly Own[])[],
    place: (reading: Own, lag: PartitionLag) => Pick<Position, 'offset' | 'consumer' | 'isDelayed'>,
    onMissing?: OnMissing,
  ): Promise<Position[][]> {
    const readings = readers.flat();
    const lags = await (onMissing ? this.#reachableLags(readings, onMissing) : this.lags(readings));
    let next = 0;
    const positionOf = (reading: Own): Position | never[] => {
      const lag = lags[next++];
      if (!lag) return [];
      const { messages, seconds, bytes, heldBytes, endOffset, acknowledgedAhead } = lag;
      const {
        topic: { namespace, name: topic },
        partition,
      } = reading;
      const { offset, consumer, isDelayed } = place(reading, lag);
      const position = {
        namespace,
        topic,
        partition,
        offset,
        endOffset,
        acknowledgedAhead,
        messages,
        seconds,
        bytes,
        heldBytes,
      };
      const assigned = consumer ? { ...position, consumer } : position;
      return isDelayed ? { ...assigned, isDelayed } : assigned;
    };
    return mapByWeight(
      readers,
      (own) => own.flatMap(positionOf),
      ({ length }) => length,
    );
  }

  /**
   * Of all the partitions of these topics, or with `localOnly` of this broker's. It wakes no resting log. With `isImpatient` it
   * does not wait long for a silent owner.
   */
  async partitions(
    topics: readonly Topic[],
    { localOnly = false, isImpatient = false } = {},
  ): Promise<PartitionSummary[]> {
    const { ownership } = this.#core;
    const owners = isImpatient ? this.#owners.impatient : this.#owners;
    const placesIn = (topic: Topic): Place[] =>
      partitionsOf(topic)
        .map((partition) => placeOf(topic, partition))
        .filter((place) => !localOnly || ownership.owns(bundleOf(ownership, place)));
    const places = (await mapByWeight(topics, placesIn, ({ partitionCount }) => partitionCount)).flat();
    const summaries = await this.#byOwner(places, (bundle, share) => owners.onOwner(bundle, 'summaries', share));
    return summaries.filter((summary): summary is PartitionSummary => summary !== null);
  }

  /** The messages from one offset to before another. Past 256 MiB of reading, the offsets that are left count as messages. */
  async count(
    topic: Topic,
    partition: number,
    from: number,
    to: number,
    leftOut: readonly Range[] = [],
  ): Promise<number> {
    const [bundle, place] = this.#locate(topic, partition);
    return this.#owners.onOwner(bundle, 'count', place, from, to, leftOut);
  }

  /** Where a move would lead, held within the log, if it leaves nothing acknowledged from there on. It changes nothing. */
  async plan(
    reading: Omit<Reading, 'offset'> & { readonly offset: number | null },
    target: SeekTarget,
  ): Promise<Moved> {
    if (typeof target === 'object' && !Object.values(target).every(Number.isSafeInteger)) {
      throw new OperationError('invalid', 'an offset, a time or a distance must be a whole number');
    }
    const [bundle, place] = this.#locate(reading.topic, reading.partition);
    return this.#owners.onOwner(bundle, 'plan', place, reading.offset, target, reading.acknowledged ?? []);
  }

  async browseTopic(topic: Topic, query: MessageQuery): Promise<MessagePage> {
    const readings = partitionsOf(topic, query.partition).map((partition) => ({ topic, partition, offset: 0 }));
    return this.browse(readings, query);
  }

  /** What waits for a reader, below any open transaction: by topic, then by partition, then by offset. */
  async browse(readings: readonly Reading[], query: MessageQuery): Promise<MessagePage> {
    const after = query.after === undefined ? undefined : parseTopicMessageId(query.after);
    if (query.after !== undefined && !after) throw new OperationError('invalid', '"after" is not the "next" of a page');
    const wanted = readings
      .map((reading) => ({ reading, ...placeOf(reading.topic, reading.partition) }))
      .filter(
        ({ topic, partition }) => topic === (query.topic ?? topic) && partition === (query.partition ?? partition),
      )
      .filter((place) => !after || inOrder(place, after) >= 0)
      .sort(inOrder);
    const messages: ShownMessage[] = [];
    let budget = new PageBudget(query.limit);
    const page = (next?: TopicMessagePlace): MessagePage => ({
      messages,
      scanned: budget.use.scanned,
      next: next ? topicMessageId(next) : null,
    });
    for (const [index, { reading, ...place }] of wanted.entries()) {
      const resumeAt = after && inOrder(place, after) === 0 ? after.offset : 0;
      const offset = Math.max(reading.offset, query.offset ?? 0, resumeAt);
      if (budget.isSpent || index === MAX_PARTITIONS_PER_PAGE) return page({ ...place, offset });
      const position = { offset, acknowledged: reading.acknowledged ?? [] };
      const bundle = bundleOf(this.#core.ownership, place);
      const part = await this.#owners.onOwner(bundle, 'browse', place, position, query, budget.use);
      for (const message of part.messages) messages.push(message);
      budget = new PageBudget(query.limit, part.use);
      if (part.nextOffset !== null) return page({ ...place, offset: part.nextOffset });
    }
    return page();
  }

  /** Deletes records, as Kafka's DeleteRecords does: by default all, in every partition, whoever has yet to read them. */
  async purge(topic: Topic, { partition, before }: { partition?: number; before?: number } = {}): Promise<Purged[]> {
    if (isOnlyCompacted(topic, this.#core.topics.defaultConfig)) {
      throw new OperationError('invalid', `the cleanup.policy of ${topic.name} is compact without delete`);
    }
    if (before !== undefined && !(Number.isSafeInteger(before) && before >= 0)) {
      throw new OperationError('invalid', 'an offset is a whole number from 0');
    }
    const places = partitionsOf(topic, partition).map((each) => placeOf(topic, each));
    return this.#byOwner(places, (bundle, share) => this.#owners.onOwner(bundle, 'purge', share, before ?? null));
  }

  async #reachableLags(readings: readonly Reading[], onMissing: OnMissing): Promise<(PartitionLag | undefined)[]> {
    return this.#byOwner(await mapByWeight(readings, readerOf), (bundle, share) =>
      this.#owners.impatient.onOwner(bundle, 'lags', share).catch(noneIfUnavailable(onMissing, UNCOUNTED)),
    );
  }

  #locate(topic: Topic, partition: number): [bundle: number, place: Place] {
    checkPartition(topic, partition);
    const place = placeOf(topic, partition);
    return [bundleOf(this.#core.ownership, place), place];
  }

  /** One call for each bundle's share, with the results back in the order of the items. */
  async #byOwner<Item extends Place, Result>(
    items: readonly Item[],
    call: (bundle: number, share: Item[]) => Promise<Result[]>,
  ): Promise<Result[]> {
    const shares = new Map<number, number[]>();
    const bundles = await mapByWeight(items, (item) => bundleOf(this.#core.ownership, item));
    for (const [index, bundle] of bundles.entries()) {
      const indexes = shares.get(bundle) ?? [];
      indexes.push(index);
      shares.set(bundle, indexes);
    }
    const results = new Array<Result>(items.length);
    const ask = async ([bundle, indexes]: [number, number[]]): Promise<void> => {
      const replies = await call(
        bundle,
        indexes.map((index) => items[index] as Item),
      );
      for (const [at, index] of indexes.entries()) results[index] = replies[at] as Result;
    };
    await Promise.all([...shares].map(ask));
    return results;
  }
}
