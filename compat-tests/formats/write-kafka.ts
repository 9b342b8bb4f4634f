import kafkajs from 'kafkajs';
import { ConsumerClient } from '../../protocols/kafka/groups/test-support/consumer-client.ts';
import { DescribeTransactions } from '../../protocols/kafka/transactions/requests/describe-transactions.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import { compressed, ENCODINGS } from '../../storage/records/test-support/batches.ts';
import { eventually } from '../support/eventually.ts';
import { BULK, type FixtureFacts, type Stage, USER } from './stage.ts';

const { AclOperationTypes, AclPermissionTypes, AclResourceTypes, CompressionTypes, ResourcePatternTypes } = kafkajs;
const TRANSACTION_TIMEOUT_MS = 900_000;

async function createTopic({ kafka, scope }: Stage, topic: string, numPartitions: number, config = {}): Promise<void> {
  const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
  await (await kafka.wire(scope)).createTopic(topic, { numPartitions, configEntries });
}

export async function writeBulk(stage: Stage, topic: keyof typeof BULK): Promise<void> {
  await createTopic(stage, topic, 2);
  const wire = await stage.kafka.wire(stage.scope);
  for (let index = 0; index < BULK[topic].count; index++) {
    await wire.produce(topic, [String(index).padEnd(BULK[topic].bytes, '.')], { partition: index % 2 });
  }
}

async function writeTransaction(stage: Stage, transactionalId: string, offset: number) {
  const producer = await stage.kafka.producer(stage.scope, {
    transactionalId,
    transactionTimeout: TRANSACTION_TIMEOUT_MS,
  });
  const transaction = await producer.transaction();
  await transaction.send({ topic: 'payments', messages: [{ value: transactionalId }] });
  const topics = [{ topic: 'orders', partitions: [{ partition: 0, offset: String(offset) }] }];
  await transaction.sendOffsets({ consumerGroupId: `of-${transactionalId}`, topics });
  return transaction;
}

/** What ends up in ledger files. */
export async function writeOlderKafka(stage: Stage): Promise<void> {
  const { kafka, scope, session } = stage;
  await createTopic(stage, 'orders', 2, { 'retention.ms': '2592000000', 'max.message.bytes': '500000' });
  await createTopic(stage, 'prices', 1, {
    'cleanup.policy': 'compact',
    'segment.ms': '50',
    'min.cleanable.dirty.ratio': '0',
  });
  for (const topic of ['codecs', 'payments', 'trimmed']) await createTopic(stage, topic, 1);
  const [wire, admin] = [await kafka.wire(scope), await kafka.admin(scope)];
  await wire.produce('orders', [{ key: 'k', value: 'order-0', headers: { trace: 't' } }, 'order-1']);
  await wire.produce('trimmed', ['gone', 'gone', 'kept']);
  await admin.fetchTopicOffsets('trimmed');
  await admin.deleteTopicRecords({ topic: 'trimmed', partitions: [{ partition: 0, offset: '2' }] });
  for (const encoding of ENCODINGS.filter(
    ({ codec }, index) => ENCODINGS.findIndex((each) => each.codec === codec) === index,
  )) {
    const record = { timestampMs: Date.now(), key: null, value: Buffer.from(`codec-${encoding.codec}`), headers: [] };
    await session.produce({ name: 'codecs' }, compressed(buildBatch([record]), encoding));
  }

  const prices = [
    ['a', '1'],
    ['b', '1'],
    ['c', '1'],
    ['a', '2'],
    ['b', null],
  ].map(([key, value]) => ({ key, value }));
  await wire.produce('prices', prices, { compression: CompressionTypes.GZIP });
  const isCompacted = async () => {
    await wire.produce('prices', [{ key: 'filler', value: '' }]);
    return (await wire.fetch('prices')).messages[0].offset === '2';
  };
  await eventually(isCompacted, 'compaction', { intervalMs: 100 });

  await (await writeTransaction(stage, 'aborted', 2)).abort();
  await (await writeTransaction(stage, 'committed', 1)).commit();
  const rule = { principal: `User:${USER.username}`, host: '*', operation: AclOperationTypes.READ };
  const resource = { resourceType: AclResourceTypes.TOPIC, resourcePatternType: ResourcePatternTypes.LITERAL };
  await admin.createAcls({
    acl: [
      { ...rule, ...resource, resourceName: 'orders', permissionType: AclPermissionTypes.ALLOW },
      { ...rule, ...resource, resourceName: 'payments', permissionType: AclPermissionTypes.DENY },
    ],
  });
}

/** What stays in the journal, and what is still under way. */
export async function writeNewerKafka(stage: Stage): Promise<Pick<FixtureFacts, 'idempotent' | 'open' | 'memberId'>> {
  const { kafka, scope, session } = stage;
  const wire = await kafka.wire(scope);
  const { producerId, producerEpoch } = await wire.call('initProducerId', {
    transactionalId: null,
    transactionTimeout: 1000,
  });
  await wire.produce('orders', ['order-2'], { producerId, producerEpoch, firstSequence: 0 });

  const classic = await kafka.consume(scope, ['orders'], {
    groupId: 'classic',
    autoCommit: false,
    sessionTimeout: 300_000,
    rebalanceTimeout: 300_000,
  });
  await classic.consumer.commitOffsets([{ topic: 'orders', partition: 0, offset: '2', metadata: 'note' }]);
  const member = new ConsumerClient(session, 'modern', { subscribedTopicNames: ['orders'] });
  await eventually(async () => (await member.beat()) && member.ownedCount === 2, 'an assignment');
  await member.beat();
  await member.commit({ name: 'orders' }, 1);

  await writeTransaction(stage, 'open', 3);
  await writeTransaction(stage, 'abandoned', 2);
  const [open] = (await session.send(DescribeTransactions, 0, { transactionalIds: ['open'] })).transactionStates;
  return {
    idempotent: { producerId, producerEpoch },
    open: { producerId: Number(open.producerId), producerEpoch: open.producerEpoch },
    memberId: member.memberId,
  };
}
