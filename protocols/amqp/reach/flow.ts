import { direct } from '../exchanges/direct.ts';
import type { Routable } from '../exchanges/router.ts';
import { topic as topicType } from '../exchanges/topic.ts';
import type { ForwarderSettings } from '../forwarders/forwarder-store.ts';
import type { Queue } from '../queues/queue.ts';
import type { DeadLetterSettings } from '../queues/queue-settings.ts';
import type { Binding } from '../topology/binding.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { type Hop, hopOver, Layout } from './layout.ts';

/** A message's routing keys. Undefined stands for any. */
export type Keys = readonly string[] | undefined;

interface Stop {
  readonly kind: Binding['destinationType'];
  readonly name: string;
  readonly keys: Keys;
  readonly hasDied: boolean;
  /** The first suspect hop on the way here. */
  readonly via?: Hop | undefined;
}

/** Past this many, keys are no longer told apart, or each could walk the whole host again. */
const MAX_KEYED_STOPS = 10_000;
const NO_PROPERTIES = Buffer.alloc(2);

const keysFixedBy = (routingKey: string | undefined): Keys => (routingKey === undefined ? undefined : [routingKey]);

/** A message that the exchange routes as it does any with these keys. Undefined if that takes more than the key to tell. */
function standInFor(exchange: Exchange, keys: Keys): Routable | undefined {
  const [routingKey, ...others] = keys ?? [];
  const goesByKey = exchange.type === direct || exchange.type === topicType;
  if (!goesByKey || routingKey === undefined || others.length > 0) return undefined;
  return { routingKey, properties: NO_PROPERTIES };
}

/**
 * Everywhere that messages can get to in a virtual host, through bindings, alternate exchanges, delays and
 * dead-lettering. Where that depends on more than is known of them, it takes every way. It ends where they enter a topic.
 */
export class Flow {
  readonly topics = new Set<string>();
  /** The topics that are reached over a suspect hop, each with one such. */
  readonly suspectHops = new Map<string, Hop>();
  readonly #layout: Layout;
  readonly #isSuspect: ((hop: Hop) => boolean) | undefined;
  /** With names that nothing has yet, since whatever is declared under them would be reached. */
  readonly #reached = { queue: new Set<string>(), exchange: new Set<string>() };
  readonly #visited = new Set<string>();
  /** Keys pass from stop to stop unchanged, so a number can stand for them. */
  readonly #keyIds = new Map<Keys | string, number>();
  #reachesEveryQueue = false;

  constructor(host: VirtualHost, layout = new Layout(host), isSuspect?: (hop: Hop) => boolean) {
    this.#layout = layout;
    this.#isSuspect = isSuspect;
  }

  reaches(kind: Stop['kind'], name: string): boolean {
    return (kind === 'queue' && this.#reachesEveryQueue) || this.#reached[kind].has(name);
  }

  from(kind: Stop['kind'], name: string, keys?: Keys): this {
    return this.#walk({ kind, name, keys, hasDied: false });
  }

  ofForwarder({ exchange, routingKey }: ForwarderSettings): this {
    return this.from('exchange', exchange, keysFixedBy(routingKey));
  }

  ofDeadLetters({ exchange, routingKey }: Omit<DeadLetterSettings, 'isInsistent'>): this {
    return this.#walk({ kind: 'exchange', name: exchange, keys: keysFixedBy(routingKey), hasDied: true });
  }

  /** For the records of a topic that the queue is joined to, so the join is their first hop. */
  ofDeadLettersFrom(queue: Queue): this {
    const via = this.#suspect(() => this.#layout.hopBy(queue, 'queue', 'topic'));
    for (const stop of this.#pastDeath(queue, { keys: undefined, via })) this.#walk(stop);
    return this;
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

  #idOf({ kind, name, keys, hasDied, via }: Stop): string {
    const identity = keys?.length === 1 ? keys[0] : keys;
    const keyId = this.#keyIds.get(identity) ?? this.#keyIds.size;
    this.#keyIds.set(identity, keyId);
    return `${kind} ${hasDied} ${via !== undefined} ${keyId} ${name}`;
  }

  #pastQueue(stop: Stop): Stop[] {
    const queue = this.#layout.findQueue(stop.name);
    if (!queue) return [];
    const topic = this.#layout.topicOf(queue);
    // Only a stream puts dead letters into its topic.
    if (topic === undefined || (stop.hasDied && queue.type !== 'stream')) return this.#pastDeath(queue, stop);
    this.topics.add(topic);
    const via = stop.via ?? this.#suspect(() => this.#layout.hopBy(queue, 'queue', 'topic'));
    if (via && !this.suspectHops.has(topic)) this.suspectHops.set(topic, via);
    return [];
  }

  #pastDeath(queue: Queue, stop: Pick<Stop, 'keys' | 'via'>): Stop[] {
    const target = this.#layout.deadLetterOf(queue);
    if (!target) return [];
    const keys = keysFixedBy(target.routingKey) ?? stop.keys;
    const via =
      stop.via ??
      this.#suspect(() => this.#layout.hopBy(queue, 'queue', 'dead-letter-exchange')) ??
      this.#suspect(() => this.#layout.hopBy(queue, 'queue', 'dead-letter-routing-key'));
    return [{ kind: 'exchange', name: target.exchange, keys, hasDied: true, via }];
  }

  #pastExchange(stop: Stop): Stop[] {
    const layout = this.#layout;
    if (stop.name === '') {
      this.#reachesEveryQueue ||= stop.keys === undefined;
      return (stop.keys ?? layout.queueNames()).map((name) => ({ ...stop, kind: 'queue', name }));
    }
    const exchange = layout.findExchange(stop.name);
    if (!exchange) return [];
    const message = standInFor(exchange, stop.keys);
    const next = layout.bindingsOf(exchange, message).map((binding) => ({
      ...stop,
      kind: binding.destinationType,
      name: binding.destination,
      via: stop.via ?? this.#suspect(() => hopOver(binding)),
    }));
    const alternate = layout.alternateOf(exchange);
    // Nothing checks the removal of a binding, so a search for suspects cannot count on one to keep messages from the alternate.
    if (!alternate || (message && next.length > 0 && !this.#isSuspect)) return next;
    const via = stop.via ?? this.#suspect(() => layout.hopBy(exchange, 'exchange', 'alternate-exchange'));
    return [...next, { ...stop, name: alternate, via }];
  }

  #suspect(find: () => Hop | undefined): Hop | undefined {
    const hop = this.#isSuspect && find();
    return hop && this.#isSuspect?.(hop) ? hop : undefined;
  }
}
