/** The files of a small application that has installed Headrace. */

/** Takes the path from which to load the clients, so that the application's own tree holds Headrace alone. */
const roundTrip = (clientsFrom: string): string => `
import assert from 'node:assert/strict';
import { createRequire } from 'node:module';

const require = createRequire(${JSON.stringify(clientsFrom)});
const { CompressionTypes, Kafka, logLevel, Partitioners } = require('kafkajs');

async function throughKafka(address) {
  const kafka = new Kafka({ brokers: [address], logLevel: logLevel.NOTHING });
  const producer = kafka.producer({ createPartitioner: Partitioners.DefaultPartitioner });
  await producer.connect();
  await producer.send({ topic: 'installed', messages: [{ value: 'hello' }], compression: CompressionTypes.GZIP });
  await producer.disconnect();
  const consumer = kafka.consumer({ groupId: 'installed', maxWaitTimeInMs: 100 });
  await consumer.connect();
  await consumer.subscribe({ topic: 'installed', fromBeginning: true });
  const received = await new Promise((resolve, reject) => {
    consumer.run({ eachMessage: async ({ message }) => resolve(message.value) }).catch(reject);
  });
  await consumer.disconnect();
  return received;
}

async function throughAmqp(url) {
  const connection = await require('amqplib').connect(url);
  const channel = await connection.createConfirmChannel();
  await channel.assertQueue('installed');
  channel.sendToQueue('installed', Buffer.from('hello'), { persistent: true });
  await channel.waitForConfirms();
  const { content } = await channel.get('installed', { noAck: true });
  await connection.close();
  return content;
}

export async function roundTrip(endpoints) {
  assert.equal((await fetch(endpoints.http + '/healthz')).status, 200);
  assert.equal(String(await throughKafka(endpoints.kafka)), 'hello');
  assert.equal(String(await throughAmqp(endpoints.amqp)), 'hello');
}
`;

const CLIENT = `
import { roundTrip } from './round-trip.js';

await roundTrip(JSON.parse(process.argv[2]));
`;

const EMBEDDED = `
import { startBroker } from 'headrace';
import { roundTrip } from './round-trip.js';

for (const options of [{}, { dataDir: 'embedded-data' }]) {
  const broker = await startBroker(options);
  await roundTrip(broker.endpoints);
  await broker.stop();
}
console.log('stopped');
`;

/** Codecs load on first use and kafkajs sends only gzip, so nothing else here would show that one is missing. */
const CODECS = `
const entry = import.meta.resolve('headrace');
for (const name of ['snappy', 'lz4', 'zstd']) await import(new URL('../storage/records/compression/' + name + '.js', entry));
`;

const NATIVE_CLIENT = `
import assert from 'node:assert/strict';
import { Client, codecs } from 'headrace/client';

const client = new Client(JSON.parse(process.argv[2]).native);
const options = { topic: 'installed-native', codec: codecs.text };
const consumer = await client.subscribe({ ...options, subscription: 'installed' });
await (await client.createProducer(options)).send('hello');
assert.equal((await consumer.receive({ timeoutMs: 30000 })).value, 'hello');
await client.close();
`;

/** Each of these loads its code, and packages of its own, on its first request. */
const HTTP_PORT = `
import assert from 'node:assert/strict';

async function get(path) {
  const answer = await fetch(new URL(path, JSON.parse(process.argv[2]).http), { headers: { authorization: 'Basic ' + btoa('guest:guest') } });
  assert.equal(answer.status, 200, path);
  return answer.text();
}

const assets = [...(await get('/')).matchAll(/(?:src|href)="([^"]+[.](?:js|css))"/g)];
assert.equal(assets.length, 2);
for (const [, path] of assets) assert.match(await get(path), /uplot/i);
assert.match(await get('/metrics'), /^kafka_consumergroup_lag{/m);
assert.match(await get('/v1/openapi.json'), /backlogs/);
`;

const TESTING = `
const assert = require('node:assert/strict');
const { attachTestBroker } = require('headrace/testing');

attachTestBroker().then(async (broker) => {
  await broker.topic('seeded').seed(['hello']);
  assert.equal((await broker.topic('seeded').messages()).length, 1);
});
`;

const TYPED = `
import { Client, codecs } from 'headrace/client';
import { startBroker } from 'headrace';

const broker = await startBroker({ dataDir: 'data' });
export const address: string = broker.endpoints.kafka;
// @ts-expect-error: this would pass if the declarations were missing or said any.
export const wrong: number = broker.endpoints.amqp;
const producer = await new Client(broker.endpoints.native).createProducer({ topic: 'typed', codec: codecs.text });
// @ts-expect-error: the codec decides the type of a value.
await producer.send(1);
await broker.stop();
`;

export function consumerFiles(clientsFrom: string, typeRoot: string): Map<string, string> {
  const compilerOptions = { module: 'nodenext', strict: true, noEmit: true, typeRoots: [typeRoot], types: ['node'] };
  return new Map([
    ['package.json', JSON.stringify({ name: 'application', private: true, type: 'module' })],
    ['tsconfig.json', JSON.stringify({ compilerOptions, files: ['typed.ts'] })],
    ['round-trip.js', roundTrip(clientsFrom)],
    ['client.js', CLIENT],
    ['native-client.js', NATIVE_CLIENT],
    ['embedded.js', EMBEDDED],
    ['http-port.js', HTTP_PORT],
    ['testing.cjs', TESTING],
    ['codecs.js', CODECS],
    ['typed.ts', TYPED],
  ]);
}
