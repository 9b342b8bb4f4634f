import { direct } from '../exchanges/direct.ts';
import { topic as topicType } from '../exchanges/topic.ts';
import type { DeadLetterSettings } from '../queues/queue-settings.ts';
import type { Binding } from '../topology/binding.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';

/** A message's routing keys. Undefined stands for any. */
export type Keys = readonly string[] | undefined;

interface Stop {
  readonly kind: Binding['destinationType'];
  readonly name: string;
  readonly keys: Keys;
  readonly hasDied: boolean;
}

/** Past this many, keys are no longer told apart, or each could walk the whole host again. */
const MAX_KEYED_STOPS = 10_000;
const NO_PROPERTIES = Buffer.alloc(2);

/** Undefined if that takes more than the key to tell. */
function matchesOf(exchange: Exchange, keys: Keys): Binding[] | undefined {
  const [routingKey, ...others] = keys ?? [];
  const goesByKey = exchange.type === direct || exchange.type === topicType;
  if (!goesByKey || routingKey === undefined || others.length > 0) return undefined;
  return [...exchange.match({ routingKey, properties: NO_PROPERTIES })];
}

/**
 * Everywhere that messages can get to in a virtual host as it is now, through bindings, alternate exchanges, delays and
 * dead-lettering. Where that depends on more than is known of them, it takes every way. It ends where they enter a topic.
 */
export class Flow {
  readonly topics = new Set<string>();
  readonly #host: VirtualHost;
  /** With names that nothing has yet, since whatever is declared under them would be reached. */
  readonly #reached = { queue: new Set<string>(), exchange: new Set<string>() };
  readonly #visited = new Set<string>();
  /** Keys pass from stop to stop unchanged, so a number can stand for them. */
  readonly #keyIds = new Map<Keys | string, number>();
  #reachesEveryQueue = false;

  constructor(host: VirtualHost) {
    this.#host = host;
  }

  reaches(kind: Stop['kind'], name: string): boolean {
    return (kind === 'queue' && this.#reachesEveryQueue) || this.#reached[kind].has(name);
  }

  from(kind: Stop['kind'], name: string, keys?: Keys): this {
    return this.#walk({ kind, name, keys, hasDied: false });
  }

  ofDeadLetters({ exchange, routingKey }: Omit<DeadLetterSettings, 'isInsistent'>): this {
    const keys = routingKey === undefined ? undefined : [routingKey];
    return this.#walk({ kind: 'exchange', name: exchange, keys, hasDied: true });
  }

  /** From a list, so that a long chain cannot exhaust the stack. */
  #walk(first: Stop): this {
    const stops = [first];
    for (const listed of stops) {
      const stop = this.#visited.size < MAX_KEYED_STOPS ? listed : { ...listed, keys: undefined };
      const id = this.#idOf(stop);
      if (this.#visited.has(id)) continue;
      this.#visited.add(id);
      this.#reached[stop.kind].add(stop.name);
      for (const next of stop.kind === 'queue' ? this.#pastQueue(stop) : this.#pastExchange(stop)) stops.push(next);
    }
    return this;
  }

  #idOf({ kind, name, keys, hasDied }: Stop): string {
    const identity = keys?.length === 1 ? keys[0] : keys;
    const keyId = this.#keyIds.get(identity) ?? this.#keyIds.size;
    this.#keyIds.set(identity, keyId);
    return `${kind} ${hasDied} ${keyId} ${name}`;
  }

  #pastQueue({ name, keys, hasDied }: Stop): Stop[] {
    const queue = this.#host.findQueue(name);
    const topic = queue?.join?.settings?.topic;
    // Only a stream puts dead letters into its topic.
    if (topic !== undefined && (!hasDied || queue?.type === 'stream')) {
      this.topics.add(topic);
      return [];
    }
    const target = queue?.settings.deadLetter;
    if (!target) return [];
    const nextKeys = target.routingKey === undefined ? keys : [target.routingKey];
    return [{ kind: 'exchange', name: target.exchange, keys: nextKeys, hasDied: true }];
  }

  #pastExchange(stop: Stop): Stop[] {
    if (stop.name === '') {
      this.#reachesEveryQueue ||= stop.keys === undefined;
      const names = stop.keys ?? this.#host.queues().map(({ name }) => name);
      return names.map((name) => ({ ...stop, kind: 'queue', name }));
    }
    const exchange = this.#host.findExchange(stop.name);
    if (!exchange) return [];
    const matches = matchesOf(exchange, stop.keys);
    const bindings = matches ?? [...exchange.bindings.values()];
    const next = bindings.map(({ destinationType: kind, destination: name }) => ({ ...stop, kind, name }));
    return exchange.alternate && !matches?.length ? [...next, { ...stop, name: exchange.alternate }] : next;
  }
}
