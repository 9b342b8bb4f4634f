import type { Log, TimedOffset } from '../../../storage/log/log.ts';
import { NO_TIMESTAMP } from '../../../storage/records/batch.ts';
import { denial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { Pacer } from '../pacer.ts';
import { atLeaderEpoch, openPartition, READ_COMMITTED, readableEndOf, topicByName } from '../partitions.ts';
import { logRefusal, Refusal, refusalFor } from '../refusal.ts';
import { distinctBy, repeatsIn } from '../repeats.ts';
import { defineHandler, type RequestContext } from '../request-handler.ts';
import {
  array,
  defineApi,
  int8,
  int16,
  int32,
  int64,
  type RequestOf,
  type ResponseOf,
  string,
} from '../wire/schema.ts';

export const ListOffsets = defineApi({
  name: 'ListOffsets',
  key: 2,
  versions: '1-11',
  flexibleVersions: '6+',
  request: {
    replicaId: int32('0+'),
    isolationLevel: int8('2+'),
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', {
        partitionIndex: int32('0+'),
        currentLeaderEpoch: int32('4+', { default: -1 }),
        timestamp: int64('0+'),
      }),
    }),
    timeoutMs: int32('10+'),
  },
  response: {
    throttleTimeMs: int32('2+'),
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', {
        partitionIndex: int32('0+'),
        errorCode: int16('0+'),
        timestamp: int64('1+', { default: -1 }),
        offset: int64('1+', { default: -1 }),
        leaderEpoch: int32('4+', { default: -1 }),
      }),
    }),
  },
});

type WantedPartition = RequestOf<typeof ListOffsets>['topics'][number]['partitions'][number];
type PartitionResponse = ResponseOf<typeof ListOffsets>['topics'][number]['partitions'][number];
type Found = TimedOffset | undefined;

const REPEATED = new Refusal(ErrorCode.InvalidRequest, 'the request names the partition twice');
const UNKNOWN_SPECIAL = new Refusal(ErrorCode.UnsupportedVersion, 'this version has no such negative timestamp');

/** The first epoch that ends after the log's start, found by bisection. */
function epochAtStart(log: Log): number {
  let [low, high] = [0, log.epoch];
  while (low < high) {
    const middle = (low + high) >>> 1;
    if ((log.endOfEpoch(middle)?.endOffset ?? 0) > log.startOffset) high = middle;
    else low = middle + 1;
  }
  return low;
}

const latest = (log: Log, isolationLevel: number): Found => ({
  offset: readableEndOf(log, isolationLevel),
  timestampMs: NO_TIMESTAMP,
  epoch: log.epoch,
});
const earliest = (log: Log): Found => ({
  offset: log.startOffset,
  timestampMs: NO_TIMESTAMP,
  epoch: epochAtStart(log),
});

/** What negative timestamps ask for. The last three are about tiered storage, and nothing here is tiered. */
const SPECIALS = new Map<
  number,
  { minVersion: number; find(log: Log, isolationLevel: number): Found | Promise<Found> }
>([
  [-1, { minVersion: 1, find: latest }],
  [-2, { minVersion: 1, find: earliest }],
  [-3, { minVersion: 7, find: (log) => log.findLatestTimestamp() }],
  [-4, { minVersion: 8, find: earliest }],
  [-5, { minVersion: 9, find: () => undefined }],
  [-6, { minVersion: 11, find: () => undefined }],
]);

async function find(
  name: string,
  wanted: WantedPartition,
  isolationLevel: number,
  { broker, version }: RequestContext,
): Promise<Found | Refusal> {
  const special = SPECIALS.get(wanted.timestamp);
  if (wanted.timestamp < 0 && (!special || version < special.minVersion)) return UNKNOWN_SPECIAL;
  const opened = await openPartition(broker, topicByName(broker, name), wanted.partitionIndex);
  const log = atLeaderEpoch(opened, wanted.currentLeaderEpoch);
  if (log instanceof Refusal) return log;
  const found = await (special ? special.find(log, isolationLevel) : log.findByTime(wanted.timestamp));
  const isRecord = found !== undefined && found.timestampMs !== NO_TIMESTAMP;
  return isRecord && isolationLevel === READ_COMMITTED && found.offset >= log.stableOffset ? undefined : found;
}

function answer(
  name: string,
  partitionIndex: number,
  found: Found | Refusal,
  context: RequestContext,
): PartitionResponse {
  if (found instanceof Refusal) {
    logRefusal(context, found, { api: ListOffsets.name, topic: name, partition: partitionIndex });
    return { partitionIndex, errorCode: found.errorCode };
  }
  const errorCode = ErrorCode.None;
  return { partitionIndex, errorCode, timestamp: found?.timestampMs, offset: found?.offset, leaderEpoch: found?.epoch };
}

export const listOffsetsHandler = defineHandler(ListOffsets, async (request, context) => {
  const keyOf = (name: string, wanted: WantedPartition): string => `${wanted.partitionIndex}/${name}`;
  const repeats = repeatsIn(
    request.topics.flatMap(({ name, partitions }) => partitions.map((wanted) => keyOf(name, wanted))),
  );
  const pacer = new Pacer();
  const topics = [];
  for (const { name, partitions: wantedPartitions } of request.topics) {
    const partitions = [];
    const denied = denial(context, 'describe', 'topic', name);
    // One at a time, because a search by time may read and decompress a batch.
    for (const wanted of distinctBy(wantedPartitions, (wanted) => keyOf(name, wanted))) {
      const refusal = denied ?? (repeats.has(keyOf(name, wanted)) ? REPEATED : undefined);
      const found = refusal ?? (await find(name, wanted, request.isolationLevel, context).catch(refusalFor));
      partitions.push(answer(name, wanted.partitionIndex, found, context));
      await pacer.step();
    }
    topics.push({ name, partitions });
  }
  return { topics };
});
