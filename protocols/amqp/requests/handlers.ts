import type { Channel } from '../channel/channel.ts';
import type { Command } from '../channel/command.ts';
import { AmqpError } from '../wire/errors.ts';
import type { MethodName } from '../wire/methods.ts';
import { acknowledgementHandlers } from './acknowledge.ts';
import { bindingHandlers } from './binding.ts';
import { channelHandlers } from './channel-settings.ts';
import { consumeHandlers } from './consume.ts';
import { exchangeHandlers } from './exchange.ts';
import { getHandlers } from './get.ts';
import type { Handler, Handlers } from './handler.ts';
import { publish } from './publish.ts';
import { queueHandlers } from './queue.ts';

const HANDLERS: Handlers = {
  ...acknowledgementHandlers,
  ...bindingHandlers,
  ...channelHandlers,
  ...consumeHandlers,
  ...exchangeHandlers,
  ...getHandlers,
  ...queueHandlers,
};

export function handleCommand(channel: Channel, command: Command): void | Promise<void> {
  if (command.name === 'publish') return publish(channel, command);
  if (command.name === 'refused publish') throw command.error;
  const handler = HANDLERS[command.name] as Handler<MethodName> | undefined;
  if (handler) return handler(channel, command.fields);
  if (command.name.startsWith('connection.')) {
    throw new AmqpError('COMMAND_INVALID', `'${command.name}' belongs on channel 0`);
  }
  throw new AmqpError('NOT_IMPLEMENTED', command.name);
}
