import { InitProducerId } from '../../../../protocols/kafka/requests/init-producer-id.ts';
import { attributesOf, BatchAttribute, BatchField, writeInt64 } from '../../../../storage/records/batch.ts';
import { buildBatch } from '../../../../storage/records/batch-builder.ts';
import { writeChecksum } from '../../../../storage/records/batch-checksum.ts';
import type { NewRecord } from '../../../../storage/records/record.ts';
import type { Cluster } from './cluster.ts';
import type { Connection } from './connection.ts';
import { check } from './failure.ts';

export const SEQUENCE_MODULUS = 2 ** 31;
/** The longest that Headrace allows, so that a transaction outlasts a restart. */
const TRANSACTION_TIMEOUT_MS = 15 * 60_000;

export interface Producer {
  readonly producerId: number;
  readonly producerEpoch: number;
}

/** With a transactional id, this fences whoever had it, and aborts what they left open. */
export function newProducer(cluster: Cluster, transactionalId: string | null = null): Promise<Producer> {
  const init = async (connection: Connection): Promise<Producer> => {
    const request = { transactionalId, transactionTimeoutMs: TRANSACTION_TIMEOUT_MS };
    const { errorCode, producerId, producerEpoch } = await connection.send(InitProducerId, request);
    check({ errorCode }, `get a producer id from ${cluster.side}`);
    return { producerId, producerEpoch };
  };
  return transactionalId ? cluster.atCoordinator('transaction', transactionalId, init) : cluster.atAnyBroker(init);
}

export function producerBatch(
  records: readonly NewRecord[],
  { producerId, producerEpoch }: Producer,
  sequence: number,
  { isTransactional = false } = {},
): Buffer {
  const batch = buildBatch(records);
  if (isTransactional) batch.writeUInt16BE(attributesOf(batch) | BatchAttribute.transactional, BatchField.attributes);
  writeInt64(batch, producerId, BatchField.producerId);
  batch.writeInt16BE(producerEpoch, BatchField.producerEpoch);
  batch.writeInt32BE(sequence % SEQUENCE_MODULUS, BatchField.baseSequence);
  writeChecksum(batch);
  return batch;
}
