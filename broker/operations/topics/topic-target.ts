import { recordCountOf } from '../../../storage/records/batch.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { recompress } from '../../../storage/records/batch-rebuild.ts';
import { validateBatch } from '../../../storage/records/batch-validation.ts';
import { InvalidBatchError } from '../../../storage/records/invalid-batch-error.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { PARTITIONERS } from '../../topics/partitioners.ts';
import { maxTimestampLeadMs } from '../../topics/topic-settings.ts';
import type { Topic } from '../../topics/topics.ts';
import type { Caller } from '../backlog-source.ts';
import { OperationError } from '../operation-error.ts';
import type { NewMessage, Published, PublishTarget } from '../publish-target.ts';
import type { Remote } from '../remote.ts';
import type { Traffic } from '../traffic.ts';
import type { OperationsCore } from './operations-core.ts';
import type { OwnedPartitions } from './owned-partitions.ts';
import { bundleOf, checkPartition, placeOf } from './places.ts';
import type { TopicOperations } from './topic-operations.ts';

/** Consumers fetch whole batches, so none is made larger than this unless one message is. */
const MAX_BATCH_BYTES = 256 * 1024;

/** Publishes as a Kafka producer would. Every message is checked before any is stored. */
export class TopicTarget implements PublishTarget {
  readonly kind = 'topic';
  readonly #core: OperationsCore;
  readonly #topics: TopicOperations;
  readonly #owners: Remote<OwnedPartitions>;
  readonly #traffic: Traffic;
  #calls = 0;

  constructor(core: OperationsCore, topics: TopicOperations, owners: Remote<OwnedPartitions>, traffic: Traffic) {
    this.#core = core;
    this.#topics = topics;
    this.#owners = owners;
    this.#traffic = traffic;
  }

  async publish(caller: Caller, scope: string, name: string, messages: readonly NewMessage[]): Promise<Published[]> {
    const topic = this.#topics.find(caller, 'write', scope, name);
    const nowMs = this.#core.messageClock.nowMs();
    const startedAtMs = this.#core.livenessClock.nowMs();
    // One call's messages without a key go to one partition, which keeps them in order.
    const keyless = this.#calls++ % topic.partitionCount;
    const shares = new Map<number, { indexes: number[]; records: NewRecord[] }>();
    for (const [index, message] of messages.entries()) {
      const { key } = message;
      const partition = message.partition ?? (key ? PARTITIONERS.murmur2(key, topic.partitionCount) : keyless);
      checkPartition(topic, partition);
      const share = shares.get(partition) ?? { indexes: [], records: [] };
      share.indexes.push(index);
      share.records.push(recordOf(message, topic, nowMs));
      shares.set(partition, share);
    }
    const writes = [];
    for (const [partition, { indexes, records }] of shares) {
      writes.push({ partition, indexes, batches: await batchesOf(records, topic, nowMs) });
    }

    const published = new Array<Published>(messages.length);
    const appends = writes.map(async ({ partition, indexes, batches }) => {
      const place = placeOf(topic, partition);
      const counts = batches.map(recordCountOf);
      const bytes = batches.reduce((sum, { length }) => sum + length, 0);
      const bases = await this.#owners.onOwner(bundleOf(this.#core.ownership, place), 'append', place, batches);
      this.#traffic.received(indexes.length, bytes);
      const offsets = bases.flatMap((base, at) => Array.from({ length: counts[at] ?? 0 }, (_, delta) => base + delta));
      for (const [at, index] of indexes.entries())
        published[index] = { isStored: true, partition, offset: offsets[at] };
    });
    await Promise.all(appends);
    this.#traffic.stored(this.#core.livenessClock.nowMs() - startedAtMs);
    return published;
  }
}

function recordOf(message: NewMessage, topic: Topic, nowMs: number): NewRecord {
  const { key, value, headers, timestampMs = nowMs, attributes = {} } = message;
  if (Object.keys(attributes).length > 0) {
    throw new OperationError('invalid', 'a topic takes no attributes; use headers such as amqp.content-type');
  }
  if (key === null && topic.settings.compacted) {
    throw new OperationError('invalid', `topic ${topic.name} is compacted, so every message needs a key`);
  }
  if (!Number.isSafeInteger(timestampMs) || timestampMs < 0) {
    throw new OperationError('invalid', 'a timestamp is a whole number of milliseconds from 0');
  }
  return { key, value, headers, timestampMs };
}

async function batchesOf(records: readonly NewRecord[], topic: Topic, nowMs: number): Promise<Buffer[]> {
  const { maxMessageBytes, logAppendTime, codec } = topic.settings;
  const inHalves = async (): Promise<Buffer[]> => [
    ...(await batchesOf(records.slice(0, records.length >> 1), topic, nowMs)),
    ...(await batchesOf(records.slice(records.length >> 1), topic, nowMs)),
  ];
  const plain = buildBatch(records);
  if (records.length > 1 && plain.length > Math.min(maxMessageBytes, MAX_BATCH_BYTES)) return inHalves();
  try {
    const times = logAppendTime ? { logAppendTimeMs: nowMs } : { maxTimestampMs: nowMs + maxTimestampLeadMs(topic) };
    await validateBatch(plain, times);
  } catch (error) {
    throw error instanceof InvalidBatchError ? new OperationError('invalid', error.message) : error;
  }
  const batch = codec === undefined ? plain : await recompress(plain, codec);
  if (batch.length <= maxMessageBytes) return [batch];
  if (records.length > 1) return inHalves();
  const limit = `the max.message.bytes of ${topic.name} is ${maxMessageBytes}`;
  throw new OperationError('invalid', `a message takes ${batch.length} bytes, and ${limit}`);
}
