import { checkExchangeType } from '../exchanges/exchange-types.ts';
import { checkNotReserved, describe, managedExchangeName, RESERVED_PREFIX } from '../topology/names.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { AmqpError } from '../wire/errors.ts';
import type { Handlers } from './handler.ts';
import { authorOf } from './permissions.ts';

export async function deleteExchange(host: VirtualHost, name: string, ifUnused: boolean): Promise<void> {
  if (name.startsWith(RESERVED_PREFIX)) {
    throw new AmqpError('ACCESS_REFUSED', `deletion of system ${describe('exchange', name, host.name)} not allowed`);
  }
  await host.deleteExchange(name, ifUnused);
}

export const exchangeHandlers: Handlers = {
  async 'exchange.declare'(channel, fields): Promise<void> {
    const { virtualHost } = channel.session;
    const { type, durable, autoDelete, internal } = fields;
    if (fields.passive) {
      virtualHost.exchange(managedExchangeName(fields.exchange));
    } else {
      checkExchangeType(type);
      const name = managedExchangeName(fields.exchange);
      if (!virtualHost.findExchange(name)) checkNotReserved('exchange', name);
      const definition = { name, type, durable, autoDelete, internal, arguments: fields.arguments };
      await virtualHost.declareExchange({ ...definition, author: authorOf(channel.session) });
    }
    if (!fields.noWait) channel.send('exchange.declare-ok', {});
  },

  async 'exchange.delete'(channel, { exchange, ifUnused, noWait }): Promise<void> {
    await deleteExchange(channel.session.virtualHost, managedExchangeName(exchange), ifUnused);
    if (!noWait) channel.send('exchange.delete-ok', {});
  },
};
