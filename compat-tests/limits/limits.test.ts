import { once } from 'node:events';
import { connect } from 'node:net';
import { deflateSync, gzipSync } from 'node:zlib';
import t from 'tap';
import { MIN_ARRIVAL_BUDGET_BYTES } from '../../broker/arrival-budget.ts';
import { ConsumerGroupHeartbeat } from '../../protocols/kafka/groups/requests/consumer-group-heartbeat.ts';
import { Metadata } from '../../protocols/kafka/requests/metadata.ts';
import { Produce } from '../../protocols/kafka/requests/produce.ts';
import { RawClient as KafkaClient } from '../../protocols/kafka/test-support/raw-client.ts';
import { ListTransactions } from '../../protocols/kafka/transactions/requests/list-transactions.ts';
import { encodeCommand } from '../../protocols/native/wire/frames.ts';
import { Compression } from '../../protocols/native/wire/structures.ts';
import { Codec } from '../../storage/records/batch.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import { withSection } from '../../storage/records/test-support/batches.ts';
import {
  RawClient as AmqpClient,
  contentHeader,
  frame,
  method,
  publishFrames,
} from '../amqp/test-support/raw-client.ts';
import { RawClient as NativeClient, outcomeOf } from '../native/test-support/raw-client.ts';
import { amqpBystander, kafkaBystander, nativeBystander } from '../support/bystanders.ts';
import { eventually } from '../support/eventually.ts';
import { int32, RawSocket } from '../support/raw-socket.ts';
import { startStage } from './stage.ts';

t.setTimeout(180_000);

const MIB = 2 ** 20;
const EMPTY = Buffer.alloc(0);
const CLOSED = 'closed';
const TOO_COMPLEX = '.{1000}'.repeat(5);
const flags = { kafkaMaxMessageSize: '200KiB', amqpMaxMessageSize: '1MiB', amqpMaxChannels: 2, maxConnections: 20 };
const { endpoints, view, lines, stop } = await startStage({ ...flags, kafkaInitialRebalanceDelay: 0 });
const bystanders = await Promise.all([kafkaBystander, amqpBystander, nativeBystander].map((open) => open(endpoints)));
t.teardown(() => Promise.all(bystanders.map((each) => each.close())).finally(stop));
await view.topics.create({ name: 'limited' });

const hostOf = (url) => new URL(url).host;
const nested = (depth) => (depth === 1 ? {} : { inner: nested(depth - 1) });
const batchOf = (value, headers = []) => buildBatch([{ timestampMs: 1, key: null, value, headers }]);

/** Other connections' unfinished input, as much as there is room for, until the broker has acted. */
async function crowdOut(outcome) {
  let isSettled = false;
  const settled = outcome.finally(() => {
    isSettled = true;
  });
  const others = view.arrivals.track(() => {});
  await eventually(() => {
    others.hold(MIN_ARRIVAL_BUDGET_BYTES);
    others.hold(0);
    return isSettled;
  }, 'an eviction');
  return settled;
}

async function rawBytes(host, ...parts) {
  const socket = await RawSocket.open(host);
  socket.write(...parts);
  return (await socket.closed()).toString() || CLOSED;
}

async function kafka(api, version, request, pick = (response) => response) {
  const client = await KafkaClient.connect(endpoints.kafka);
  const describe = ({ errorCode, errorMessage }) => `${errorCode} ${errorMessage}`;
  const outcome = await client
    .send(api, version, request)
    .then(pick)
    .then(describe, () => CLOSED);
  await client.close();
  return outcome;
}

function produce(records) {
  const topicData = [{ name: 'limited', partitionData: [{ index: 0, records }] }];
  const request = { transactionalId: null, acks: 1, timeoutMs: 10_000, topicData };
  return kafka(Produce, 9, request, ({ responses }) => responses[0].partitionResponses[0]);
}

async function amqp(...frames) {
  const client = await AmqpClient.connect(hostOf(endpoints.amqp));
  await client.open();
  client.socket.write(...frames);
  let next = await client.readMethod();
  while (!next.name.endsWith('Close')) next = await client.readMethod();
  client.socket.destroy();
  return `${next.fields.replyCode} ${next.fields.replyText}`;
}

async function native(act) {
  const client = await NativeClient.connect(t, endpoints.native);
  await client.produce('limited');
  act(client);
  const outcome = await client.next().then(outcomeOf, (error) => (/closed/.test(error.message) ? CLOSED : error));
  client.socket.destroy();
  return outcome;
}

async function http(method, path, body, more = {}) {
  const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json', ...more };
  const text = typeof body === 'object' ? JSON.stringify(body) : body;
  const response = await fetch(`${endpoints.http}/api/${path}`, { method, headers, body: text });
  return `${response.status} ${(await response.json()).reason}`;
}

async function oneConnectionTooMany() {
  const { hostname, port } = new URL(endpoints.window.replace(/^/, 'tcp://'));
  const sockets = Array.from({ length: flags.maxConnections + 1 }, () => connect(Number(port), hostname));
  await Promise.any(sockets.map((socket) => once(socket.on('error', () => {}).resume(), 'close')));
  for (const socket of sockets) socket.destroy();
  return CLOSED;
}

const declare = (table) => method(1, 'QueueDeclare', { queue: 'limited', arguments: table });
const publish = { routing_key: '', properties: {}, payload_encoding: 'string' };
const gzipBomb = () => Buffer.concat(Array(65).fill(gzipSync(Buffer.alloc(MIB))));

/** What goes past a limit, how the client is refused, and the words that name the limit. */
const LIMITS = {
  connections: [oneConnectionTooMany, CLOSED, '"maxConnections":20'],

  'Kafka: request size': [() => rawBytes(endpoints.kafka, int32(100 * MIB + 1)), CLOSED, 'outside 1 to 104857600'],
  'Kafka: array elements': [
    () => kafka(Metadata, 4, { topics: Array(500_001).fill({ name: '' }) }),
    CLOSED,
    'over 500000 elements',
  ],
  'Kafka: batch size': [() => produce(batchOf(Buffer.alloc(204_800))), '10', 'max.message.bytes is 204800'],
  'Kafka: decompressed size': [
    () => produce(withSection(batchOf(EMPTY), gzipBomb(), Codec.gzip)),
    '10',
    'limit of 67108864 bytes',
  ],
  'Kafka: headers': [
    () => produce(batchOf(EMPTY, Array(50_001).fill({ name: '', value: null }))),
    '10',
    'more than 50000 headers',
  ],
  'Kafka: subscription pattern': [
    () => {
      const member = { groupId: 'g', memberId: 'm', memberEpoch: 0, rebalanceTimeoutMs: 1000, topicPartitions: [] };
      return kafka(ConsumerGroupHeartbeat, 1, { ...member, subscribedTopicRegex: TOO_COMPLEX });
    },
    '128',
    '4096 instructions',
  ],
  'Kafka: transaction pattern': [
    () => kafka(ListTransactions, 2, { stateFilters: [], producerIdFilters: [], transactionalIdPattern: TOO_COMPLEX }),
    '128 undefined',
    '4096 instructions',
  ],
  'Kafka: unfinished input': [
    () => crowdOut(rawBytes(endpoints.kafka, int32(MIB), Buffer.alloc(MIB / 2))),
    CLOSED,
    'exceed 536870912 bytes',
  ],

  'AMQP: frame size': [() => amqp(frame(3, 1, Buffer.alloc(131_073))), '501', 'frame_too_large,131073'],
  'AMQP: body size': [() => amqp(method(1, 'BasicPublish'), contentHeader(1, MIB + 1)), '406', 'max size 1048576'],
  'AMQP: channels': [() => amqp(method(2, 'ChannelOpen'), method(3, 'ChannelOpen')), '530', 'channel_max (2)'],
  'AMQP: table nesting': [() => amqp(declare(nested(65))), '501', 'more than 64 deep'],
  'AMQP: table values': [() => amqp(declare({ list: Array(10_000).fill(null) })), '501', 'limit of 10000'],
  'AMQP: unfinished input': [
    () => crowdOut(amqp(method(1, 'BasicPublish'), contentHeader(1, MIB), frame(3, 1, Buffer.alloc(100_000)))),
    '506',
    'exceed 536870912 bytes',
  ],

  'native: frame size': [() => native((client) => client.socket.write(int32(6 * MIB))), CLOSED, 'outside 1 to 5253120'],
  'native: decompressed size': [
    () => {
      const metadata = { compression: Compression.zlib, uncompressedSize: 64 * MIB + 1 };
      return native((client) => client.send(1, deflateSync(EMPTY), metadata));
    },
    'NotAllowedError',
    'limit is 67108864',
  ],
  'native: messages of a batch': [
    () => native((client) => client.send(1, '', { numMessagesInBatch: 100_001 })),
    'NotAllowedError',
    '1 to 100000 messages',
  ],
  'native: properties': [
    () => native((client) => client.send(1, '', { properties: Array(50_000).fill({ name: '', value: EMPTY }) })),
    'NotAllowedError',
    'fewer than 50000 properties',
  ],
  'native: items of nested lists': [
    () => {
      const messageIds = Array(2).fill({ ledgerId: 0, entryId: 0, ackSet: Array(500_000).fill(0n) });
      return native((client) => client.socket.write(encodeCommand({ type: 'redeliver', consumerId: 1n, messageIds })));
    },
    CLOSED,
    'more than 1000000 items',
  ],
  'native: unfinished input': [
    () => crowdOut(native((client) => client.socket.write(int32(MIB), Buffer.alloc(MIB / 2)))),
    CLOSED,
    'exceed 536870912 bytes',
  ],

  'HTTP: header size': [() => http('GET', 'overview', undefined, { x: 'x'.repeat(16_384) }), '431', '16384 bytes'],
  'HTTP: pipelining': [
    async () => {
      const requests = 'GET /healthz HTTP/1.1\r\nhost: localhost\r\n\r\n'.repeat(17);
      return (await rawBytes(hostOf(endpoints.http), Buffer.from(requests))).split('HTTP/1.1 ')[17];
    },
    '429',
    'limit of 16',
  ],
  'HTTP: body size': [() => http('PUT', 'queues/%2F/q', ' '.repeat(MIB + 1)), '413', 'limit of 1048576 bytes'],
  'HTTP: message size': [
    () => http('POST', 'exchanges/%2F/amq.direct/publish', { ...publish, payload: 'x'.repeat(MIB + 1) }),
    '400',
    'larger than 1048576 bytes',
  ],
  'HTTP: JSON values': [() => http('POST', 'definitions', { a: Array(2_000_000).fill(0) }), '400', 'limit of 2000000'],
  'HTTP: JSON nesting': [() => http('POST', 'definitions', nested(129)), '400', 'limit of 128'],
  'HTTP: table values': [
    () => http('PUT', 'queues/%2F/q', { arguments: { list: Array(10_000).fill(0) } }),
    '400',
    'limit of 10000',
  ],
  'HTTP: filter': [() => http('GET', `queues?page=1&use_regex=true&name=${TOO_COMPLEX}`), '400', '4096 instructions'],
  'HTTP: policy': [
    () => http('PUT', 'policies/%2F/p', { pattern: 'x'.repeat(2049), definition: { 'max-length': 1 } }),
    '400',
    '2048 characters',
  ],
  'HTTP: permission': [
    () => http('PUT', 'permissions/%2F/guest', { configure: '(x{1000}){30}', write: '', read: '' }),
    '400',
    '20000 characters',
  ],
};

for (const [name, [exceed, refusal, words]] of Object.entries(LIMITS)) {
  t.test(name, async (t) => {
    lines.length = 0;
    const told = await exceed();
    t.ok(told.startsWith(refusal), `the client got ${told}`);
    // Some refusals have no room for words.
    if (told !== refusal) t.match(told, words);
    const line = await eventually(() => lines.find(({ fields }) => JSON.stringify(fields).includes(words)), words);
    t.match(line, { level: 'warn', fields: { client: /^127\.0\.0\.1:\d+$/ } });
  });
}

t.test('a body that comes whole with its method is held to the flag too', async (t) => {
  const small = await startStage({ amqpMaxMessageSize: 1024 });
  t.teardown(small.stop);
  const client = await AmqpClient.connect(hostOf(small.endpoints.amqp));
  await client.open();
  client.socket.write(...[1024, 1025].flatMap((bytes) => publishFrames(1, 'nowhere', 'x'.repeat(bytes))));
  t.match(await client.expect('ChannelClose'), { replyText: /size 1025 is larger than configured max size 1024/ });
  client.socket.destroy();
});

t.test('other clients go on', async (t) => {
  for (const bystander of bystanders) t.equal(await bystander.roundTrip('still served'), 'still served');
});
