import type { Channel } from '../channel/channel.ts';
import type { Publish, RefusedPublish } from '../channel/command.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Method, MethodName } from '../wire/methods.ts';
import { acknowledgementHandlers } from './acknowledge.ts';
import { bindingHandlers } from './binding.ts';
import { channelHandlers } from './channel-settings.ts';
import { consumeHandlers } from './consume.ts';
import { answerDirectReply } from './direct-reply.ts';
import { exchangeHandlers } from './exchange.ts';
import { getHandlers } from './get.ts';
import type { Handler, Handlers } from './handler.ts';
import { checkPermissions } from './permissions.ts';
import { publish } from './publish.ts';
import { queueHandlers } from './queue.ts';
import { transactionHandlers } from './transaction.ts';

const HANDLERS: Handlers = {
  ...acknowledgementHandlers,
  ...bindingHandlers,
  ...channelHandlers,
  ...consumeHandlers,
  ...exchangeHandlers,
  ...getHandlers,
  ...queueHandlers,
  ...transactionHandlers,
};

export function handleCommand(channel: Channel, command: Method | Publish | RefusedPublish): void | Promise<void> {
  if (command.name === 'publish') return publish(channel, command);
  if (command.name === 'refused publish') throw command.error;
  if (answerDirectReply(channel, command)) return;
  checkPermissions(channel, command);
  const handler = HANDLERS[command.name] as Handler<MethodName> | undefined;
  if (handler) return handler(channel, command.fields);
  if (command.name.startsWith('connection.')) {
    throw new AmqpError('COMMAND_INVALID', `'${command.name}' belongs on channel 0`);
  }
  throw new AmqpError('NOT_IMPLEMENTED', command.name);
}
