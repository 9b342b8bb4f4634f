import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import amqplib, { type Message } from 'amqplib';
import { Kafka, logLevel } from 'kafkajs';
import t from 'tap';
import { interpose, numbered } from '../../src/migrate/test-support/brokers.ts';
import { EXACT_PROPERTIES, getExact, publishExact } from '../../src/migrate/test-support/exact-message.ts';
import { ManagementClient } from '../amqp/test-support/management-client.ts';
import { startRabbitMq } from '../peers/rabbitmq.ts';
import { eventually } from '../support/eventually.ts';
import { headraceCommand, spawnHeadrace } from '../support/headrace-process.ts';
import { BACKLOGS, furnish, HASHES, ORDERS } from './rabbitmq-contents.ts';

const entry = process.env.HEADRACE_ENTRY;
const PATIENCE = { timeoutMs: 120_000 };
t.setTimeout(600_000);

const dataDir = await mkdtemp(join(tmpdir(), 'headrace-migration-'));
const rabbit = await startRabbitMq({ withPlugins: true });
t.teardown(() => rabbit.stop());
let headrace = await spawnHeadrace({ dataDir, entry });
t.teardown(() => headrace.kill().then(() => rm(dataDir, { recursive: true, force: true })));

function migrate(...args: string[]) {
  const cli = headraceCommand(['migrate', ...args, '--json'], entry);
  const env = { ...process.env, HEADRACE_URL: headrace.endpoints.http };
  const child = spawn(cli.command, cli.args, { env, stdio: ['ignore', 'pipe', 'inherit'] });
  const ended = Promise.all([once(child, 'exit'), text(child.stdout)]);
  return { child, outcome: ended.then(([[code], output]) => ({ code, ...JSON.parse(output || '{}') })) };
}

const drain = (...args: string[]) => migrate('drain', '--from', rabbit.url, ...args);

async function channelTo(t: { teardown(end: () => unknown): void }, url: string) {
  const connection = await amqplib.connect(url);
  t.teardown(() => connection.close());
  return connection.createConfirmChannel();
}

/** Stops a test's output from being 100,000 lines long. */
function firstDifference(got: readonly string[], wanted: readonly string[]): string | undefined {
  const index = wanted.findIndex((body, place) => got[place] !== body);
  if (index >= 0) return `message ${index} is ${got[index]}, and not ${wanted[index]}`;
  return got.length > wanted.length ? `${got.length - wanted.length} too many` : undefined;
}

await t.test('RabbitMQ has users, policies, retry queues and a backlog', async (t) => {
  const channel = await channelTo(t, rabbit.url);
  await furnish(new ManagementClient(rabbit.managementUrl), channel);
  await publishExact(rabbit.url, '', 'exact');
  for (const [queue, count] of Object.entries(BACKLOGS)) {
    t.equal((await channel.checkQueue(queue)).messageCount, count, queue);
  }
});

await t.test('the definitions are imported, and the old passwords work', async (t) => {
  t.hasStrict(await migrate('definitions', rabbit.managementUrl).outcome, { code: 0, imported: true });
  for (const name of HASHES) {
    const channel = await channelTo(t, headrace.endpoints.amqp.replace('//', `//${name}:${name}-password@`));
    t.hasStrict(await channel.checkQueue('orders'), { messageCount: 0 }, name);
  }
  t.hasStrict(await new ManagementClient(headrace.endpoints.http).get('/queues/%2F/orders'), {
    effective_policy_definition: { 'dead-letter-exchange': 'retry', 'max-length': 1_000_000 },
  });
});

for (const [queue, batch] of [
  ['orders', 80],
  ['payments', 4],
  ['single', 4],
] as const) {
  await t.test(`a drain of ${queue} is killed between storing a batch and acknowledging it`, async (t) => {
    const url = await interpose(
      t,
      headrace.endpoints.http,
      (count: number) => count === batch && child.kill('SIGKILL'),
    );
    const { child, outcome } = drain('--queue', queue, '--url', url);
    await outcome;
    t.equal(child.signalCode, 'SIGKILL');
    const channel = await channelTo(t, rabbit.url);
    await eventually(async () => (await channel.checkQueue(queue)).consumerCount === 0, 'RabbitMQ to notice');
  });
}

await t.test('a user who may not declare a queue can drain it', async (t) => {
  const from = rabbit.url.replace('//', '//md5:md5-password@');
  t.hasStrict(await migrate('drain', '--from', from, '--queue', 'guarded').outcome, {
    code: 0,
    queues: [{ moved: BACKLOGS.guarded, arrived: 0 }],
  });
});

await t.test('the next drain finishes, and its counts add up', async (t) => {
  t.hasStrict(await drain('--queue', 'audit').outcome, { code: 3 }, 'a stream is not left behind unasked');
  const { code, queues } = await drain('--from-api', rabbit.managementUrl, '--leave', 'audit').outcome;
  const reports = Object.fromEntries(queues.map((report: { queue: string }) => [report.queue, report]));
  t.equal(code, 0);
  for (const [queue, count] of Object.entries(BACKLOGS).filter(([name]) => name !== 'guarded')) {
    t.hasStrict(reports[queue], { status: 'drained', left: 0, gone: 0, target: count }, queue);
  }
  for (const queue of ['orders', 'payments', 'single']) t.ok(reports[queue].recognised > 0, `${queue} was resumed`);
  t.equal(reports.audit.status, 'skipped', 'a stream');
  await rabbit.stop();
  await headrace.kill();
  headrace = await spawnHeadrace({ dataDir, entry });
});

await t.test('after kill -9, Headrace has the backlogs as they were', async (t) => {
  const channel = await channelTo(t, headrace.endpoints.amqp);
  t.strictSame((await getExact(headrace.endpoints.amqp, 'exact')).properties, EXACT_PROPERTIES);
  for (const queue of ['payments', 'single', 'guarded', 'fleeting', 'ranked', 'orders.retry'] as const) {
    const got: Message[] = [];
    const { consumerTag } = await channel.consume(queue, (message) => got.push(message as Message));
    await eventually(() => got.length >= BACKLOGS[queue], queue, PATIENCE);
    const bodies = got.map(({ content }) => `${content}`);
    const wanted = numbered(BACKLOGS[queue], queue);
    t.equal(firstDifference(bodies, queue === 'ranked' ? wanted.reverse() : wanted), undefined, queue);
    // The retries are released, as their time to live would do in an hour.
    if (queue === 'orders.retry') channel.nackAll(false);
    else channel.ackAll();
    await channel.cancel(consumerTag);
  }
});

await t.test('a policy joins the queue to a topic, and a Kafka group takes over from it', async (t) => {
  const definition = { topic: 'orders', 'dead-letter-exchange': 'retry' };
  const api = new ManagementClient(headrace.endpoints.http);
  await api.put('/policies/%2F/orders', { pattern: '^orders$', 'apply-to': 'queues', definition });
  const backlog = [...numbered(ORDERS, 'orders'), ...numbered(BACKLOGS['orders.retry'], 'orders.retry')];
  await api.until('/queues/%2F/orders', ({ messages }) => messages === backlog.length);
  const channel = await channelTo(t, headrace.endpoints.amqp);
  const fresh = numbered(1000, 'fresh');
  for (const body of fresh) channel.publish('shop', 'order.placed', Buffer.from(body));
  await channel.waitForConfirms();
  const handover = () => migrate('handover', '--queue', 'orders', '--group', 'billing').outcome;
  t.equal((await handover()).code, 6, 'not while the queue has a backlog that the topic lacks');

  const byQueue: Message[] = [];
  const reader = await amqplib.connect(headrace.endpoints.amqp);
  const reading = await reader.createChannel();
  await reading.prefetch(1000);
  await reading.consume('orders', (message) => {
    if (byQueue.length < backlog.length + 400 && byQueue.push(message as Message)) reading.ack(message as Message);
  });
  await eventually(() => byQueue.length === backlog.length + 400, "the queue's consumer", PATIENCE);
  await reading.close();
  await reader.close();
  t.hasStrict(byQueue[0]?.fields, { exchange: 'shop', routingKey: 'order.placed' });
  t.hasStrict(
    byQueue[ORDERS]?.properties.headers?.['x-death'],
    [{ queue: 'orders.retry' }, { queue: 'orders', reason: 'rejected', count: 1 }],
    'a retry remembers its death in RabbitMQ',
  );
  t.hasStrict(await handover(), { code: 0, seenTwice: 0 });

  const kafka = new Kafka({ brokers: [headrace.endpoints.kafka], logLevel: logLevel.NOTHING });
  const [consumer, byGroup] = [kafka.consumer({ groupId: 'billing', maxWaitTimeInMs: 100 }), [] as string[]];
  t.teardown(() => consumer.disconnect());
  await consumer.subscribe({ topic: 'orders' });
  await consumer.run({ eachMessage: async ({ message }) => void byGroup.push(`${message.value}`) });
  await eventually(() => byGroup.at(-1) === fresh.at(-1), 'the group', PATIENCE);
  const seen = [...byQueue.map(({ content }) => `${content}`), ...byGroup];
  t.equal(firstDifference(seen, [...backlog, ...fresh]), undefined, 'every message was seen once, and in order');
});
