import { RecordWindow } from '../../../broker/subscriptions/record-window.ts';
import type { ReachedLog } from '../../../broker/topics/reached-log.ts';
import type { TopicBacklog, TopicRecord } from '../../../broker/topics/topic-subscriptions.ts';
import { isStorageError } from '../../../storage/errors.ts';
import type { StoredRecord } from '../../../storage/records/record.ts';
import { BATCH_BYTES } from '../limits.ts';
import type { Lane } from '../queues/lane.ts';
import { PrivateLane } from '../queues/private-lane.ts';
import type { Queue } from '../queues/queue.ts';
import type { QueueContents } from '../queues/queue-contents.ts';
import type { TopicLink } from '../topics/topic-link.ts';
import type { Content } from '../wire/frames.ts';

export interface Found {
  readonly record: StoredRecord;
  readonly content: Content;
}

/** One of the logs that a queue's messages are in. */
export interface Section {
  /** Starts the ids of its messages. */
  readonly name: string;
  /** Absent for a log of the queue's own. */
  readonly place?: { readonly topic: string; readonly partition: number };
  /** A stream has none. */
  readonly lane?: Lane;
  readonly log: Pick<ReachedLog, 'findByTime'>;
  /** The messages that wait, from this offset on. It reads by itself, so the queue notices nothing. */
  read(offset: number): AsyncGenerator<Found>;
}

/** Enough of a UUID that an id from a queue's earlier life does not name one of today's messages. */
const markOf = (uuid: string): string => uuid.slice(-8);

export const messageIdOf = ({ name }: Section, offset: number): string => `${name}:${offset}`;

/** Undefined for an id that is of none of these sections. */
export function locate(sections: readonly Section[], id: string): { section: Section; offset: number } | undefined {
  const [, name, offset] = /^(.*):(0|[1-9]\d{0,14})$/.exec(id) ?? [];
  const section = sections.find((each) => each.name === name);
  return section && { section, offset: Number(offset) };
}

async function* readOwn(lane: PrivateLane, from: number): AsyncGenerator<Found> {
  const window = new RecordWindow(lane.log, BATCH_BYTES);
  const next = (offset: number): number => lane.backlog.nextUnacknowledged(offset);
  for (let offset = next(from); offset < lane.endOffset; offset = next(offset)) {
    const record = window.find(offset);
    if (record === undefined) {
      await window.load(offset).catch((error: unknown) => {
        // Consumers have overtaken the read, and its ledger is gone.
        if (!isStorageError(error, 'OFFSET_OUT_OF_RANGE')) throw error;
      });
    } else if (typeof record === 'number') {
      offset = Math.max(record, offset + 1);
    } else {
      yield { record, content: lane.contentOf(record) };
      offset++;
    }
  }
}

interface Partition {
  openReader(offset: number): Promise<TopicBacklog>;
  contentOf(record: TopicRecord): Content;
}

async function* readPartition(partition: Partition, from: number, lane?: Lane): AsyncGenerator<Found> {
  const next = (offset: number): number => lane?.backlog.nextUnacknowledged(offset) ?? offset;
  if (lane && next(from) >= lane.endOffset) return;
  const reader = await partition.openReader(next(from));
  try {
    if (lane) reader.stopAt(lane.endOffset);
    for (let record = reader.head(); record; record = reader.head()) {
      if (record instanceof Promise) {
        await record;
        continue;
      }
      if (next(record.offset) === record.offset) yield { record, content: partition.contentOf(record) };
      reader.acknowledgeRange(0, next(record.offset + 1));
    }
  } finally {
    reader.close();
  }
}

function linkedSections(queue: Queue, { topic, stored, lanes }: TopicLink): Section[] {
  if (!topic) return [];
  const { subscriptions } = queue.home.broker;
  // A queue can have been on one topic twice.
  const stay = stored.left ? `${markOf(stored.subscription)}/` : '';
  return lanes.map((lane, partition) => {
    const source: Partition = {
      openReader: (offset) => subscriptions.openReader(topic, partition, offset),
      contentOf: (record) => lane.contentOf(record),
    };
    const place = { topic: topic.name, partition };
    return {
      name: `${stay}${topic.name}:${partition}`,
      place,
      lane,
      log: lane.log,
      read: (offset) => readPartition(source, offset, lane),
    };
  });
}

export const ownLanesOf = ({ line }: QueueContents): PrivateLane[] =>
  line?.lanes.filter((lane) => lane instanceof PrivateLane) ?? [];

/** In the order in which the queue hands them out, except that it takes from a topic's partitions by time. */
export function sectionsOf(queue: Queue, contents: QueueContents): Section[] {
  const own = (level: number): string => `${markOf(queue.definition.id)}/${level}`;
  if (contents.sources) {
    const topic = queue.join?.settings?.topic;
    return contents.sources.map((source, partition) => ({
      ...(topic === undefined ? { name: own(0) } : { name: `${topic}:${partition}`, place: { topic, partition } }),
      log: source.log,
      read: (offset) => readPartition(source, offset),
    }));
  }
  const links = queue.join?.links ?? [];
  return [
    ...links.filter(({ stored }) => stored.left).flatMap((link) => linkedSections(queue, link)),
    ...ownLanesOf(contents).map(
      (lane): Section => ({ name: own(lane.level), lane, log: lane.log, read: (offset) => readOwn(lane, offset) }),
    ),
    ...links.filter(({ stored }) => !stored.left).flatMap((link) => linkedSections(queue, link)),
  ];
}
