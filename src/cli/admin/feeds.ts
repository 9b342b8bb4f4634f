import type { AdminClient } from '../../admin/client.ts';
import type { BacklogId, Message, Move, TopicId } from '../../admin/types.ts';
import { CommandFailure, ExitCode } from '../command-line.ts';
import { titleOf } from './backlog-text.ts';
import { usageFailure } from './flag-values.ts';
import { pagesOf, withWholeValues } from './message-pages.ts';

export type Place = Exclude<Move['to'], { by: number }>;

/** Messages for `headrace consume`. */
export interface Feed {
  /** None if none waits just now. The same come again until they are acknowledged. */
  next(limit: number): Promise<readonly Message[]>;
  acknowledge(messages: readonly Message[]): Promise<void>;
}

/** Keeps its places in memory. */
export async function topicFeed(client: AdminClient, id: TopicId, start: Place): Promise<Feed> {
  const browse = withWholeValues((query) => client.topicMessages(id, query));
  const first = await client.topic(id);
  const given: { offset?: number; timeMs?: number } = typeof start === 'object' ? start : {};
  const offsets = first.partitions.map(({ endOffset }) => (start === 'latest' ? endOffset : (given.offset ?? 0)));
  const { timeMs } = given;
  let turn = 0;
  return {
    async next(limit) {
      const { id: topicId, partitions } = await client.topic(id);
      if (topicId !== first.id) throw new CommandFailure('the topic was deleted and created again');
      // In turns, so that a busy partition does not starve the others.
      for (const { partition, endOffset } of [...partitions.slice(turn), ...partitions.slice(0, turn)]) {
        const offset = offsets[partition] ?? 0;
        if (offset >= endOffset) continue;
        turn = partition + 1;
        for await (const messages of pagesOf(browse, { partition, limit, ...(offset > 0 ? { offset } : { timeMs }) }))
          return messages;
      }
      return [];
    },
    async acknowledge(messages) {
      for (const { partition = 0, offset } of messages) offsets[partition] = offset + 1;
    },
  };
}

/** Looks, and then skips what was printed, so a failure in between repeats messages and loses none. */
export async function readerFeed(client: AdminClient, id: BacklogId, topic: string | undefined): Promise<Feed> {
  const { actions, consumers } = await client.backlog(id);
  if (!actions.includes('skip'))
    throw usageFailure(`${titleOf(id)} cannot be consumed in this way; headrace peek shows its messages`);
  if (id.kind === 'group' && consumers > 0)
    throw new CommandFailure(`${titleOf(id)} has members; stop them first`, ExitCode.conflict);
  const browse = withWholeValues((query) => client.backlogMessages(id, query));
  return {
    async next(limit) {
      for await (const messages of pagesOf(browse, { topic, limit })) {
        const free = messages.filter(({ isHeld }) => !isHeld);
        if (free.length > 0) return free;
      }
      return [];
    },
    async acknowledge(messages) {
      const { done, failed } = await client.skip(
        id,
        messages.map((message) => message.id),
      );
      // Another consumer may have been quicker for some. But with no rival, the same messages would come for ever.
      if (done.length === 0 && (await client.backlog(id)).consumers === 0) {
        throw new CommandFailure(`cannot acknowledge what was printed: ${failed[0]?.reason}`);
      }
    },
  };
}
