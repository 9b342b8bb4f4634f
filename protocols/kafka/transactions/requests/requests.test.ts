import t from 'tap';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../../error-codes.ts';
import {
  batchOf,
  fromProducer,
  kafkaFor,
  onlyOnHeadrace,
  uniqueName,
  versionsOf,
} from '../../test-support/kafka-fixture.ts';
import { MAX_TRANSACTIONAL_ID_BYTES } from '../limits.ts';
import { TransactionalClient } from '../test-support/transactional-client.ts';
import { AddOffsetsToTxn } from './add-offsets-to-txn.ts';
import { AddPartitionsToTxn } from './add-partitions-to-txn.ts';
import { EndTxn } from './end-txn.ts';
import { ListTransactions } from './list-transactions.ts';

const kafka = await (await kafkaFor(t))();
const topic = await kafka.createTopic({ numPartitions: 2 });
const TRY_AGAIN = [ErrorCode.CoordinatorLoadInProgress, ErrorCode.NotCoordinator, ErrorCode.ConcurrentTransactions];

/** Kafka answers before a step has finished, and has the next one repeated. */
async function settled(request) {
  let errorCode: number | undefined;
  const isAnswered = async () => {
    errorCode = await request();
    return !TRY_AGAIN.includes(errorCode);
  };
  await eventually(isAnswered, 'the coordinator');
  return errorCode;
}

async function started(transactionalId = uniqueName()) {
  const client = new TransactionalClient(kafka, transactionalId);
  await settled(() => client.init());
  return client;
}

t.test('each version tells a fenced producer in the code that it knows', async (t) => {
  const zombie = await started();
  await zombie.add(topic);
  const successor = await started(zombie.transactionalId);
  t.has(successor, { producerId: zombie.producerId, producerEpoch: 2 });
  const fenced = (isKnown) => (isKnown ? ErrorCode.ProducerFenced : ErrorCode.InvalidProducerEpoch);
  for (const version of versionsOf(AddPartitionsToTxn))
    t.equal(await zombie.add(topic, 0, version), fenced(version > 1));
  for (const version of versionsOf(AddOffsetsToTxn)) t.equal(await zombie.addGroup('g', version), fenced(version > 1));
  for (const version of versionsOf(EndTxn)) t.equal(await zombie.end(true, version), fenced(version > 1));
  for (const version of [3, 4, 5]) t.equal(await zombie.init({ version }), fenced(version > 3));
  t.equal(await zombie.write(topic, 'x', 1), ErrorCode.InvalidProducerEpoch);
  t.equal(await zombie.commitOffset(uniqueName(), topic, 1), ErrorCode.InvalidProducerEpoch);
});

t.test('a write outside an open transaction is refused', async (t) => {
  const client = await started();
  t.equal(await client.write(topic, 'before'), ErrorCode.InvalidTxnState);
  await client.add(topic, 0);
  t.equal(await client.write(topic, 'elsewhere', 1), ErrorCode.InvalidTxnState);
  t.equal(await client.commitOffset(uniqueName(), topic, 1), ErrorCode.InvalidTxnState);
  t.equal(await client.write(topic, 'inside'), 0);
  const plain = fromProducer(batchOf('plain'), client.producerId, 1, client.producerEpoch);
  t.has(await kafka.produce(topic, plain), { errorCode: ErrorCode.InvalidTxnState });
  t.equal(await client.end(true), 0);
  t.equal(await settled(() => client.end(true)), 0, 'a repeated commit');
  t.equal(await client.end(false), ErrorCode.InvalidTxnState);
  t.equal(await client.write(topic, 'after'), ErrorCode.InvalidTxnState);
});

t.test('a producer that the id does not have is refused', async (t) => {
  const client = await started();
  client.producerId++;
  t.equal(await client.add(topic), ErrorCode.InvalidProducerIdMapping);
  t.equal(await client.end(true), ErrorCode.InvalidProducerIdMapping);
  t.equal(await client.write(topic, 'x'), ErrorCode.InvalidProducerIdMapping);
  t.equal(await client.init(), ErrorCode.ProducerFenced);
  t.equal(await new TransactionalClient(kafka, '').end(true), ErrorCode.InvalidRequest);
});

t.test('partitions are added all or none', async (t) => {
  const client = await started();
  const outcomes = await client.addAll(topic, [0, 2]);
  t.strictSame(outcomes, [ErrorCode.OperationNotAttempted, ErrorCode.UnknownTopicOrPartition]);
  t.has(await client.describe(), { transactionState: 'Empty', transactionStartTimeMs: -1 });
});

t.test('a producer bumps its own epoch, and may ask twice', async (t) => {
  const client = await started();
  const before = client.identity;
  for (const _ of [1, 2]) t.strictSame([await client.init(before), client.producerEpoch], [0, 1]);
  await client.add(topic);
  t.equal(await settled(() => client.init()), 0, 'with a transaction open');
  t.has(await client.describe(), { transactionState: 'Empty', ...client.identity });
});

t.test('a transactional id has a bound', onlyOnHeadrace('it takes any length'), async (t) => {
  const longest = 'x'.repeat(MAX_TRANSACTIONAL_ID_BYTES);
  t.equal(await new TransactionalClient(kafka, longest).init(), 0);
  t.equal(await new TransactionalClient(kafka, `${longest}x`).init(), ErrorCode.InvalidRequest);
});

t.test('transactions are described, and listed by filter', async (t) => {
  const prefix = uniqueName();
  const [open, idle] = [await started(`${prefix}-open`), await started(`${prefix}-idle`)];
  await open.add(topic, 1);
  const description = await open.describe();
  t.has(description, { ...open.identity, errorCode: 0, transactionState: 'Ongoing', transactionTimeoutMs: 60_000 });
  t.strictSame(description.topics, [{ topic: topic.name, partitions: [1] }]);
  t.has(await new TransactionalClient(kafka).describe(), { errorCode: ErrorCode.TransactionalIdNotFound });

  const list = (filters) => kafka.send(ListTransactions, 2, { stateFilters: [], producerIdFilters: [], ...filters });
  const listed = async (filters) => {
    const ids = (await list(filters)).transactionStates.map(({ transactionalId }) => transactionalId);
    return ids.flatMap((id) => (id.startsWith(prefix) ? [id.slice(prefix.length + 1)] : [])).sort();
  };
  t.strictSame(await listed({}), ['idle', 'open']);
  t.strictSame(await listed({ stateFilters: ['Ongoing'] }), ['open']);
  t.strictSame(await listed({ producerIdFilters: [idle.producerId] }), ['idle']);
  t.strictSame(await listed({ stateFilters: ['Ongoing'], durationFilter: 3_600_000 }), []);
  t.strictSame(await listed({ transactionalIdPattern: '.*-op.n' }), ['open']);
  t.strictSame(await listed({ transactionalIdPattern: 'open' }), [], 'a pattern must match the whole id');
  for (const transactionalIdPattern of ['(', '(abcdefgh){1000}']) {
    t.has(await list({ transactionalIdPattern }), { errorCode: ErrorCode.InvalidRegularExpression });
  }
  const unknown = await list({ stateFilters: ['Dead', 'Asleep'] });
  t.strictSame([unknown.unknownStateFilters, unknown.transactionStates], [['Asleep'], []]);
  await open.end(false);
});
