// The whole broker inside Jest's module loader and its sandbox, where `instanceof` and `import()` behave differently.
const { mkdtempSync, rmSync } = require('node:fs');
const { tmpdir } = require('node:os');
const { join } = require('node:path');
const amqp = require('amqplib');
const { attachTestBroker, startTestBroker } = require('headrace/testing');
const { CompressionTypes, Kafka, logLevel, Partitioners } = require('kafkajs');

const folder = mkdtempSync(join(tmpdir(), 'headrace-jest-'));
afterEach(() => jest.useRealTimers());
afterAll(() => rmSync(folder, { recursive: true }));

test.each([
  ['in memory', {}],
  ['on disk', { dataDir: folder }],
])('a broker %s serves clients from inside the sandbox', async (_, options) => {
  const broker = await startTestBroker(options);
  try {
    const kafka = new Kafka({ brokers: [broker.endpoints.kafka], logLevel: logLevel.NOTHING });
    const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
    await producer.connect();
    await producer.send({ topic: 'orders', compression: CompressionTypes.GZIP, messages: [{ value: '{"id":1}' }] });
    await producer.disconnect();
    await broker.queue('jobs').create();
    await broker.queue('jobs').seed([Buffer.from([0xff])]);
    await broker.restart();

    const connection = await amqp.connect(broker.endpoints.amqp);
    const { content } = await (await connection.createChannel()).get('jobs');
    await connection.close();
    expect([...content]).toStrictEqual([0xff]);
    expect((await broker.topic('orders').messages())[0].json).toStrictEqual({ id: 1 });
    await expect(broker.topic('order').messages()).rejects.toThrow('the nearest is "orders"');
  } finally {
    await broker.stop();
  }
});

test('fake timers are refused in this process, and stop no wait in another', async () => {
  jest.useFakeTimers();
  await expect(startTestBroker()).rejects.toThrow('add childProcess: true');
  const child = await startTestBroker({ childProcess: true });
  try {
    for (const broker of [child, await attachTestBroker(child.endpoints.http)]) {
      await expect(broker.queue('jobs').waitUntilDrained({ timeout: 20 })).rejects.toMatchObject({ code: 'timeout' });
    }
    expect(jest.getTimerCount()).toBe(0);
  } finally {
    await child.stop();
  }
});
