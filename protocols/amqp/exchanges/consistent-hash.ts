import { preconditionFailed } from '../wire/errors.ts';
import { comparable, display, type FieldTable, TYPE_NAMES } from '../wire/field-value.ts';
import { decodeProperties, readHeaders } from '../wire/properties.ts';
import type { ExchangeType, Pattern, Routable, Router } from './router.ts';

const HASHED_PROPERTIES = new Map<string, 'correlationId' | 'messageId' | 'timestamp'>([
  ['correlation_id', 'correlationId'],
  ['message_id', 'messageId'],
  ['timestamp', 'timestamp'],
]);

/** Messages that lack the header or property all have the empty key, and so go to one destination. */
type KeyReader = (message: Routable) => string;

interface Candidate<Binding> {
  readonly seed: number;
  /** In the order in which they were made. Only the first counts, as in RabbitMQ. */
  readonly bindings: Binding[];
  weight: number;
}

function textArgument(table: FieldTable, name: string): string | undefined {
  const field = table.get(name);
  if (field && field.type !== 'S')
    throw preconditionFailed(`invalid type '${TYPE_NAMES[field.type]}' for arg '${name}'`);
  return field && display(field);
}

function keyReader(table: FieldTable): KeyReader {
  const header = textArgument(table, 'hash-header');
  const property = textArgument(table, 'hash-property');
  if (header !== undefined) {
    if (property !== undefined) throw preconditionFailed('hash-header and hash-property are mutually exclusive');
    return ({ properties }) => {
      const field = readHeaders(properties).get(header);
      return field ? comparable(field) : '';
    };
  }
  if (property === undefined) return ({ routingKey }) => routingKey;
  const name = HASHED_PROPERTIES.get(property);
  if (!name) throw preconditionFailed(`Unsupported property: ${property}`);
  return ({ properties }) => String(decodeProperties(properties)[name] ?? '');
}

/** The finishing step of MurmurHash3, in which every bit of the input moves every bit of the result. */
function scramble(value: number): number {
  const once = Math.imul(value ^ (value >>> 16), 0x85ebca6b);
  const twice = Math.imul(once ^ (once >>> 13), 0xc2b2ae35);
  return (twice ^ (twice >>> 16)) >>> 0;
}

/** FNV-1a, scrambled. A change to the hashing would move keys between queues at an upgrade. */
function hashOf(text: string): number {
  let hash = 0x811c9dc5;
  for (let index = 0; index < text.length; index++) hash = Math.imul(hash ^ text.charCodeAt(index), 0x01000193);
  return scramble(hash);
}

function destinationOf({ destinationType, destination }: Pattern): string {
  return `${destinationType}:${destination}`;
}

/**
 * Rendezvous hashing: each destination draws a score from the key and its own name, and the best wins. That needs no
 * stored ring, and a destination that comes or goes moves only the keys that it wins or had won.
 */
class ConsistentHashRouter<Binding extends Pattern> implements Router<Binding> {
  readonly #keyOf: KeyReader;
  readonly #candidates = new Map<string, Candidate<Binding>>();

  constructor(table: FieldTable) {
    this.#keyOf = keyReader(table);
  }

  add(binding: Binding): void {
    const name = destinationOf(binding);
    const candidate = this.#candidates.get(name);
    if (candidate) candidate.bindings.push(binding);
    else this.#candidates.set(name, { seed: hashOf(name), bindings: [binding], weight: Number(binding.routingKey) });
  }

  remove(binding: Binding): void {
    const candidate = this.#candidates.get(destinationOf(binding));
    candidate?.bindings.splice(candidate.bindings.indexOf(binding), 1);
    const first = candidate?.bindings[0];
    if (first) candidate.weight = Number(first.routingKey);
    else this.#candidates.delete(destinationOf(binding));
  }

  match(message: Routable): Iterable<Binding> {
    const key = hashOf(this.#keyOf(message));
    let winner: Binding | undefined;
    let best = Number.NEGATIVE_INFINITY;
    for (const { seed, weight, bindings } of this.#candidates.values()) {
      // The logarithm makes each destination's chance of winning proportional to its weight.
      const score = Math.log((scramble(key ^ seed) + 0.5) / 2 ** 32) / weight;
      if (score <= best) continue;
      best = score;
      winner = bindings[0];
    }
    return winner ? [winner] : [];
  }
}

function checkPattern({ routingKey }: Pattern): void {
  if (!/^[+-]?\d+$/.test(routingKey)) {
    throw preconditionFailed(`The binding key must be an integer: <<${routingKey && JSON.stringify(routingKey)}>>`);
  }
  if (Number(routingKey) < 1) throw preconditionFailed('The binding key must be greater than 0');
}

export const consistentHash: ExchangeType = {
  ignoresCopyKeys: true,
  createRouter: (table) => new ConsistentHashRouter(table),
  checkPattern,
};
