import { once } from 'node:events';
import { mkdirSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { join } from 'node:path';
import amqp from 'amqplib';
import { Kafka, logLevel, Partitioners } from 'kafkajs';
import t from 'tap';
import { eventually } from '../compat-tests/support/eventually.ts';
import { runProgram } from '../compat-tests/support/programs.ts';
import { startBroker } from './index.ts';

const portOf = (endpoint) => Number(endpoint.split(':').at(-1));

async function start(t, options = {}) {
  const broker = await startBroker({ logLevel: 'silent', ...options });
  t.teardown(() => broker.stop());
  return broker;
}

async function withKafka(broker, use) {
  const kafka = new Kafka({ brokers: [broker.endpoints.kafka], logLevel: logLevel.NOTHING, retry: { retries: 0 } });
  const clients = {
    admin: kafka.admin(),
    producer: kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner }),
  };
  try {
    await Promise.all(Object.values(clients).map((client) => client.connect()));
    return await use(clients);
  } finally {
    await Promise.all(Object.values(clients).map((client) => client.disconnect()));
  }
}

t.test('the probes answer, and nothing else does', async (t) => {
  const { endpoints } = await start(t);
  t.match(endpoints, { kafka: /^127\.0\.0\.1:\d+$/, amqp: /^amqp:\/\/127\.0\.0\.1:\d+$/ });
  t.same(await (await fetch(`${endpoints.http}/readyz?full=1`)).json(), { status: 'ready' });
  t.equal((await fetch(`${endpoints.http}/healthz`)).status, 200);
  t.equal((await fetch(`${endpoints.http}/healthz`, { method: 'POST' })).status, 405);
  t.equal((await fetch(`${endpoints.http}/other`)).status, 404);
});

t.test(
  'a stopped broker leaves nothing that keeps the process alive, even with a client that never hangs up',
  async (t) => {
    const program = `
    import { connect } from 'node:net';
    import { once } from 'node:events';
    import { startBroker } from ${JSON.stringify(import.meta.resolve('./index.ts'))};
    const broker = await startBroker({ dataDir: process.argv[1] });
    const socket = connect({ host: '127.0.0.1', port: broker.endpoints.kafka.split(':')[1], allowHalfOpen: true });
    await once(socket, 'connect');
    socket.unref();
    await Promise.all([broker.stop(), broker[Symbol.asyncDispose]()]);
    console.log('stopped');`;
    const args = ['--import', 'tsx', '--input-type=module', '--eval', program, t.testdir()];
    t.same(await runProgram({ command: process.execPath, args }, { timeoutMs: 25_000 }), {
      stdout: 'stopped\n',
      stderr: '',
    });
  },
);

t.test('a data directory takes one broker at a time, and a refused start holds on to nothing', async (t) => {
  const dataDir = t.testdir();
  const first = await start(t, { dataDir });
  await t.rejects(startBroker({ dataDir }), { name: 'StartupError', message: /another broker is using .*; stop it/ });
  const kafkaPort = portOf(first.endpoints.kafka);
  await t.rejects(startBroker({ httpPort: kafkaPort }), /the port is taken; .*--http-port/);
  await first.stop();
  await (await start(t, { dataDir, kafkaPort })).stop();
});

t.test('a directory that is newer, or not ours, is refused by name', async (t) => {
  const root = t.testdir({ newer: { format: 'headrace-data 2\n' }, file: 'text' });
  await t.rejects(startBroker({ dataDir: join(root, 'newer') }), /format version 2, and this release reads up to 1/);
  await t.rejects(startBroker({ dataDir: join(root, 'file') }), {
    name: 'StartupError',
    message: /cannot keep data in/,
  });
  mkdirSync(join(root, 'foreign', 'metadata'), { recursive: true });
  await t.rejects(startBroker({ dataDir: join(root, 'foreign') }), /not a Headrace data directory/);
  writeFileSync(join(root, 'foreign', 'format'), 'something else');
  await t.rejects(startBroker({ dataDir: join(root, 'foreign') }), /no valid format version/);
});

t.test('a journal kept elsewhere must be given at every start', async (t) => {
  const root = t.testdir();
  const options = { dataDir: join(root, 'data'), journalDir: join(root, 'journal') };
  const first = await start(t, options);
  await withKafka(first, ({ producer }) => producer.send({ topic: 'a', messages: [{ value: 'kept' }] }));
  await first.stop();
  await t.rejects(startBroker({ dataDir: options.dataDir }), { name: 'StartupError', message: /journal/ });
  const second = await start(t, options);
  t.match(await withKafka(second, ({ admin }) => admin.fetchTopicOffsets('a')), [{ high: '1' }]);
  await second.stop();
});

t.test('options are checked before anything starts', async (t) => {
  await t.rejects(startBroker({ dataDirectory: 'x' }), /there is no option "dataDirectory"/);
  await t.rejects(startBroker({ kafkaPort: 70_000 }), /kafkaPort must be a whole number from 0 to 65535, not 70000/);
  await t.rejects(startBroker({ dataDir: '' }), /dataDir must be a path/);
  await t.rejects(startBroker({ journalDir: 'x' }), /an in-memory broker has no journal/);
  await t.rejects(startBroker({ host: '0.0.0.0' }), /add --admin-user NAME .* or add --allow-anonymous/);
});

t.test('topic defaults and the advertised host reach clients', async (t) => {
  const broker = await start(t, { advertisedHost: 'localhost', defaultPartitions: 3, autoCreateTopics: false });
  await withKafka(broker, async ({ admin, producer }) => {
    t.match(await admin.describeCluster(), { brokers: [{ host: 'localhost' }] });
    await t.rejects(producer.send({ topic: 'a', messages: [{ value: 'x' }] }));
    await admin.createTopics({ topics: [{ topic: 'a' }] });
    t.equal((await admin.fetchTopicOffsets('a')).length, 3);
  });
});

t.test('retention by time and by size moves the start of a topic', async (t) => {
  const broker = await start(t, { dataDir: t.testdir(), retention: '10m', retentionCheckInterval: '10ms' });
  await withKafka(broker, async ({ admin, producer }) => {
    const configEntries = [
      { name: 'segment.bytes', value: '1024' },
      { name: 'retention.bytes', value: '2000' },
    ];
    await admin.createTopics({ topics: [{ topic: 'sized', configEntries }] });
    for (let count = 0; count < 5; count++)
      await producer.send({ topic: 'sized', messages: [{ value: 'x'.repeat(1000) }] });
    await producer.send({ topic: 'aged', messages: [{ value: 'x', timestamp: `${Date.now() - 601_000}` }] });
    for (const [topic, low] of [
      ['sized', '3'],
      ['aged', '1'],
    ]) {
      await t.resolves(
        eventually(async () => (await admin.fetchTopicOffsets(topic))[0].low === low, `${topic} to start at ${low}`),
      );
    }
  });
  await broker.stop();
});

t.test('a full in-memory broker refuses messages until some are deleted', async (t) => {
  const broker = await start(t, { inMemoryLimit: '1MiB' });
  await withKafka(broker, async ({ admin, producer }) => {
    const send = (topic) => producer.send({ topic, messages: [{ value: Buffer.alloc(600_000) }] });
    await send('a');
    await t.rejects(send('b'));
    await admin.deleteTopics({ topics: ['a'] });
    t.match(await send('b'), [{ baseOffset: '0' }]);
  });
});

t.test('connections past the limit are refused, and the others go on', async (t) => {
  const { endpoints } = await start(t, { maxConnections: 1 });
  const connection = await amqp.connect(endpoints.amqp);
  await once(connect(portOf(endpoints.amqp), '127.0.0.1').resume(), 'close');
  await t.resolves(connection.createChannel());
  await connection.close();
});
