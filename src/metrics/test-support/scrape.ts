import assert from 'node:assert/strict';
import amqp from 'amqplib';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import { Client } from '../../client/index.ts';
import { startBroker } from '../../index.ts';
import { ViewSpy } from '../../test-support/view-spy.ts';

const LABEL = /(\w+)="((?:[^"\\\n]|\\[\\"n])*)"/g;
const SAMPLE = new RegExp(`^(?<name>\\w+)(?:\\{(?<labels>(?:${LABEL.source},?)+)\\})? (?<value>[-+.\\de]+)$`);
const unescaped = (text) => text.replace(/\\(.)/g, (_, next) => (next === 'n' ? '\n' : next));

/** Fails on a line that is not in Prometheus's text format, and on a series that comes twice. */
export async function scrape({ http }, headers = {}) {
  const response = await fetch(`${http}/metrics`, { headers });
  const text = await response.text();
  assert.equal(response.status, 200, text);
  const declarations = text.match(/^# TYPE \w+/gm) ?? [];
  assert.equal(new Set(declarations).size, declarations.length, 'a metric was declared twice');
  const lines = text.split('\n').filter((line) => line !== '' && !/^# (HELP|TYPE) /.test(line));
  const samples = lines.map((line) => {
    const { name, labels = '', value } = SAMPLE.exec(line)?.groups ?? assert.fail(line);
    const entries = [...labels.matchAll(LABEL)].map(([, label, text]) => [label, unescaped(text)]);
    return { name, labels: Object.fromEntries(entries), value: Number(value), series: `${name}{${labels}}` };
  });
  assert.equal(new Set(samples.map(({ series }) => series)).size, samples.length, 'a series came twice');
  const all = (name, labels = {}) =>
    samples.filter(
      (each) => each.name === name && Object.keys(labels).every((key) => each.labels[key] === labels[key]),
    );
  return { samples, all, value: (name, labels = {}) => all(name, labels)[0]?.value };
}

export async function startSpied(t, { protocols = [], ...options } = {}) {
  const spy = new ViewSpy();
  const all = [{ handler: spy }, ...protocols];
  const broker = await startBroker({ profile: 'test', logLevel: 'silent', ...options, protocols: all });
  t.teardown(() => broker.stop());
  return { ...broker, view: spy.view };
}

/**
 * Leaves the group `billing` and the subscription `audit` two and three messages behind in `orders`, which also holds
 * markers and an aborted record, and two messages in the queue `jobs`.
 */
export async function makeBacklogs(endpoints, partitionCount = 1) {
  const kafka = new Kafka({ brokers: [endpoints.kafka], logLevel: logLevel.NOTHING });
  const admin = kafka.admin();
  await admin.createTopics({ topics: [{ topic: 'orders', numPartitions: partitionCount }] });
  const native = new Client(endpoints.native);
  await native.subscribe({ topic: 'orders', subscription: 'audit' });
  await native.close();

  const producer = kafka.producer({ transactionalId: 'writer', createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  const timestamp = String(Date.now() - 60_000);
  for (const [count, end] of [
    [1, 'commit'],
    [1, 'abort'],
    [2, 'commit'],
  ]) {
    const transaction = await producer.transaction();
    await transaction.send({ topic: 'orders', messages: Array(count).fill({ partition: 0, value: end, timestamp }) });
    await transaction[end]();
  }
  await producer.disconnect();
  const consumer = kafka.consumer({ groupId: 'billing', maxWaitTimeInMs: 10 });
  await consumer.subscribe({ topic: 'orders' });
  await consumer.run({ autoCommit: false, eachMessage: async () => {} });
  await consumer.commitOffsets([{ topic: 'orders', partition: 0, offset: '1' }]);
  await consumer.disconnect();
  await admin.disconnect();

  const connection = await amqp.connect(endpoints.amqp);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('jobs');
  for (const body of ['first', 'second']) channel.sendToQueue('jobs', Buffer.from(body), { persistent: true });
  await channel.waitForConfirms();
  await connection.close();
}
