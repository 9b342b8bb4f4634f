import type { Topic } from '../../../broker/topics/topics.ts';
import type { EpochEnd, Log } from '../../../storage/log/log.ts';
import { recordCountOf } from '../../../storage/records/batch.ts';
import { isMarker } from '../../../storage/records/marker.ts';
import type { BrokerView } from '../../handler.ts';
import { allowedTopicById, allowedTopicByName } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import {
  type Answer,
  type FetchRequest,
  FIRST_VERSION_WITH_TOPIC_IDS,
  isSameTopic,
  type PartitionResponse,
  type Position,
  type TopicKey,
  type Wanted,
} from '../fetch/fetch-scope.ts';
import { LongPoll, type PollLimits } from '../fetch/long-poll.ts';
import { OUT_OF_RANGE, PartitionRead } from '../fetch/partition-read.ts';
import { SessionCache } from '../fetch/session-cache.ts';
import { MAX_FETCH_BYTES, MAX_FETCH_WAIT_MS } from '../limits.ts';
import { isMisdirected, pointToLeaders } from '../owners.ts';
import { atLeaderEpoch, NO_OFFSET, openPartition, READ_COMMITTED } from '../partitions.ts';
import { logRefusal, Refusal } from '../refusal.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import type { ResponseOf } from '../wire/schema.ts';
import { Fetch } from './fetch-api.ts';

type Response = ResponseOf<typeof Fetch>;

/** The client has read records that the log no longer has, and is told where their histories part. */
interface Divergence {
  readonly log: Log;
  readonly divergingEpoch: EpochEnd;
}

type Plan = PartitionRead | Divergence | Refusal;

const FIRST_VERSION_WITH_STORAGE_ERROR = 6;
const FIRST_VERSION_WITH_LEADER_HINTS = 16;

const sessionCaches = new WeakMap<BrokerView, SessionCache>();

export function sessionsOf(broker: BrokerView): SessionCache {
  let sessions = sessionCaches.get(broker);
  if (!sessions) {
    sessions = new SessionCache(broker.livenessClock);
    sessionCaches.set(broker, sessions);
  }
  return sessions;
}

function planRead(opened: Log | Refusal, position: Position, isolationLevel: number): Plan {
  const { fetchOffset, lastFetchedEpoch, partitionMaxBytes } = position;
  const log = atLeaderEpoch(opened, position.currentLeaderEpoch);
  if (log instanceof Refusal) return log;
  if (fetchOffset < log.startOffset) return OUT_OF_RANGE;
  if (lastFetchedEpoch >= 0) {
    const end = log.endOfEpoch(lastFetchedEpoch);
    if (!end) return OUT_OF_RANGE;
    if (end.epoch < lastFetchedEpoch || end.endOffset < fetchOffset) return { log, divergingEpoch: end };
  }
  if (fetchOffset > log.endOffset) return OUT_OF_RANGE;
  return new PartitionRead(log, fetchOffset, partitionMaxBytes, isolationLevel);
}

function topicOf({ topic, topicId }: TopicKey, context: RequestContext): Topic | Refusal {
  return context.version >= FIRST_VERSION_WITH_TOPIC_IDS
    ? allowedTopicById(context, 'read', topicId)
    : allowedTopicByName(context, 'read', topic);
}

/** One plan for each partition, in order. */
function planReads(all: readonly Wanted[], isolationLevel: number, context: RequestContext): Plan[] | Promise<Plan[]> {
  let last: { key: TopicKey; topic: Topic | Refusal } | undefined;
  const plans = all.map((wanted) => {
    const { position } = wanted;
    if (!last || !isSameTopic(last.key, wanted)) last = { key: wanted, topic: topicOf(wanted, context) };
    const log = openPartition(context.broker, last.topic, position.partition);
    if (log instanceof Promise) return log.then((opened) => planRead(opened, position, isolationLevel));
    return planRead(log, position, isolationLevel);
  });
  return plans.every((plan): plan is Plan => !(plan instanceof Promise)) ? plans : Promise.all(plans);
}

/** A fetch may have waited for minutes, and what it read is not sent if the right to it has gone meanwhile. */
function stillAllowed(all: readonly Wanted[], plans: readonly Plan[], context: RequestContext): readonly Plan[] {
  if (context.broker.access.isUnrestricted(context.principal)) return plans;
  let last: { key: TopicKey; topic: Topic | Refusal } | undefined;
  return all.map((wanted, index) => {
    if (!last || !isSameTopic(last.key, wanted)) last = { key: wanted, topic: topicOf(wanted, context) };
    return last.topic instanceof Refusal ? last.topic : (plans[index] as Plan);
  });
}

function limitsOf(request: FetchRequest, mayWait: boolean): PollLimits {
  const maxBytes = Math.min(request.maxBytes, MAX_FETCH_BYTES);
  return {
    maxBytes,
    minBytes: Math.min(request.minBytes, Math.max(maxBytes, 1)),
    maxWaitMs: mayWait ? Math.min(request.maxWaitMs, MAX_FETCH_WAIT_MS) : 0,
  };
}

function refuse({ topic, topicId, position }: Wanted, refusal: Refusal, context: RequestContext): PartitionResponse {
  const partitionIndex = position.partition;
  logRefusal(context, refusal, { api: Fetch.name, topic: topic || topicId, partition: partitionIndex });
  // An older client would not know to retry after a storage error.
  const isTooNew =
    refusal.errorCode === ErrorCode.KafkaStorageError && context.version < FIRST_VERSION_WITH_STORAGE_ERROR;
  const errorCode = isTooNew ? ErrorCode.NotLeaderOrFollower : refusal.errorCode;
  // The records are empty and not null, which librdkafka could not parse.
  return { partitionIndex, errorCode, highWatermark: NO_OFFSET, abortedTransactions: null, records: [] };
}

function respond(wanted: Wanted, plan: Plan, request: FetchRequest, context: RequestContext): PartitionResponse {
  if (plan instanceof Refusal) return refuse(wanted, plan, context);
  const isRead = plan instanceof PartitionRead;
  if (isRead && plan.refusal) return refuse(wanted, plan.refusal, context);
  const { startOffset, stableOffset, endOffset } = plan.log;
  return {
    partitionIndex: wanted.position.partition,
    errorCode: ErrorCode.None,
    highWatermark: endOffset,
    lastStableOffset: stableOffset,
    // kafkajs filters by any list that it is sent, whatever it asked for.
    abortedTransactions: isRead && request.isolationLevel === READ_COMMITTED ? plan.aborted : null,
    logStartOffset: startOffset,
    divergingEpoch: isRead ? undefined : plan.divergingEpoch,
    records: isRead ? plan.records : [],
  };
}

/** Keeps the order of the partitions, as Kafka does, so a topic may come more than once. */
function byTopic(answers: readonly Answer[]): Response['responses'] {
  const topics: (TopicKey & { partitions: PartitionResponse[] })[] = [];
  for (const { wanted, response } of answers) {
    const last = topics.at(-1);
    if (last && isSameTopic(last, wanted)) last.partitions.push(response);
    else topics.push({ topic: wanted.topic, topicId: wanted.topicId, partitions: [response] });
  }
  return topics;
}

function countSent(answers: readonly Answer[], { operations }: BrokerView): void {
  let messages = 0;
  let bytes = 0;
  for (const { response } of answers) {
    for (const batch of response.records) {
      if (!isMarker(batch)) messages += recordCountOf(batch);
      bytes += batch.length;
    }
  }
  if (bytes > 0) operations.trafficOf('kafka').sent(messages, bytes);
}

/** A client answers any of these by starting a new session, so they are routine. */
function refuseSession({ sessionId }: FetchRequest, refusal: Refusal, context: RequestContext): Response {
  const { errorCode, errorMessage: cause } = refusal;
  const fields = { clientId: context.clientId, api: Fetch.name, sessionId, errorCode, cause };
  context.connection.logger.debug(fields, 'refused a request');
  return { errorCode, responses: [] };
}

export const fetchHandler = defineHandler(Fetch, async (request, context) => {
  const scope = sessionsOf(context.broker).scopeOf(request, context.version, context.principal.name);
  if (scope instanceof Refusal) return refuseSession(request, scope, context);
  const plans = await planReads(scope.wanted, request.isolationLevel, context);
  const reads = plans.filter((plan) => plan instanceof PartitionRead);
  const poll = new LongPoll(reads, limitsOf(request, reads.length === plans.length));
  context.onceSent(() => poll.giveBack());
  await poll.run(context);
  const allowed = stillAllowed(scope.wanted, plans, context);
  const answers = scope.settle(
    scope.wanted.map((wanted, index) => ({
      wanted,
      response: respond(wanted, allowed[index] as Plan, request, context),
    })),
  );
  if (answers instanceof Refusal) return refuseSession(request, answers, context);
  countSent(answers, context.broker);
  const response = { sessionId: scope.sessionId, responses: byTopic(answers) };
  if (context.version < FIRST_VERSION_WITH_LEADER_HINTS) return response;
  const moved = answers
    .filter(({ response }) => isMisdirected(response))
    .map(({ wanted, response }) => ({ topic: topicOf(wanted, context), partition: response.partitionIndex, response }));
  return moved.length === 0 ? response : { ...response, nodeEndpoints: await pointToLeaders(moved, context) };
});
