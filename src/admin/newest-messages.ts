import type { MessagePage, MessageQuery, ShownMessage } from '../../broker/operations/messages.ts';
import { checkPartition } from '../../broker/operations/topics/places.ts';
import type { TopicOperations } from '../../broker/operations/topics/topic-operations.ts';
import type { Topic } from '../../broker/topics/topics.ts';
import { invalid } from './errors.ts';
import { MAX_NEWEST_OFFSETS, MAX_NEWEST_PARTITIONS } from './limits.ts';

/** The part of a partition that has not been read. */
interface Unread {
  readonly partition: number;
  readonly from: number;
  readonly to: number;
}

const newestFirst = (a: ShownMessage, b: ShownMessage): number => b.timestampMs - a.timestampMs || b.offset - a.offset;

async function* pagesOf(topics: TopicOperations, topic: Topic, { partition, from, to }: Unread, query: MessageQuery) {
  let after: string | undefined;
  do {
    const limit = Math.min(query.limit, to - from);
    const { messages, next } = await topics.browseTopic(topic, { ...query, partition, offset: from, limit, after });
    yield messages.filter(({ offset }) => offset < to);
    after = (messages.at(-1)?.offset ?? -1) >= to - 1 ? undefined : (next ?? undefined);
  } while (after !== undefined);
}

/**
 * A log is read only forwards, so each partition is read in steps that lie ever further from its end, until its messages
 * are older than all that are kept.
 */
export async function newestMessages(topics: TopicOperations, topic: Topic, query: MessageQuery): Promise<MessagePage> {
  const { partition: wanted, limit } = query;
  if (wanted !== undefined) checkPartition(topic, wanted);
  let unread: Unread[] = (await topics.partitions([topic]))
    .filter(
      ({ partition, startOffset, stableOffset }) => partition === (wanted ?? partition) && stableOffset > startOffset,
    )
    .map(({ partition, startOffset, stableOffset }) => ({ partition, from: startOffset, to: stableOffset }));
  if (unread.length > MAX_NEWEST_PARTITIONS) {
    throw invalid(`more than ${MAX_NEWEST_PARTITIONS} partitions have messages; choose a partition`);
  }
  let messages: ShownMessage[] = [];
  let [scanned, offsetsRead] = [0, 0];
  for (let step = Math.ceil(limit / unread.length); unread.length > 0 && offsetsRead < MAX_NEWEST_OFFSETS; step *= 2) {
    const rest: Unread[] = [];
    for (const part of unread) {
      const from = Math.max(part.from, part.to - step);
      let oldest: ShownMessage | undefined;
      for await (const page of pagesOf(topics, topic, { ...part, from }, query)) {
        oldest ??= page[0];
        scanned += page.length;
        messages = [...messages, ...page].sort(newestFirst).slice(0, limit);
      }
      offsetsRead += part.to - from;
      const isPassed = oldest !== undefined && messages.length === limit && !messages.slice(0, -1).includes(oldest);
      if (from > part.from && !isPassed) rest.push({ ...part, to: from });
    }
    unread = rest;
  }
  return { messages, scanned, next: null };
}
