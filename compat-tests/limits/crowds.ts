import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { gzipSync } from 'node:zlib';
import amqplib from 'amqplib';
import { MIN_ARRIVAL_BUDGET_BYTES } from '../../broker/arrival-budget.ts';
import { Metadata } from '../../protocols/kafka/requests/metadata.ts';
import { Produce } from '../../protocols/kafka/requests/produce.ts';
import { RawClient as KafkaClient } from '../../protocols/kafka/test-support/raw-client.ts';
import { PROTOCOL_VERSION } from '../../protocols/native/wire/commands.ts';
import { encodeCommand, encodeContent } from '../../protocols/native/wire/frames.ts';
import { Client } from '../../src/client/index.ts';
import { BATCH_HEADER_BYTES, Codec } from '../../storage/records/batch.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import { MAX_HEADERS_PER_RECORD } from '../../storage/records/record.ts';
import { withSection } from '../../storage/records/test-support/batches.ts';
import { RawClient as AmqpClient, method } from '../amqp/test-support/raw-client.ts';
import type { HeadraceProcess } from '../support/headrace-process.ts';
import { MIB, type Scenario } from './scenario.ts';

/** One request at a limit on counts, and the garbage of those before it. */
const ALLOWANCE_BYTES = 256 * MIB;
/** A broker that takes no input for this long has stopped reading. */
const STALL_MS = 3000;
const EMPTY = Buffer.alloc(0);
const CONNECT = encodeCommand({ type: 'connect', clientVersion: 'crowd', protocolVersion: PROTOCOL_VERSION });

async function open(url: string): Promise<Socket> {
  const { hostname, port } = new URL(url);
  const socket = connect({ host: hostname, port: Number(port) }).on('error', () => {});
  await once(socket, 'connect');
  return socket;
}

/** Writes without reading, until it has written enough or the broker takes no more. */
async function flood(socket: Socket, request: Buffer, totalBytes: number): Promise<string> {
  const piece = Buffer.alloc(request.length * Math.ceil(MIB / 16 / request.length), request);
  socket.pause().setTimeout(STALL_MS, () => socket.destroy());
  let writtenBytes = 0;
  while (writtenBytes < totalBytes && !socket.destroyed) {
    await new Promise((resolve) => socket.write(piece, resolve));
    writtenBytes += piece.length;
  }
  if (!socket.closed) await new Promise((resolve) => socket.once('close', resolve));
  return `${(writtenBytes / MIB).toFixed(1)} MiB sent`;
}

async function floodNative({ endpoints }: HeadraceProcess, first: Buffer, request: Buffer, bytes: number) {
  const socket = await open(endpoints.native);
  for (const frame of [CONNECT, first]) await once(socket, 'data', void socket.write(frame));
  return flood(socket, request, bytes);
}

const PRODUCER = encodeCommand({ type: 'producer', topic: 'crowd', producerId: 1n, requestId: 1n });

/** Stores a batch that is small on the wire, and reads its first message through the two other protocols. */
async function produceAndConvert({ endpoints }: HeadraceProcess, records: number, headers: number): Promise<string> {
  const record = {
    timestampMs: 1,
    key: null,
    value: Buffer.of(1),
    headers: Array.from({ length: headers }, (_, index) => ({ name: index.toString(36), value: EMPTY })),
  };
  const plain = buildBatch(Array(records).fill(record));
  const batch = withSection(plain, gzipSync(plain.subarray(BATCH_HEADER_BYTES)), Codec.gzip);
  const kafka = await KafkaClient.connect(endpoints.kafka);
  await kafka.send(Metadata, 4, { topics: [{ name: 'crowd' }], allowAutoTopicCreation: true });
  const topicData = [{ name: 'crowd', partitionData: [{ index: 0, records: batch }] }];
  const { responses } = await kafka.send(Produce, 9, { transactionalId: null, acks: 1, timeoutMs: 30_000, topicData });
  await kafka.close();
  const { errorCode, errorMessage } = responses[0].partitionResponses[0];
  if (errorCode !== 0) return `refused: ${errorMessage}`;

  const native = new Client(endpoints.native);
  await (await native.subscribe({ topic: 'crowd', subscription: 's', start: 'earliest', queueSize: 1 })).receive();
  await native.close();
  const connection = await amqplib.connect(endpoints.amqp);
  const channel = await connection.createChannel();
  await channel.assertQueue('crowd', { arguments: { 'x-topic': 'crowd', 'x-topic-start': 'earliest' } });
  await channel.get('crowd');
  await connection.close();
  return `${batch.length} bytes stored and read`;
}

async function postJson({ endpoints }: HeadraceProcess, body: string): Promise<string> {
  const headers = { authorization: `Basic ${btoa('guest:guest')}`, 'content-type': 'application/json' };
  const response = await fetch(`${endpoints.http}/api/definitions`, { method: 'POST', headers, body });
  return `${response.status} ${(await response.text()).slice(0, 100).trim()}`;
}

const PLAYS: Record<string, Scenario['play']> = {
  'records-of-a-batch': (broker) => produceAndConvert(broker, 300_000, 0),
  'headers-of-a-batch': (broker) => produceAndConvert(broker, 40_000, 100),
  'headers-of-a-record': (broker) => produceAndConvert(broker, 1, MAX_HEADERS_PER_RECORD),

  async 'amqp-arguments'({ endpoints }) {
    const client = await AmqpClient.connect(new URL(endpoints.amqp).host);
    await client.open();
    const crowded = { list: Array(9000).fill(null) };
    const queues = Array.from({ length: 2000 }, () => [
      method(1, 'QueueDeclare', { queue: 'crowd', durable: true, nowait: true, arguments: {} }),
      method(1, 'QueueUnbind', { queue: 'crowd', exchange: 'amq.direct', arguments: crowded }),
      method(1, 'QueueDelete', { queue: 'crowd', nowait: true }),
    ]);
    client.socket.write(...queues.flat());
    for (const _ of queues) await client.expect('QueueUnbindOk');
    client.socket.destroy();
    return `${queues.length} tables sent at once`;
  },

  'native-pings': (broker) => floodNative(broker, PRODUCER, encodeCommand({ type: 'ping' }), 32 * MIB),
  'native-schemas'(broker) {
    const schema = { name: 's', kind: 1, data: Buffer.alloc(250_000) };
    const producer = encodeCommand({ type: 'producer', topic: 'crowd', producerId: 1n, requestId: 1n, schema });
    return floodNative(broker, producer, encodeCommand({ type: 'getSchema', topic: 'crowd', requestId: 2n }), MIB);
  },
  'native-properties'(broker) {
    const properties = Array(800_000).fill({ name: '', value: EMPTY });
    const content = encodeContent({ producerName: 'p', sequenceId: 1n, publishTime: 1, properties }, EMPTY);
    const send = encodeCommand({ type: 'send', producerId: 1n, sequenceId: 1n }, content.length);
    return floodNative(broker, PRODUCER, Buffer.concat([send, content]), 32 * MIB);
  },
  'native-acknowledgements'(broker) {
    const messageIds = Array(5).fill({ ledgerId: 0, entryId: 0, ackSet: Array(500_000).fill(1n) });
    return floodNative(
      broker,
      PRODUCER,
      encodeCommand({ type: 'ack', consumerId: 1n, ackType: 0, messageIds }),
      32 * MIB,
    );
  },

  'json-objects': (broker) => postJson(broker, `{"unknown":[${'{},'.repeat(10_000_000)}{}]}`),
  'json-nesting': (broker) => postJson(broker, `{"unknown":${'['.repeat(15_000_000)}${']'.repeat(15_000_000)}}`),

  async 'unfinished-requests'({ endpoints }) {
    const start = Buffer.alloc(64 * MIB);
    start.writeUInt32BE(start.length + 1);
    const sockets: Socket[] = [];
    while (sockets.length < 24) {
      const socket = await open(`kafka://${endpoints.kafka}`);
      sockets.push(socket.resume());
      await new Promise((resolve) => socket.write(start, resolve));
    }
    const closed = sockets.filter((socket) => socket.destroyed).length;
    for (const socket of sockets) socket.destroy();
    return `${closed} of ${sockets.length} connections closed`;
  },
};

/** Input that is small on the wire and, but for the limits, far larger in memory. */
export const CROWDS: Scenario[] = Object.entries(PLAYS).map(([name, play]) => ({
  name: `crowd-${name}`,
  allowanceBytes: ALLOWANCE_BYTES + (name === 'unfinished-requests' ? MIN_ARRIVAL_BUDGET_BYTES : 0),
  play,
}));
