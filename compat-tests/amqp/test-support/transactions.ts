import type { Channel, ChannelModel } from 'amqplib';

const TX_CLASS = 90 << 16;
const METHOD_IDS = { select: 10, commit: 20, rollback: 30 };

interface Caller {
  rpc(method: number, fields: object, expected: number): Promise<unknown>;
}

/** amqplib can encode the `tx` methods, but has no calls for them. */
export async function tx(channel: Channel, name: keyof typeof METHOD_IDS): Promise<void> {
  const method = TX_CLASS + METHOD_IDS[name];
  await (channel as unknown as Caller).rpc(method, {}, method + 1);
}

export async function openTransactional(connection: ChannelModel): Promise<Channel> {
  const channel = (await connection.createChannel()).on('error', () => {});
  await tx(channel, 'select');
  return channel;
}
