import { mapByWeight, mapInTurns } from '../../../broker/in-turns.ts';
import type {
  BacklogAction,
  BacklogConsumer,
  BacklogDetail,
  BacklogSummary,
  Lag,
  OnMissing,
  Position,
} from '../../../broker/operations/backlog-source.ts';
import { ageSeconds, NO_LAG, totalLag } from '../../../broker/operations/lag.ts';
import type { Reading } from '../../../broker/operations/topics/topic-operations.ts';
import { clientNameOf, describeAddress } from '../connection/open-session.ts';
import type { PrivateLane } from '../queues/private-lane.ts';
import type { Queue } from '../queues/queue.ts';
import { warn } from '../queues/queue-context.ts';
import type { Actor } from '../requests/permissions.ts';
import type { TopicLink } from '../topics/topic-link.ts';
import { showTable } from './attributes.ts';
import { channelsIn } from './claims.ts';
import { positionsOf } from './positions.ts';
import { ownLanesOf } from './sections.ts';

/** So that a queue which has not moved costs a listing no read. */
const oldestRecords = new WeakMap<PrivateLane, { readonly offset: number; readonly timestampMs: number }>();

export const joinedLinkOf = (queue: Queue): TopicLink | undefined =>
  queue.join?.links.find(({ stored }) => !stored.left);

export function readingsOf(queue: Queue, link: TopicLink | undefined): Reading[] {
  const topic = link?.topic;
  if (!topic) return [];
  return link.lanes.map(({ backlog }, partition) => {
    const { offset, acknowledged } = backlog.position;
    // What came after the queue left is not for it.
    const end = link.stored.left?.ends[partition];
    const ranges = end === undefined ? acknowledged : [...acknowledged, [end, Number.MAX_SAFE_INTEGER] as const];
    return { topic, partition, offset, acknowledged: ranges, holdsRetention: queue.survivesRestart };
  });
}

async function oldestTimeOf(lane: PrivateLane): Promise<number | undefined> {
  const offset = lane.backlog.nextUnacknowledged(0);
  const known = oldestRecords.get(lane);
  if (known?.offset === offset) return known.timestampMs;
  const timestampMs = (await lane.backlog.read(offset))?.timestampMs;
  if (timestampMs !== undefined) oldestRecords.set(lane, { offset, timestampMs });
  return timestampMs;
}

const countOf = ({ backlog }: PrivateLane): number => backlog.readyCount + backlog.unacknowledgedCount;

/** The bytes are those of the bodies. */
async function lagOf(lane: PrivateLane, nowMs: number): Promise<Lag> {
  const oldestMs = (await oldestTimeOf(lane)) ?? nowMs;
  while (lane.tally.bytes === undefined) await lane.measure();
  const { bytes } = lane.tally;
  const messages = countOf(lane);
  return { messages, seconds: messages > 0 ? ageSeconds(oldestMs, nowMs) : 0, bytes, heldBytes: bytes };
}

/** Undefined if the queue is gone or damaged, which must not fail a listing. */
async function ownLagOf(queue: Queue): Promise<Lag | undefined> {
  try {
    const contents = await queue.open();
    if (queue.type === 'stream') {
      const { readyBytes: bytes } = await contents.sizes();
      return { messages: contents.readyCount, seconds: 0, bytes, heldBytes: queue.join?.settings ? 0 : bytes };
    }
    const nowMs = queue.home.broker.messageClock.nowMs();
    const lanes = ownLanesOf(contents).filter((lane) => countOf(lane) > 0);
    return totalLag(await Promise.all(lanes.map((lane) => lagOf(lane, nowMs))));
  } catch (err) {
    if (!queue.isDeleted) warn(queue, 'could not open a queue to count it', { err });
    return undefined;
  }
}

function summaryOf(queue: Queue, own: Lag | undefined, positions: Position[], left: readonly Lag[]): BacklogSummary {
  return {
    kind: 'queue',
    scope: queue.home.virtualHost,
    name: queue.name,
    protocol: 'amqp',
    state: !own ? 'crashed' : queue.type === 'stream' ? 'stream' : 'running',
    ...totalLag([own ?? NO_LAG, ...left, ...positions]),
    consumers: queue.consumers.size,
    unacknowledged: queue.contents?.unacknowledgedCount ?? 0,
    topics: [...new Set(queue.join?.topics)],
    positions,
    ...(queue.type === 'stream' && { isRetention: true }),
  };
}

/** Those that are deleted meanwhile are left out. */
export async function summarise(
  { server }: Actor,
  queues: readonly Queue[],
  onMissing?: OnMissing,
): Promise<BacklogSummary[]> {
  const own = await mapInTurns(queues, ownLagOf);
  const readers = await mapByWeight(queues, (queue) => {
    const left = queue.join?.links.filter(({ stored }) => stored.left) ?? [];
    return [readingsOf(queue, joinedLinkOf(queue)), left.flatMap((link) => readingsOf(queue, link))];
  });
  const positions = await positionsOf(server.broker, readers.flat(), onMissing);
  const summaries = await mapByWeight(queues, (queue, index) =>
    queue.isDeleted ? [] : summaryOf(queue, own[index], positions[2 * index] ?? [], positions[2 * index + 1] ?? []),
  );
  return summaries.flat();
}

function membersOf(actor: Actor, queue: Queue): BacklogConsumer[] {
  if (queue.consumers.size === 0) return [];
  return channelsIn(actor).flatMap(({ consumers, session }) =>
    [...consumers.values()]
      .filter((consumer) => queue.consumers.has(consumer))
      .map((consumer) => ({
        id: consumer.options.tag,
        client: clientNameOf(session) ?? session.user.name,
        address: describeAddress(session.remote),
        unacknowledged: consumer.unacknowledgedCount,
      })),
  );
}

function actionsOn(queue: Queue): BacklogAction[] {
  if (queue.owner) return ['configure'];
  if (queue.type === 'stream') return ['configure', 'delete'];
  return ['configure', ...(joinedLinkOf(queue) ? (['seek'] as const) : []), 'purge', 'skip', 'replay', 'delete'];
}

export function detailOf(actor: Actor, queue: Queue, summary: BacklogSummary): BacklogDetail {
  const { definition, policy } = queue;
  const isViewOfTopic = queue.type === 'stream' && queue.join?.settings !== undefined;
  return {
    ...summary,
    members: membersOf(actor, queue),
    attributes: {
      type: queue.type,
      durable: definition.durable,
      autoDelete: definition.autoDelete,
      exclusive: queue.owner !== undefined,
      arguments: showTable(definition.arguments),
      policy: policy.name ?? null,
      operatorPolicy: policy.operatorName ?? null,
      effectivePolicy: Object.fromEntries(policy.definition),
      ready: queue.contents?.readyCount ?? 0,
    },
    // With what a topic that the queue has left still owes it, since no position covers that either.
    ownMessages: isViewOfTopic ? 0 : summary.messages - totalLag(summary.positions).messages,
    actions: actionsOn(queue),
  };
}
