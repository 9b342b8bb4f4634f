import type { Logger } from '../../../storage/logger.ts';
import type { Channel } from '../channel/channel.ts';
import type { Queue } from '../queues/queue.ts';
import { queueTypeOf } from '../topology/arguments.ts';
import { checkNotReserved, generateName, withoutLineBreaks } from '../topology/names.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { AmqpError, preconditionFailed } from '../wire/errors.ts';
import type { Fields } from '../wire/methods.ts';
import type { Handlers } from './handler.ts';
import { authorOf } from './permissions.ts';

type Declare = Fields<'queue.declare'>;

function nameToDeclare(fields: Declare): string {
  const name = withoutLineBreaks(fields.queue);
  checkNotReserved('queue', name);
  if (name !== '') return name;
  const type = queueTypeOf(fields.arguments);
  if (type === 'quorum' || type === 'stream') {
    throw preconditionFailed(`Cannot declare a server-named queue for type rabbit_${type}_queue`);
  }
  return generateName('amq.gen');
}

async function findOrDeclare({ session }: Channel, fields: Declare): Promise<{ queue: Queue; isNew: boolean }> {
  const { virtualHost } = session;
  if (fields.passive) return { queue: virtualHost.queue(withoutLineBreaks(fields.queue), session), isNew: false };
  const { durable, autoDelete } = fields;
  const declaration = { name: nameToDeclare(fields), durable, autoDelete, arguments: fields.arguments };
  return virtualHost.declareQueue(
    { ...declaration, author: authorOf(session) },
    fields.exclusive ? session : undefined,
  );
}

async function declare(channel: Channel, fields: Declare): Promise<void> {
  const { queue, isNew } = await findOrDeclare(channel, fields);
  channel.lastDeclaredQueue = queue.name;
  queue.touch();
  if (fields.noWait) return;
  let messageCount = 0;
  try {
    if (!isNew) messageCount = (await queue.openCaughtUp()).readyCount;
  } catch (error) {
    // Another client deleted the queue while it was being counted, so this declaration comes after that.
    if (queue.isDeleted) return declare(channel, fields);
    throw error;
  }
  channel.send('queue.declare-ok', { queue: queue.name, messageCount, consumerCount: queue.consumers.size });
}

/** Returns the number of ready messages that went with the queue. */
export async function deleteQueue(
  host: VirtualHost,
  queue: Queue,
  fields: Pick<Fields<'queue.delete'>, 'ifEmpty' | 'ifUnused'>,
  logger: Logger,
): Promise<number> {
  if (queue.type === 'quorum' && (fields.ifUnused || fields.ifEmpty)) {
    const flag = fields.ifUnused ? 'if-unused' : 'if-empty';
    const reason = `queue.delete operations with ${flag} flag set are not supported by quorum queues`;
    throw new AmqpError('NOT_IMPLEMENTED', `cannot delete ${queue.description}. ${reason}`);
  }
  try {
    await queue.openCaughtUp();
  } catch (error) {
    // Deleting is the remedy for a queue that cannot be opened, so it goes ahead unless it depends on the count.
    if (fields.ifEmpty && !queue.isDeleted) throw error;
    if (!queue.isDeleted) logger.warn({ err: error, queue: queue.name }, 'deleting a queue that cannot be opened');
  }
  let messageCount = 0;
  await host.deleteQueue(queue, () => {
    messageCount = queue.contents?.readyCount ?? 0;
    // A message on its way in counts too, or its publisher would be confirmed a message that `if-empty` was to protect.
    if (fields.ifEmpty && (messageCount > 0 || queue.isReceiving))
      throw preconditionFailed(`${queue.description} not empty`);
    if (fields.ifUnused && queue.consumers.size > 0) throw preconditionFailed(`${queue.description} in use`);
    return true;
  });
  return messageCount;
}

export const queueHandlers: Handlers = {
  'queue.declare': declare,

  async 'queue.purge'(channel, { queue: name, noWait }): Promise<void> {
    const contents = await channel.queue(name).openCaughtUp();
    const messageCount = await contents.purge();
    if (!noWait) channel.send('queue.purge-ok', { messageCount });
  },

  async 'queue.delete'(channel, fields): Promise<void> {
    const { virtualHost } = channel.session;
    const queue = virtualHost.findQueue(channel.queueName(fields.queue));
    // A queue is missing from the moment that its deletion starts, which may not be stored yet.
    if (!queue) await virtualHost.settled();
    queue?.checkAccess(channel.session);
    const messageCount = queue ? await deleteQueue(virtualHost, queue, fields, channel.session.logger) : 0;
    if (!fields.noWait) channel.send('queue.delete-ok', { messageCount });
  },
};
