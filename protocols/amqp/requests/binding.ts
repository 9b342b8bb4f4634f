import type { Channel } from '../channel/channel.ts';
import type { BindingDefinition } from '../topology/definitions.ts';
import { managedExchangeName } from '../topology/names.ts';
import type { Fields } from '../wire/methods.ts';
import type { Handlers } from './handler.ts';
import { authorOf } from './permissions.ts';

function definitionOf(channel: Channel, fields: Fields<'queue.unbind'>): BindingDefinition {
  const destination = channel.queueName(fields.queue);
  // With neither a queue nor a key, the last declared queue's name stands for both.
  const routingKey = fields.queue === '' && fields.routingKey === '' ? destination : fields.routingKey;
  const source = managedExchangeName(fields.exchange);
  return { source, destinationType: 'queue', destination, routingKey, arguments: fields.arguments };
}

function exchangeDefinitionOf(fields: Fields<'exchange.bind'>): BindingDefinition {
  return {
    source: managedExchangeName(fields.source),
    destinationType: 'exchange',
    destination: managedExchangeName(fields.destination),
    routingKey: fields.routingKey,
    arguments: fields.arguments,
  };
}

export const bindingHandlers: Handlers = {
  async 'exchange.bind'(channel, fields): Promise<void> {
    await channel.session.virtualHost.bind({ ...exchangeDefinitionOf(fields), author: authorOf(channel.session) });
    if (!fields.noWait) channel.send('exchange.bind-ok', {});
  },

  async 'exchange.unbind'(channel, fields): Promise<void> {
    await channel.session.virtualHost.unbind(exchangeDefinitionOf(fields));
    if (!fields.noWait) channel.send('exchange.unbind-ok', {});
  },

  async 'queue.bind'(channel, fields): Promise<void> {
    const { session } = channel;
    await session.virtualHost.bind({ ...definitionOf(channel, fields), author: authorOf(session) }, session);
    if (!fields.noWait) channel.send('queue.bind-ok', {});
  },

  async 'queue.unbind'(channel, fields): Promise<void> {
    await channel.session.virtualHost.unbind(definitionOf(channel, fields), channel.session);
    channel.send('queue.unbind-ok', {});
  },
};
