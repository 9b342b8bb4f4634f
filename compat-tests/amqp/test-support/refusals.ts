import type { ChannelModel, ConfirmChannel } from 'amqplib';
import { openChannel } from './fixture.ts';

/** Class and method ids, as a close names the method that caused it. */
const METHOD_NAMES = new Map([
  ['0.0', 'none'],
  ['10.40', 'connection.open'],
  ['20.10', 'channel.open'],
  ['20.20', 'channel.flow'],
  ['40.10', 'exchange.declare'],
  ['40.20', 'exchange.delete'],
  ['40.30', 'exchange.bind'],
  ['50.10', 'queue.declare'],
  ['50.20', 'queue.bind'],
  ['50.30', 'queue.purge'],
  ['50.40', 'queue.delete'],
  ['50.50', 'queue.unbind'],
  ['60.10', 'basic.qos'],
  ['60.20', 'basic.consume'],
  ['60.40', 'basic.publish'],
  ['60.70', 'basic.get'],
  ['60.80', 'basic.ack'],
  ['60.90', 'basic.reject'],
  ['60.110', 'basic.recover'],
  ['60.120', 'basic.nack'],
]);

/** A close as one line that is easy to compare: `404 basic.get: NOT_FOUND - no queue 'q' in vhost '/'`. */
export function describeClose({ replyCode, classId, methodId, replyText }: Record<string, unknown>): string {
  const ids = `${classId}.${methodId}`;
  return `${replyCode} ${METHOD_NAMES.get(ids) ?? ids}: ${replyText}`;
}

/** Runs `action` on a new channel and describes the close that it earns, or returns `accepted`. */
export async function refusal(connection: ChannelModel, action: (channel: ConfirmChannel) => unknown): Promise<string> {
  const channel = await openChannel(connection);
  let closed: string | undefined;
  channel.on('error', ({ code, classId, methodId, message }: Error & Record<string, unknown>) => {
    const replyText = /with message "(.*)"$/s.exec(message)?.[1];
    closed = describeClose({ replyCode: code, classId, methodId, replyText });
  });
  try {
    await action(channel);
    // Publishes and acks have no reply, so a round trip shows whether they were refused.
    await channel.checkExchange('amq.direct');
  } catch (error) {
    if (closed) return closed;
    throw error;
  }
  await channel.close();
  return 'accepted';
}
