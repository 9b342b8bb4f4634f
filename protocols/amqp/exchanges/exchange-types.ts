import { preconditionFailed } from '../wire/errors.ts';
import { consistentHash } from './consistent-hash.ts';
import { direct } from './direct.ts';
import { fanout } from './fanout.ts';
import { headers } from './headers.ts';
import type { ExchangeType } from './router.ts';
import { topic } from './topic.ts';

const EXCHANGE_TYPES = new Map(Object.entries({ direct, fanout, headers, topic, 'x-consistent-hash': consistentHash }));

export function exchangeType(name: string): ExchangeType {
  const type = EXCHANGE_TYPES.get(name);
  if (!type) throw preconditionFailed(`unknown exchange type '${name}'`);
  return type;
}
