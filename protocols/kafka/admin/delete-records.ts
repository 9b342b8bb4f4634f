import { isOnlyCompacted } from '../../../broker/topics/topic-settings.ts';
import type { BrokerView } from '../../handler.ts';
import { denial } from '../authorization.ts';
import { ErrorCode } from '../error-codes.ts';
import { NO_OFFSET, openPartition, topicByName } from '../partitions.ts';
import { Refusal, refusalFor } from '../refusal.ts';
import { distinctBy } from '../repeats.ts';
import { defineHandler } from '../request-handler.ts';
import { array, defineApi, int16, int32, int64, type RequestOf, string } from '../wire/schema.ts';
import { mapInWaves, statusOf } from './items.ts';

export const DeleteRecords = defineApi({
  name: 'DeleteRecords',
  key: 21,
  versions: '0-2',
  flexibleVersions: '2+',
  request: {
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', { partitionIndex: int32('0+'), offset: int64('0+') }),
    }),
    timeoutMs: int32('0+'),
  },
  response: {
    throttleTimeMs: int32('0+', { default: 0 }),
    topics: array('0+', {
      name: string('0+'),
      partitions: array('0+', { partitionIndex: int32('0+'), lowWatermark: int64('0+'), errorCode: int16('0+') }),
    }),
  },
});

type WantedPartition = RequestOf<typeof DeleteRecords>['topics'][number]['partitions'][number];

const TO_THE_END = -1;
const NEGATIVE = new Refusal(ErrorCode.OffsetOutOfRange, 'the offset is negative');
const ONLY_COMPACTED = new Refusal(ErrorCode.PolicyViolation, "the topic's cleanup.policy is compact without delete");

/** Resolves to where the log starts afterwards. */
async function trim(broker: BrokerView, name: string, wanted: WantedPartition): Promise<number | Refusal> {
  const topic = topicByName(broker, name);
  if (topic instanceof Refusal) return topic;
  const log = await openPartition(broker, topic, wanted.partitionIndex);
  if (log instanceof Refusal) return log;
  if (isOnlyCompacted(topic, broker.topics.defaultConfig)) return ONLY_COMPACTED;
  const offset = wanted.offset === TO_THE_END ? log.endOffset : wanted.offset;
  if (offset < 0) return NEGATIVE;
  await log.deleteBefore(offset);
  return log.startOffset;
}

export const deleteRecordsHandler = defineHandler(DeleteRecords, async (request, context) => {
  const topics = [];
  for (const { name, partitions: all } of request.topics) {
    const distinct = distinctBy(all, ({ partitionIndex }) => String(partitionIndex));
    const partitions = await mapInWaves(distinct, async (wanted) => {
      const { partitionIndex } = wanted;
      const start =
        denial(context, 'delete', 'topic', name) ?? (await trim(context.broker, name, wanted).catch(refusalFor));
      const { errorCode } = statusOf(start, context, {
        api: DeleteRecords.name,
        topic: name,
        partition: partitionIndex,
      });
      return { partitionIndex, errorCode, lowWatermark: start instanceof Refusal ? NO_OFFSET : start };
    });
    topics.push({ name, partitions });
  }
  return { topics };
});
