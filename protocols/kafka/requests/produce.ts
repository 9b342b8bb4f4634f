import type { Topic } from '../../../broker/topics/topics.ts';
import type { Log } from '../../../storage/log/log.ts';
import type { CheckedAhead } from '../../../storage/records/ahead/check.ts';
import { BATCH_HEADER_BYTES, NO_TIMESTAMP, recordCountOf } from '../../../storage/records/batch.ts';
import { isTransactional } from '../../../storage/records/marker.ts';
import { allowedTopicById, allowedTopicByName, denial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { isMisdirected, pointToLeaders } from '../owners.ts';
import { Pacer } from '../pacer.ts';
import { LOG_CLOSED, NO_OFFSET, openPartition } from '../partitions.ts';
import { admitBatch, checkWritesAhead, MAX_WRITES_CHECKED_AHEAD } from '../produce/batch-admission.ts';
import { FirstBatches } from '../produce/first-batches.ts';
import { mindingGaps } from '../produce/sequence-gaps.ts';
import { logRefusal, Refusal, refusalForAppend } from '../refusal.ts';
import { defineHandler, NO_RESPONSE, type RequestContext, type RequestHandler } from '../request-handler.ts';
import {
  type PrepareAppend,
  type ProduceGate,
  type TransactionalAppend,
  withoutTransactionalId,
} from '../transactions/transactional-append.ts';
import { ProtocolError } from '../wire/protocol-error.ts';
import {
  array,
  defineApi,
  int16,
  int32,
  int64,
  type RequestOf,
  type ResponseOf,
  records,
  string,
  struct,
  uuid,
} from '../wire/schema.ts';

export const Produce = defineApi({
  name: 'Produce',
  key: 0,
  // librdkafka compresses only if v0 is in range. The message formats that v0 to v2 were made for are refused.
  versions: '0-13',
  flexibleVersions: '9+',
  request: {
    transactionalId: string('3+', { nullable: '3+', default: null }),
    acks: int16('0+'),
    timeoutMs: int32('0+'),
    topicData: array('0+', {
      name: string('0-12'),
      topicId: uuid('13+'),
      partitionData: array('0+', { index: int32('0+'), records: records('0+', { nullable: '0+' }) }),
    }),
  },
  response: {
    responses: array('0+', {
      name: string('0-12'),
      topicId: uuid('13+'),
      partitionResponses: array('0+', {
        index: int32('0+'),
        errorCode: int16('0+'),
        baseOffset: int64('0+'),
        logAppendTimeMs: int64('2+', { default: -1 }),
        logStartOffset: int64('5+', { default: -1 }),
        recordErrors: array('8+', {
          batchIndex: int32('8+'),
          batchIndexErrorMessage: string('8+', { nullable: '8+', default: null }),
        }),
        errorMessage: string('8+', { nullable: '8+', default: null }),
        currentLeader: struct(
          '10+',
          { leaderId: int32('10+', { default: -1 }), leaderEpoch: int32('10+', { default: -1 }) },
          { tag: 0 },
        ),
      }),
    }),
    throttleTimeMs: int32('1+'),
    nodeEndpoints: array(
      '10+',
      {
        nodeId: int32('10+'),
        host: string('10+'),
        port: int32('10+'),
        rack: string('10+', { nullable: '10+', default: null }),
      },
      { tag: 0 },
    ),
  },
});

type Request = RequestOf<typeof Produce>;
type PartitionResponse = ResponseOf<typeof Produce>['responses'][number]['partitionResponses'][number];

const FIRST_VERSION_WITH_STORAGE_ERROR = 4;
const FIRST_VERSION_WITH_LEADER_HINTS = 10;
const FIRST_VERSION_WITH_TOPIC_IDS = 13;
const NO_BATCH = Buffer.alloc(0);
const INVALID_ACKS = new Refusal(ErrorCode.InvalidRequiredAcks, 'acks must be 0, 1 or -1');
const STOPPING = new Refusal(ErrorCode.NotLeaderOrFollower, 'the broker is stopping');
/** Every client retries after this code, and the refusal lasts only until the subscription catches up. */
const OVER_BACKLOG_LIMIT = new Refusal(
  ErrorCode.KafkaStorageError,
  'a durable subscription on the partition has reached the backlog limit; consume from it or delete it',
);
const LOW_ON_DISK = new Refusal(ErrorCode.KafkaStorageError, 'the broker is low on disk space');
/** Checking this much of a batch takes about as long as handing one to its log. */
const BYTES_PER_PACED_ITEM = 4096;

/** One partition's share of a request. */
interface Write {
  readonly topic: Topic | Refusal;
  /** The topic as the client named it. */
  readonly label: string;
  readonly index: number;
  readonly batch: Buffer;
  readonly log: Log | Refusal | Promise<Log | Refusal>;
  readonly appendInTransaction: TransactionalAppend | Promise<TransactionalAppend>;
}

function findTopic(request: Request, label: string, context: RequestContext): Topic | Refusal {
  if (request.acks < -1 || request.acks > 1) return INVALID_ACKS;
  const find = context.version >= FIRST_VERSION_WITH_TOPIC_IDS ? allowedTopicById : allowedTopicByName;
  return find(context, 'write', label);
}

/** Starts to open every log that the request needs, and to verify its transactional batches, all side by side. */
function planWrites(request: Request, prepare: PrepareAppend | Refusal | undefined, context: RequestContext): Write[] {
  const writes: Write[] = [];
  for (const { name, topicId, partitionData } of request.topicData) {
    const label = context.version >= FIRST_VERSION_WITH_TOPIC_IDS ? topicId : name;
    const topic = prepare instanceof Refusal ? prepare : findTopic(request, label, context);
    for (const { index, records } of partitionData) {
      const batch = records ?? NO_BATCH;
      const log = openPartition(context.broker, topic, index);
      const mayBeAppended = !(topic instanceof Refusal || log instanceof Refusal) && batch.length >= BATCH_HEADER_BYTES;
      const appendInTransaction =
        typeof prepare === 'function' && mayBeAppended && isTransactional(batch)
          ? prepare({ topicId: topic.id, partition: index }, batch)
          : withoutTransactionalId;
      writes.push({ topic, label, index, batch, log, appendInTransaction });
    }
  }
  return writes;
}

function refuse(write: Write, cause: Refusal, context: RequestContext): PartitionResponse {
  const { label, index } = write;
  const refusal = mindingGaps(context.connection, write, cause);
  logRefusal(context, refusal, { api: Produce.name, topic: label, partition: index });
  // An older client would not know to retry after a storage error.
  const isTooNew =
    refusal.errorCode === ErrorCode.KafkaStorageError && context.version < FIRST_VERSION_WITH_STORAGE_ERROR;
  const errorCode = isTooNew ? ErrorCode.NotLeaderOrFollower : refusal.errorCode;
  return { index, errorCode, baseOffset: NO_OFFSET, errorMessage: refusal.errorMessage };
}

async function append(
  write: Write,
  topic: Topic,
  log: Log,
  appendInTransaction: TransactionalAppend,
  context: RequestContext,
): Promise<PartitionResponse> {
  const { batch, index } = write;
  if (log.closed) return refuse(write, LOG_CLOSED, context);
  if (context.broker.subscriptions.isOverLimit(topic, index)) return refuse(write, OVER_BACKLOG_LIMIT, context);
  const { alarms } = context.broker;
  if (alarms.raised.has('disk')) return refuse(write, LOW_ON_DISK, context);
  alarms.noteIncoming(batch.length);
  try {
    const appending = isTransactional(batch) ? appendInTransaction(log, batch) : log.append(batch, undefined, true);
    if (appending instanceof Refusal) return refuse(write, appending, context);
    const { baseOffset, maxTimestampMs } = await appending;
    context.broker.operations.trafficOf('kafka').received(recordCountOf(batch), batch.length);
    const logAppendTimeMs = topic.settings.logAppendTime ? maxTimestampMs : NO_TIMESTAMP;
    return {
      index,
      errorCode: ErrorCode.None,
      baseOffset,
      logAppendTimeMs,
      logStartOffset: log.startOffset,
    };
  } catch (error) {
    return refuse(write, refusalForAppend(error, context.broker.ownership), context);
  }
}

/**
 * Hands the batches to their logs in order, and only then lets the next request start, so that a slow decompression
 * or verification cannot be overtaken. Only checks run ahead, and they keep no output, which bounds the memory that a connection can claim.
 */
async function appendAll(writes: readonly Write[], context: RequestContext): Promise<PartitionResponse[]> {
  const outcomes: (PartitionResponse | Promise<PartitionResponse>)[] = [];
  const pacer = new Pacer();
  const firstBatches = FirstBatches.of(context.connection);
  let checks: (CheckedAhead | undefined)[] | undefined;
  for (const write of writes) {
    const { topic } = write;
    const place = outcomes.length % MAX_WRITES_CHECKED_AHEAD;
    if (place === 0 && !context.isStopping()) {
      const checking = checkWritesAhead(writes.slice(outcomes.length, outcomes.length + MAX_WRITES_CHECKED_AHEAD));
      checks = checking && (await checking);
    }
    const opened = context.isStopping() ? STOPPING : write.log;
    const log = opened instanceof Promise ? await opened : opened;
    const pause = pacer.step(1 + write.batch.length / BYTES_PER_PACED_ITEM);
    if (pause) await pause;
    if (topic instanceof Refusal || log instanceof Refusal) {
      const refused = refuse(write, log as Refusal, context);
      firstBatches.note(write, log, refused);
      outcomes.push(refused);
      continue;
    }
    const admission = admitBatch(
      write.batch,
      topic,
      context.version,
      context.broker.messageClock.nowMs(),
      checks?.[place],
    );
    const batch = admission instanceof Promise ? await admission : admission;
    const prepared = write.appendInTransaction;
    const appendInTransaction = prepared instanceof Promise ? await prepared : prepared;
    const behindFirst = firstBatches.check(write, log);
    const admitted = (behindFirst && (await behindFirst)) ?? batch;
    const outcome =
      admitted instanceof Refusal
        ? refuse(write, admitted, context)
        : append({ ...write, batch: admitted }, topic, log, appendInTransaction, context);
    firstBatches.note(write, log, outcome);
    outcomes.push(outcome);
  }
  context.startNext();
  return Promise.all(outcomes);
}

const isStored = ({ errorCode }: PartitionResponse): boolean => errorCode === ErrorCode.None;

/** `acks=1` and `acks=all` are the same here: both wait until the batch is as durable as the broker makes it. */
async function produce(
  request: Request,
  context: RequestContext,
  transactions: ProduceGate,
): Promise<ResponseOf<typeof Produce> | typeof NO_RESPONSE> {
  const { transactionalId } = request;
  const { livenessClock, operations } = context.broker;
  const startedAtMs = livenessClock.nowMs();
  const prepare = transactionalId
    ? (denial(context, 'write', 'transactional-id', transactionalId) ?? (await transactions.appendsOf(transactionalId)))
    : undefined;
  const writes = planWrites(request, prepare, context);
  const outcomes = await appendAll(writes, context);
  if (outcomes.some(isStored)) operations.trafficOf('kafka').stored(livenessClock.nowMs() - startedAtMs);
  if (request.acks === 0) {
    const failure = outcomes.find(({ errorCode }) => errorCode !== ErrorCode.None);
    // A closed connection is the only sign that such a producer can get, and it makes it refresh its metadata.
    if (failure) throw new ProtocolError(`a Produce with acks=0 failed with error ${failure.errorCode}`);
    return NO_RESPONSE;
  }
  let end = 0;
  const responses = request.topicData.map(({ name, topicId, partitionData }) => {
    end += partitionData.length;
    return { name, topicId, partitionResponses: outcomes.slice(end - partitionData.length, end) };
  });
  if (context.version < FIRST_VERSION_WITH_LEADER_HINTS || !outcomes.some(isMisdirected)) return { responses };
  const partitions = writes.map(({ topic, index }, at) => ({
    topic,
    partition: index,
    response: outcomes[at] as PartitionResponse,
  }));
  return { responses, nodeEndpoints: await pointToLeaders(partitions, context) };
}

export function produceHandler(transactions: ProduceGate): RequestHandler {
  return defineHandler(Produce, (request, context) => produce(request, context, transactions), {
    pipelined: true,
    borrowsFrame: true,
  });
}
