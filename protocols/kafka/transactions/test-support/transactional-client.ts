import { BatchAttribute, BatchField } from '../../../../storage/records/batch.ts';
import { TxnOffsetCommit } from '../../groups/requests/txn-offset-commit.ts';
import { InitProducerId } from '../../requests/init-producer-id.ts';
import { Produce } from '../../requests/produce.ts';
import { batchOf, edited, fromProducer, produceRequest, uniqueName } from '../../test-support/kafka-fixture.ts';
import { AddOffsetsToTxn } from '../requests/add-offsets-to-txn.ts';
import { AddPartitionsToTxn } from '../requests/add-partitions-to-txn.ts';
import { DescribeTransactions } from '../requests/describe-transactions.ts';
import { EndTxn } from '../requests/end-txn.ts';

export function transactional(batch, { producerId, producerEpoch }, sequence) {
  return edited(fromProducer(batch, producerId, sequence, producerEpoch), (copy) => {
    copy[BatchField.attributes + 1] |= BatchAttribute.transactional;
  });
}

/** A producer's requests, one call each. They resolve to the error code. `transport` has `send(api, version, request)`. */
export class TransactionalClient {
  producerId = -1;
  producerEpoch = -1;
  #sequences = new Map();

  constructor(transport, transactionalId = uniqueName()) {
    this.transport = transport;
    this.transactionalId = transactionalId;
  }

  get identity() {
    return { transactionalId: this.transactionalId, producerId: this.producerId, producerEpoch: this.producerEpoch };
  }

  /** Names the id and epoch that it has, if any. */
  async init({ version = 5, ...fields } = {}) {
    const request = { ...this.identity, transactionTimeoutMs: 60_000, ...fields };
    const { errorCode, producerId, producerEpoch } = await this.transport.send(InitProducerId, version, request);
    if (errorCode !== 0) return errorCode;
    Object.assign(this, { producerId, producerEpoch });
    this.#sequences.clear();
    return errorCode;
  }

  async addAll({ name }, partitions, version = 3) {
    const response = await this.transport.send(AddPartitionsToTxn, version, {
      v3AndBelowTransactionalId: this.transactionalId,
      v3AndBelowProducerId: this.producerId,
      v3AndBelowProducerEpoch: this.producerEpoch,
      v3AndBelowTopics: [{ name, partitions }],
    });
    const results = response.resultsByTopicV3AndBelow[0].resultsByPartition;
    return partitions.map((index) => results.find((result) => result.partitionIndex === index).partitionErrorCode);
  }

  async add(topic, partition = 0, version = 3) {
    return (await this.addAll(topic, [partition], version))[0];
  }

  async write({ name }, value, index = 0) {
    const key = `${name}/${index}`;
    const sequence = this.#sequences.get(key) ?? 0;
    const batch = transactional(typeof value === 'string' ? batchOf(value) : value, this, sequence);
    const request = produceRequest({ name }, batch, { index, transactionalId: this.transactionalId });
    const { errorCode } = (await this.transport.send(Produce, 10, request)).responses[0].partitionResponses[0];
    if (errorCode === 0) this.#sequences.set(key, sequence + 1);
    return errorCode;
  }

  async addGroup(groupId, version = 4) {
    return (await this.transport.send(AddOffsetsToTxn, version, { ...this.identity, groupId })).errorCode;
  }

  async commitOffset(groupId, { name }, committedOffset) {
    const topics = [{ name, partitions: [{ partitionIndex: 0, committedOffset, committedMetadata: '' }] }];
    const response = await this.transport.send(TxnOffsetCommit, 3, { ...this.identity, groupId, topics });
    return response.topics[0].partitions[0].errorCode;
  }

  async end(committed, version = 4) {
    return (await this.transport.send(EndTxn, version, { ...this.identity, committed })).errorCode;
  }

  async describe() {
    const request = { transactionalIds: [this.transactionalId] };
    return (await this.transport.send(DescribeTransactions, 0, request)).transactionStates[0];
  }
}
