import { ErrorCode } from '../../../../protocols/kafka/error-codes.ts';
import { ZERO_UUID } from '../../../../protocols/kafka/wire/schema.ts';
import { groupedBy } from '../chunks.ts';
import type { Cluster } from './cluster.ts';
import type { Connection } from './connection.ts';
import { CopyFailure, failureOf, isWorthRetrying, type Status } from './failure.ts';

/** A partition of a topic, and of no later topic with that name. Before Kafka 2.8 every id is zero. */
export interface Place {
  readonly name: string;
  readonly topicId: string;
  readonly index: number;
}

export interface Share<Item> {
  readonly name: string;
  readonly topicId: string;
  readonly items: readonly Item[];
}

/** A response has a topic's name or its id, depending on its version. */
export interface TopicAnswers<Answer> {
  readonly name: string;
  readonly topicId?: string;
  readonly partitions: readonly Answer[];
}

type PartitionStatus = Status & { readonly partitionIndex: number };
type Ask<Item, Answer> = (connection: Connection, topics: Share<Item>[]) => Promise<readonly TopicAnswers<Answer>[]>;
export type Outcomes<Answer> = (Answer | CopyFailure)[];

const NO_LEADER = -1;

function leaderOf(cluster: Cluster, { name, topicId, index }: Place): number | CopyFailure {
  const topic = cluster.topics.get(name);
  if (!topic) return new CopyFailure('unreachable', `${cluster.side} no longer lists ${name}`);
  if (topic.topicId !== topicId && topic.topicId !== ZERO_UUID) {
    return new CopyFailure('conflict', `${name} was deleted and created again on ${cluster.side}`);
  }
  const leaderId = topic.partitions[index]?.leaderId ?? NO_LEADER;
  if (cluster.brokers.has(leaderId)) return leaderId;
  return new CopyFailure('unreachable', `partition ${index} of ${name} has no leader on ${cluster.side}`);
}

function sharesOf<Item extends Place>(items: readonly Item[]): Share<Item>[] {
  return [...groupedBy(items, ({ name }) => name)].map(([name, own]) => ({
    name,
    topicId: (own[0] as Item).topicId,
    items: own,
  }));
}

/**
 * Sends each leader one request for its partitions, and follows those that move. The outcomes are in the order of
 * `items`. A partition that stays out of reach gets a failure, and a broker that does fails the call.
 * `action` completes "could not ... partition 0".
 */
export async function askLeaders<Item extends Place, Answer extends PartitionStatus>(
  cluster: Cluster,
  items: readonly Item[],
  action: string,
  ask: Ask<Item, Answer>,
): Promise<Outcomes<Answer>> {
  const outcomes = new Map<Item, Answer | CopyFailure>();
  const askOne = async (leaderId: number, own: Item[]): Promise<void> => {
    const topics = await ask(await cluster.connectionTo(cluster.brokers.get(leaderId)), sharesOf(own));
    const answers = new Map<string, Answer>();
    for (const { name, topicId, partitions } of topics) {
      for (const answer of partitions) answers.set(`${name || topicId}/${answer.partitionIndex}`, answer);
    }
    for (const item of own) {
      const answer = answers.get(`${item.name}/${item.index}`) ?? answers.get(`${item.topicId}/${item.index}`);
      const status = answer ?? { errorCode: ErrorCode.UnknownTopicOrPartition };
      const failure = failureOf(status, `${action} partition ${item.index} of ${item.name} on ${cluster.side}`);
      outcomes.set(item, failure ?? (answer as Answer));
    }
  };

  let straggler: CopyFailure | undefined;
  const askTheRest = async (): Promise<void> => {
    const rest = items.filter((item) => !outcomes.has(item) || isWorthRetrying(outcomes.get(item)));
    const requests: Promise<void>[] = [];
    for (const [leader, own] of groupedBy(rest, (item) => leaderOf(cluster, item))) {
      if (typeof leader === 'number') requests.push(askOne(leader, own));
      else for (const item of own) outcomes.set(item, leader);
    }
    // None may still be under way when the next try begins.
    for (const request of await Promise.allSettled(requests)) if (request.status === 'rejected') throw request.reason;
    straggler = rest.map((item) => outcomes.get(item)).find(isWorthRetrying);
    if (straggler) throw straggler;
  };
  await cluster.retrying(askTheRest).catch((error) => {
    if (error !== straggler) throw error;
  });
  return items.map((item) => outcomes.get(item) as Answer | CopyFailure);
}

/** The answer for a single partition that the work cannot do without. */
export function only<Answer>([outcome]: Outcomes<Answer>): Answer {
  if (outcome instanceof CopyFailure) throw outcome;
  return outcome as Answer;
}
