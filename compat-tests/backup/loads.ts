import amqplib from 'amqplib';
import type { KafkaMessage } from 'kafkajs';
import { KafkaFixture } from '../kafka/test-support/fixture.ts';
import { EARLIEST, LATEST } from '../kafka/test-support/wire.ts';
import { eventually } from '../support/eventually.ts';

export interface Endpoints {
  readonly kafka: string;
  readonly amqp: string;
}

export interface Scope {
  teardown(step: () => unknown): void;
}

/** Work in numbered steps, each of which has been acknowledged when it resolves. */
export interface Load {
  readonly name: string;
  step(number: number): Promise<unknown>;
  /** Throws unless the restored broker has the first `least` steps, and none in part. It began no more than `most`. */
  check(restored: Endpoints, scope: Scope, least: number, most: number): Promise<void>;
}

type OpenLoad = (endpoints: Endpoints, scope: Scope) => Promise<Load>;

const PADDING_BYTES = 100_000;
const KEY_COUNT = 5;
/** How far the queue's consumer stays behind. */
const QUEUE_LAG = 10;

const numberIn = (value: Buffer | null): number => Number.parseInt(String(value?.subarray(0, 12)), 10);

function expectRun(what: string, numbers: readonly number[], firstAtMost: number, endAtLeast: number): void {
  const [first = firstAtMost] = numbers;
  const isRun = numbers.every((number, index) => number === first + index);
  if (isRun && first <= firstAtMost && first + numbers.length >= endAtLeast) return;
  throw new Error(`${what} should run from ${firstAtMost} or less to ${endAtLeast - 1} or more, and has ${numbers}`);
}

async function createTopic(kafka: KafkaFixture, scope: Scope, topic: string, numPartitions: number, config = {}) {
  const configEntries = Object.entries(config).map(([name, value]) => ({ name, value }));
  await (await kafka.wire(scope)).createTopic(topic, { numPartitions, configEntries });
}

async function readTopic(endpoints: Endpoints, scope: Scope, topic: string): Promise<KafkaMessage[]> {
  const wire = await new KafkaFixture(endpoints.kafka).wire(scope);
  const [start, end] = [await wire.listOffset(topic, EARLIEST), await wire.listOffset(topic, LATEST)];
  const found: KafkaMessage[] = [];
  for (let offset = Number(start.offset); offset < Number(end.offset); offset = Number(found.at(-1).offset) + 1) {
    const { errorCode, messages } = await wire.fetch(topic, { offset });
    if (errorCode !== 0 || messages.length === 0) throw new Error(`${topic} at ${offset} gives error ${errorCode}`);
    found.push(...messages);
  }
  return found;
}

/** Ledgers roll over and are deleted all the time. */
const retained: OpenLoad = async (endpoints, scope) => {
  const kafka = new KafkaFixture(endpoints.kafka);
  await createTopic(kafka, scope, 'retained', 1, { 'segment.bytes': '1048576', 'retention.bytes': '1048576' });
  const producer = await kafka.producer(scope, { idempotent: true });
  return {
    name: 'retention',
    step: (number) => producer.send({ topic: 'retained', messages: [{ value: `${number}`.padEnd(PADDING_BYTES) }] }),
    async check(restored, scope, least, most) {
      const messages = await readTopic(restored, scope, 'retained');
      const misplaced = messages.find(({ offset, value }) => Number(offset) !== numberIn(value));
      if (misplaced) throw new Error(`offset ${misplaced.offset} has record ${numberIn(misplaced.value)}`);
      // Retention leaves at least a mebibyte.
      expectRun(
        'the topic',
        messages.map(({ value }) => numberIn(value)),
        Math.max(most - 10, 0),
        least,
      );
    },
  };
};

const compacted: OpenLoad = async (endpoints, scope) => {
  const kafka = new KafkaFixture(endpoints.kafka);
  const config = { 'cleanup.policy': 'compact', 'segment.ms': '50', 'min.cleanable.dirty.ratio': '0' };
  await createTopic(kafka, scope, 'compacted', 1, config);
  const producer = await kafka.producer(scope);
  return {
    name: 'compaction',
    step: (number) =>
      producer.send({ topic: 'compacted', messages: [{ key: `${number % KEY_COUNT}`, value: `${number}` }] }),
    async check(restored, scope, least, most) {
      const numbers = (await readTopic(restored, scope, 'compacted')).map(({ value }) => numberIn(value));
      expectRun("the keys' latest values", numbers.slice(-KEY_COUNT), Math.max(most - KEY_COUNT, 0), least);
    },
  };
};

/** Each step writes to two partitions and commits an offset, all in one transaction. Before every third, one is aborted. */
const transactions: OpenLoad = async (endpoints, scope) => {
  const kafka = new KafkaFixture(endpoints.kafka);
  await createTopic(kafka, scope, 'ledger', 2);
  const producer = await kafka.producer(scope, { transactionalId: 'mover' });
  const send = (sender, value: string) =>
    sender.send({ topic: 'ledger', messages: [0, 1].map((partition) => ({ partition, value })) });
  const run = async (value: string, offset: number, outcome: 'commit' | 'abort') => {
    const transaction = await producer.transaction();
    await send(transaction, value);
    const topics = [{ topic: 'ledger', partitions: [{ partition: 0, offset: `${offset}` }] }];
    await transaction.sendOffsets({ consumerGroupId: 'movers', topics });
    await transaction[outcome]();
  };
  return {
    name: 'transactions',
    async step(number) {
      if (number % 3 === 0) await run('aborted', 0, 'abort');
      await run(`${number}`, number + 1, 'commit');
    },
    async check(restored, scope, least) {
      const kafka = new KafkaFixture(restored.kafka);
      // A successor ends the transaction that was under way.
      const last = await (await kafka.producer(scope, { transactionalId: 'mover' })).transaction();
      await send(last, 'end');
      await last.commit();
      const { messages } = await kafka.consume(scope, ['ledger']);
      await eventually(() => messages.filter(({ value }) => `${value}` === 'end').length === 2, 'both ends');
      const [{ partitions }] = await (await kafka.admin(scope)).fetchOffsets({ groupId: 'movers', topics: ['ledger'] });
      const committed = Number(partitions.find(({ partition }) => partition === 0).offset);
      for (const index of [0, 1]) {
        const numbers = messages
          .flatMap(({ partition, value }) => (partition === index ? numberIn(value) : []))
          .slice(0, -1);
        expectRun(`partition ${index}`, numbers, 0, least);
        if (numbers.length !== committed)
          throw new Error(`${numbers.length} transactions, but the offset is ${committed}`);
      }
    },
  };
};

async function openChannel({ amqp }: Endpoints, scope: Scope) {
  const connection = await amqplib.connect(amqp, { noDelay: true });
  scope.teardown(() => connection.close());
  return connection.createConfirmChannel();
}

/** Each step publishes a message, and acknowledges an earlier one. */
const queue: OpenLoad = async (endpoints, scope) => {
  const channel = await openChannel(endpoints, scope);
  await channel.assertQueue('work');
  return {
    name: 'a queue',
    async step(number) {
      channel.sendToQueue('work', Buffer.from(`${number}`.padEnd(10_000)), { persistent: true });
      await channel.waitForConfirms();
      if (number >= QUEUE_LAG) channel.ack(await eventually(() => channel.get('work'), 'a message'));
    },
    async check(restored, scope, least, most) {
      const reader = await openChannel(restored, scope);
      const numbers: number[] = [];
      for (let message = await reader.get('work'); message; message = await reader.get('work'))
        numbers.push(numberIn(message.content));
      expectRun('the queue', numbers, Math.max(most - QUEUE_LAG, 0), least);
      // An acknowledgement is not answered, so the last two may have been on their way.
      if (numbers[0] < least - QUEUE_LAG - 2) throw new Error(`message ${numbers[0]} had long been acknowledged`);
    },
  };
};

/** Each step defines a queue and fills it, so the metadata changes along with the data. */
const definitions: OpenLoad = async (endpoints, scope) => {
  const channel = await openChannel(endpoints, scope);
  return {
    name: 'definitions',
    async step(number) {
      await channel.assertQueue(`made-${number}`);
      channel.sendToQueue(`made-${number}`, Buffer.from('x'), { persistent: true });
      await channel.waitForConfirms();
    },
    async check(restored, scope, least) {
      const reader = await openChannel(restored, scope);
      for (let number = Math.max(least - 20, 0); number < least; number++) {
        if ((await reader.checkQueue(`made-${number}`)).messageCount !== 1) throw new Error(`made-${number} is empty`);
      }
    },
  };
};

export const LOADS: readonly OpenLoad[] = [retained, compacted, transactions, queue, definitions];
