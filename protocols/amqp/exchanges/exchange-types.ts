import { preconditionFailed } from '../wire/errors.ts';
import { type FieldTable, textOf } from '../wire/field-value.ts';
import { consistentHash } from './consistent-hash.ts';
import { direct } from './direct.ts';
import { fanout } from './fanout.ts';
import { headers } from './headers.ts';
import type { ExchangeType } from './router.ts';
import { topic } from './topic.ts';

/** An exchange of this type holds messages back, and then routes as its `x-delayed-type` says. */
export const DELAYED_TYPE = 'x-delayed-message';

const ROUTING_TYPES = new Map(Object.entries({ direct, fanout, headers, topic, 'x-consistent-hash': consistentHash }));

export const EXCHANGE_TYPE_NAMES: readonly string[] = [...ROUTING_TYPES.keys(), DELAYED_TYPE];

function routingType(name: string): ExchangeType {
  const type = ROUTING_TYPES.get(name);
  if (!type) throw preconditionFailed(`unknown exchange type '${name}'`);
  return type;
}

export function checkExchangeType(name: string): void {
  if (name !== DELAYED_TYPE) routingType(name);
}

/** How an exchange with this type and these arguments routes. */
export function exchangeType(name: string, table: FieldTable): ExchangeType {
  if (name !== DELAYED_TYPE) return routingType(name);
  const inner = textOf(table.get('x-delayed-type'));
  if (inner === undefined) {
    throw preconditionFailed("Invalid argument, 'x-delayed-type' must be an existing exchange type");
  }
  if (inner === DELAYED_TYPE) {
    throw preconditionFailed(`Invalid argument, '${DELAYED_TYPE}' can't be used for 'x-delayed-type'`);
  }
  return routingType(inner);
}
