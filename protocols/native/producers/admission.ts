import { DEFAULT_TIMESTAMP_LEAD_MS } from '../../../broker/topics/topic-settings.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import { Codec } from '../../../storage/records/batch.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { recompress } from '../../../storage/records/batch-rebuild.ts';
import { validateBatch } from '../../../storage/records/batch-validation.ts';
import type { BrokerView } from '../../handler.ts';
import { MAX_CHUNK_BYTES, MAX_INFLATED_BYTES } from '../limits.ts';
import { isChunk, toRecords } from '../messages/to-records.ts';
import { NO_TRANSACTIONS } from '../topics/topic-resolver.ts';
import type { Command } from '../wire/commands.ts';
import { decompressPayload } from '../wire/compression.ts';
import { Refusal } from '../wire/errors.ts';
import { decodeContent } from '../wire/frames.ts';
import type { MessageMetadata } from '../wire/structures.ts';

export const NO_ENCRYPTION =
  'end-to-end encryption is not supported, since other protocols could not read the messages';

export interface Destination {
  readonly topic: Topic;
  readonly origin: number;
  readonly producerName: string;
  /** Set if the producer is deduplicated. */
  readonly lastSequenceId: bigint | undefined;
  readonly nowMs: number;
}

export interface AdmittedSend {
  readonly batch: Buffer;
  readonly metadata: MessageMetadata;
  /** The highest of its messages' sequence ids. */
  readonly sequenceId: bigint;
  /** False for a chunk other than the last, since all of a message's chunks share one sequence id. */
  readonly completesSequenceId: boolean;
}

const notAllowed = (reason: string): Refusal => new Refusal('NotAllowedError', reason);

/** Why nothing may be written to the partition for now. Clients hold their messages on the first, and fail them on the second. */
export function obstacleToWriting(
  { alarms, subscriptions }: BrokerView,
  { topic, partition }: { topic: Topic; partition: number },
): Refusal | undefined {
  if (alarms.raised.has('disk'))
    return new Refusal('ProducerBlockedQuotaExceededError', 'the broker is low on disk space');
  if (!subscriptions.isOverLimit(topic, partition)) return undefined;
  return new Refusal('ProducerBlockedQuotaExceededException', "a subscription's backlog has reached the limit");
}

function checkSupported(send: Command<'send'>, metadata: MessageMetadata, topic: Topic): void {
  if (send.txnIdMostBits || send.txnIdLeastBits || metadata.txnIdMostBits !== undefined)
    throw notAllowed(NO_TRANSACTIONS);
  if (metadata.encryptionKeys) throw notAllowed(NO_ENCRYPTION);
  if (metadata.markerType !== undefined) throw notAllowed('replication markers are not supported');
  if (isChunk(metadata) && topic.settings.compacted) {
    throw notAllowed('a compacted topic takes no chunks, since it would keep only the last of them');
  }
}

/** Kafka's default limit is below the one that native clients are told, so it applies only where a topic sets it. */
function checkSize(batch: Buffer, topic: Topic): void {
  const ownLimit = topic.config.has('max.message.bytes') ? topic.settings.maxMessageBytes : MAX_INFLATED_BYTES;
  const limit = Math.min(ownLimit, MAX_INFLATED_BYTES);
  if (batch.length > limit)
    throw notAllowed(`the batch takes ${batch.length} bytes, and the topic's limit is ${limit}`);
}

/** Checks a SEND against the protocol and the topic's configs, and makes the batch that stores it. */
export async function admitSend(send: Command<'send'>, content: Buffer, to: Destination): Promise<AdmittedSend> {
  const { topic, nowMs } = to;
  const { compacted, logAppendTime, codec = Codec.none } = topic.settings;
  const { metadata, payload: sent } = decodeContent(content);
  checkSupported(send, metadata, topic);
  if (isChunk(metadata) && content.length > MAX_CHUNK_BYTES) {
    throw notAllowed(`a chunk has at most ${MAX_CHUNK_BYTES} bytes, with its metadata`);
  }
  if (to.lastSequenceId !== undefined && metadata.producerName !== to.producerName) {
    throw notAllowed('the message names another producer than the one that sent it');
  }
  const payload = isChunk(metadata) ? sent : await decompressPayload(sent, metadata, MAX_INFLATED_BYTES);

  const { publishTime } = metadata;
  // A later timestamp would hold back retention and mislead seeks.
  const isPlausible = publishTime >= 0 && publishTime <= nowMs + DEFAULT_TIMESTAMP_LEAD_MS;
  const timestampMs = isPlausible && !logAppendTime ? publishTime : nowMs;
  const completesSequenceId = !isChunk(metadata) || (metadata.chunkId ?? 0) + 1 === metadata.numChunks;
  const previousSequenceId = completesSequenceId ? to.lastSequenceId : undefined;
  const { records, sequenceId } = toRecords(
    { metadata, payload },
    { origin: to.origin, timestampMs, previousSequenceId },
  );
  if (compacted && records.some(({ key }) => key === null))
    throw notAllowed('a compacted topic needs a key on every message');

  const plain = buildBatch(records);
  if (logAppendTime) await validateBatch(plain, { logAppendTimeMs: nowMs });
  const batch = codec === Codec.none || plain.length > MAX_INFLATED_BYTES ? plain : await recompress(plain, codec);
  checkSize(batch, topic);
  return { batch, metadata, sequenceId, completesSequenceId };
}
