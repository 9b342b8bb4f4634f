import { connect } from 'amqplib';
import { type Flow, PREFETCH } from './amqp-flow.ts';
import { publishFrames, RawChannel } from './amqp-wire.ts';
import { range } from './bytes.ts';

/** A publisher and a consumer, each on a connection of its own, that carry out a `Flow`. */
export interface ClientPair {
  /** Publishes until the flow, which must have been started, has finished. */
  run(): Promise<void>;
  close(): Promise<void>;
}

export type ConnectPair = (url: string, queues: string[], flow: Flow) => Promise<ClientPair>;

function queueFor(queues: string[], messageNumber: number): string {
  return queues[messageNumber % queues.length] as string;
}

/** Sends from a ring of frames that is encoded once. The queues' names must be of one length. */
export const connectRawPair: ConnectPair = async (url, queues, flow) => {
  const ring = Buffer.concat(range(flow.slotCount).map((n) => publishFrames(queueFor(queues, n), flow.body(n))));
  const slotBytes = ring.length / flow.slotCount;
  const bodyPosition = slotBytes - 1 - flow.body(0).length;
  let onFinished = (): void => {};
  const pump = (): void => {
    for (let next = flow.claim(); next < flow.published; ) {
      const start = (next % flow.slotCount) * slotBytes;
      const end = Math.min(ring.length, start + (flow.published - next) * slotBytes);
      for (let slot = start; slot < end; slot += slotBytes) ring.writeUInt32BE(next++, slot + bodyPosition);
      publisher.connection.write(ring.subarray(start, end));
    }
    if (flow.finished) onFinished();
  };
  const publisher = new RawChannel(url, { onConfirm: flow.confirm.bind(flow), afterRead: pump });
  const consumer = new RawChannel(url, { onDelivery: flow.deliver.bind(flow), afterRead: pump });
  const channels = [publisher, consumer];
  await Promise.all(channels.map((channel) => channel.open()));
  await Promise.all([publisher.selectConfirms(), consumer.consume(queues, PREFETCH)]);
  return {
    run: () =>
      new Promise((resolve, reject) => {
        onFinished = resolve;
        for (const { connection } of channels) connection.failed.catch(reject);
        pump();
      }),
    close: async () => {
      await Promise.all(channels.map((channel) => channel.close()));
      for (const { connection } of channels) connection.destroy();
    },
  };
};

/** amqplib as an application would use it: a callback for each confirm and an ack for each delivery. */
export const connectAmqplibPair: ConnectPair = async (url, queues, flow) => {
  let settle: { resolve(): void; reject(error: unknown): void } | undefined;
  const fail = (error: unknown): void => settle?.reject(error);
  const step = (update: () => void): void => {
    try {
      update();
      for (let next = flow.claim(); next < flow.published; next++) publish(next);
      if (flow.finished) settle?.resolve();
    } catch (error) {
      fail(error);
    }
  };
  const publish = (messageNumber: number): void => {
    const onConfirm = (error: unknown): void =>
      error ? fail(error) : step(() => flow.confirm(messageNumber + 1, false));
    publisher.sendToQueue(queueFor(queues, messageNumber), flow.body(messageNumber), { persistent: true }, onConfirm);
  };
  const publishing = (await connect(url, { noDelay: true })).on('error', fail);
  const consuming = (await connect(url, { noDelay: true })).on('error', fail);
  const publisher = (await publishing.createConfirmChannel()).on('error', fail);
  const consumer = (await consuming.createChannel()).on('error', fail);
  await consumer.prefetch(PREFETCH);
  for (const queue of queues) {
    await consumer.consume(queue, (message) =>
      step(() => {
        if (message === null) throw new Error('The broker cancelled a consumer');
        flow.deliver(message.content, 0, message.content.length);
        consumer.ack(message);
      }),
    );
  }
  return {
    run: () =>
      new Promise((resolve, reject) => {
        settle = { resolve, reject };
        step(() => {});
      }),
    close: async () => {
      // Closing only the connection could overtake the channel's last acks.
      await consumer.close();
      await Promise.all([publishing.close(), consuming.close()]);
    },
  };
};
