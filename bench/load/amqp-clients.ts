import { connect } from 'amqplib';
import { type Flow, PREFETCH } from './amqp-flow.ts';
import { publishFrames, RawChannel } from './amqp-wire.ts';
import { range } from './bytes.ts';
import type { RawConnection } from './raw-connection.ts';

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

/** Opens one end of a flow. It calls `step` after each read, since any read may let the publisher send more. */
export type OpenEnd<End extends FlowEnd = FlowEnd> = (step: () => void) => Promise<End>;

export interface FlowEnd {
  connection: RawConnection;
  close(): Promise<void>;
}

export interface PublishingEnd extends FlowEnd {
  /** Sends whatever the flow allows now. */
  send(): void;
}

export async function connectEnds(
  flow: Flow,
  openPublisher: OpenEnd<PublishingEnd>,
  openConsumers: OpenEnd[],
): Promise<ClientPair> {
  let onFinished: (() => void) | undefined;
  const step = (): void => {
    if (onFinished === undefined) return;
    publisher.send();
    if (flow.finished) onFinished();
  };
  const publisher = await openPublisher(step);
  const ends = [publisher, ...(await Promise.all(openConsumers.map((open) => open(step))))];
  return {
    run: () =>
      new Promise((resolve, reject) => {
        onFinished = resolve;
        for (const { connection } of ends) connection.failed.catch(reject);
        step();
      }),
    close: async () => {
      await Promise.all(ends.map((end) => end.close()));
      for (const { connection } of ends) connection.destroy();
    },
  };
}

/** Sends from a ring of frames that is encoded once. The routing keys must be of one length. */
export function rawPublisher(url: string, routingKeys: string[], flow: Flow, exchange = ''): OpenEnd<PublishingEnd> {
  return async (step) => {
    const encode = (slot: number): Buffer => publishFrames(queueFor(routingKeys, slot), flow.body(slot), exchange);
    const ring = Buffer.concat(range(flow.slotCount).map(encode));
    const slotBytes = ring.length / flow.slotCount;
    const bodyPosition = slotBytes - 1 - flow.body(0).length;
    const channel = new RawChannel(url, { onConfirm: flow.confirm.bind(flow), afterRead: step });
    await channel.open();
    await channel.selectConfirms();
    const send = (): void => {
      for (let next = flow.claim(); next < flow.published; ) {
        const start = (next % flow.slotCount) * slotBytes;
        const end = Math.min(ring.length, start + (flow.published - next) * slotBytes);
        for (let slot = start; slot < end; slot += slotBytes) ring.writeUInt32BE(next++, slot + bodyPosition);
        channel.connection.write(ring.subarray(start, end));
      }
    };
    return { connection: channel.connection, close: () => channel.close(), send };
  };
}

export function rawConsumer(url: string, queues: string[], flow: Flow, copy = 0): OpenEnd {
  return async (step) => {
    const onDelivery = (bytes: Buffer, start: number, end: number): void => flow.deliver(bytes, start, end, copy);
    const channel = new RawChannel(url, { onDelivery, afterRead: step });
    await channel.open();
    await channel.consume(queues, PREFETCH);
    return channel;
  };
}

export const connectRawPair: ConnectPair = (url, queues, flow) =>
  connectEnds(flow, rawPublisher(url, queues, flow), [rawConsumer(url, queues, flow)]);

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
