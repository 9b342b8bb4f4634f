import { BufferLoan } from '../../../storage/buffer-loan.ts';
import type { EpochEnd, Log } from '../../../storage/log/log.ts';
import { ErrorCode } from '../error-codes.ts';
import { MAX_FETCH_BYTES, MAX_FETCH_WAIT_MS } from '../limits.ts';
import { LongPoll, PartitionRead, type PollLimits } from '../long-poll.ts';
import { atLeaderEpoch, NO_OFFSET, openPartition, topicById, topicByName } from '../partitions.ts';
import { logRefusal, Refusal } from '../refusal.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import type { RequestOf, ResponseOf } from '../wire/schema.ts';
import { Fetch } from './fetch-api.ts';

type Request = RequestOf<typeof Fetch>;
type WantedTopic = Request['topics'][number];
type WantedPartition = WantedTopic['partitions'][number];
type PartitionResponse = ResponseOf<typeof Fetch>['responses'][number]['partitions'][number];

/** The client has read records that the log no longer has, and is told where their histories part. */
interface Divergence {
  readonly log: Log;
  readonly divergingEpoch: EpochEnd;
}

type Plan = PartitionRead | Divergence | Refusal;

const FIRST_VERSION_WITH_STORAGE_ERROR = 6;
const FIRST_VERSION_WITH_TOPIC_IDS = 13;
const READ_COMMITTED = 1;
/** A request with one of these session epochs lists all of its partitions. */
const FULL_FETCH_EPOCHS = [0, -1];
const OUT_OF_RANGE = new Refusal(ErrorCode.OffsetOutOfRange, 'the offset is outside the log');

function planRead(opened: Log | Refusal, wanted: WantedPartition): Plan {
  const { fetchOffset, lastFetchedEpoch } = wanted;
  const log = atLeaderEpoch(opened, wanted.currentLeaderEpoch);
  if (log instanceof Refusal) return log;
  if (fetchOffset < log.startOffset) return OUT_OF_RANGE;
  if (lastFetchedEpoch >= 0) {
    const end = log.endOfEpoch(lastFetchedEpoch);
    if (!end) return OUT_OF_RANGE;
    if (end.epoch < lastFetchedEpoch || end.endOffset < fetchOffset) return { log, divergingEpoch: end };
  }
  return fetchOffset > log.endOffset ? OUT_OF_RANGE : new PartitionRead(log, fetchOffset, wanted.partitionMaxBytes);
}

/** One plan for each partition, in the request's order. */
function planReads(request: Request, { broker, version }: RequestContext): Plan[] | Promise<Plan[]> {
  const plans: (Plan | Promise<Plan>)[] = [];
  for (const { topic: name, topicId, partitions } of request.topics) {
    const topic = version >= FIRST_VERSION_WITH_TOPIC_IDS ? topicById(broker, topicId) : topicByName(broker, name);
    for (const wanted of partitions) {
      const log = openPartition(broker, topic, wanted.partition);
      plans.push(log instanceof Promise ? log.then((opened) => planRead(opened, wanted)) : planRead(log, wanted));
    }
  }
  return plans.every((plan): plan is Plan => !(plan instanceof Promise)) ? plans : Promise.all(plans);
}

function limitsOf(request: Request, mayWait: boolean): PollLimits {
  const maxBytes = Math.min(request.maxBytes, MAX_FETCH_BYTES);
  return {
    maxBytes,
    minBytes: Math.min(request.minBytes, Math.max(maxBytes, 1)),
    maxWaitMs: mayWait ? Math.min(request.maxWaitMs, MAX_FETCH_WAIT_MS) : 0,
  };
}

function refuse(
  topic: WantedTopic,
  partitionIndex: number,
  refusal: Refusal,
  context: RequestContext,
): PartitionResponse {
  logRefusal(context, refusal, { api: Fetch.name, topic: topic.topic || topic.topicId, partition: partitionIndex });
  // An older client would not know to retry after a storage error.
  const isTooNew =
    refusal.errorCode === ErrorCode.KafkaStorageError && context.version < FIRST_VERSION_WITH_STORAGE_ERROR;
  const errorCode = isTooNew ? ErrorCode.NotLeaderOrFollower : refusal.errorCode;
  // The records are empty and not null, which librdkafka could not parse.
  return { partitionIndex, errorCode, highWatermark: NO_OFFSET, abortedTransactions: null, records: [] };
}

function answer(partitionIndex: number, plan: PartitionRead | Divergence, request: Request): PartitionResponse {
  const { startOffset, endOffset } = plan.log;
  const isRead = plan instanceof PartitionRead;
  return {
    partitionIndex,
    errorCode: ErrorCode.None,
    highWatermark: endOffset,
    // With no transactions, every record is stable and none is aborted.
    lastStableOffset: endOffset,
    abortedTransactions: request.isolationLevel === READ_COMMITTED ? [] : null,
    logStartOffset: startOffset,
    divergingEpoch: isRead ? undefined : plan.divergingEpoch,
    records: isRead ? plan.batches : [],
  };
}

/** Sessions are declined: the response's session id is 0, so clients list every partition in every request. */
export const fetchHandler = defineHandler(Fetch, async (request, context) => {
  if (!FULL_FETCH_EPOCHS.includes(request.sessionEpoch)) {
    return { errorCode: ErrorCode.FetchSessionIdNotFound, responses: [] };
  }
  const plans = await planReads(request, context);
  const reads = plans.filter((plan) => plan instanceof PartitionRead);
  const loan = new BufferLoan();
  context.onceSent(() => loan.giveBack());
  await new LongPoll(reads, limitsOf(request, reads.length === plans.length), loan).run(context);
  let position = 0;
  const responses = request.topics.map((topic) => ({
    topic: topic.topic,
    topicId: topic.topicId,
    partitions: topic.partitions.map(({ partition }) => {
      const plan = plans[position++] as Plan;
      const outcome = (plan instanceof PartitionRead && plan.refusal) || plan;
      return outcome instanceof Refusal
        ? refuse(topic, partition, outcome, context)
        : answer(partition, outcome, request);
    }),
  }));
  return { responses };
});
