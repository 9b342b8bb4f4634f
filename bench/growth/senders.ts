// One connection of each protocol, each of which writes to the same topic.
import { randomBytes } from 'node:crypto';
import { connect } from 'amqplib';
import { Client } from '../../src/client/index.ts';
import type { HeadraceLife } from '../capacity/subject.ts';
import { randomBatch } from '../load/kafka-wire.ts';
import { KafkaCaller } from './kafka-caller.ts';

const MESSAGE_BYTES = 100;
/** What RabbitMQ proposes. Both sides then beat every 30 s, as the native client and the broker do by default. */
const HEARTBEAT_SECONDS = 60;

export interface Sender {
  /** Resolves to the body of a new message, once that is acknowledged. */
  send(): Promise<Buffer>;
  close(): Promise<void>;
}

/** For AMQP, `name` is a queue that has joined the topic. */
export type OpenSender = (endpoints: HeadraceLife['endpoints'], name: string) => Promise<Sender>;

export const openKafkaSender: OpenSender = async ({ kafka }, name) => {
  const caller = KafkaCaller.idle(kafka);
  return {
    async send() {
      const batch = randomBatch(MESSAGE_BYTES, 1);
      await caller.produce([name], [batch]);
      // The value is followed by a count of no headers.
      return batch.subarray(-MESSAGE_BYTES - 1, -1);
    },
    close: async () => caller.close(),
  };
};

export const openAmqpSender: OpenSender = async ({ amqp }, name) => {
  const connection = await connect(`${amqp}?heartbeat=${HEARTBEAT_SECONDS}`, { noDelay: true });
  // A connection that was lost fails its next send.
  connection.on('error', () => {});
  const channel = await connection.createConfirmChannel();
  return {
    async send() {
      const body = randomBytes(MESSAGE_BYTES);
      channel.sendToQueue(name, body, { persistent: true });
      await channel.waitForConfirms();
      return body;
    },
    close: () => connection.close(),
  };
};

export const openNativeSender: OpenSender = async ({ native }, name) => {
  const client = new Client(native);
  const producer = await client.createProducer({ topic: name });
  return {
    async send() {
      const body = randomBytes(MESSAGE_BYTES);
      await producer.send(body);
      return body;
    },
    close: () => client.close(),
  };
};
