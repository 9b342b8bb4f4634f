import type { Principal } from '../../../broker/access.ts';
import type { Routable } from '../exchanges/router.ts';
import type { Forwarders } from '../forwarders/forwarders.ts';
import type { Destination } from '../queues/destination.ts';
import { Queue } from '../queues/queue.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { Flow } from './flow.ts';

export type TopicOperation = 'read' | 'write' | 'create';

/** For a request that names the topic: to join it, or to forward it. */
export function mayUseTopic(host: VirtualHost, user: Principal, operation: TopicOperation, name: string): boolean {
  return host.broker.access.may(user, operation, { type: 'topic', namespace: host.joins.topics.namespace, name });
}

/** For a topic that queues and routes lead to or from. It holds whenever `mayUseTopic` does. */
export function mayReachTopic(host: VirtualHost, user: Principal, operation: TopicOperation, name: string): boolean {
  return host.broker.access.mayIndirectly(user, operation, {
    type: 'topic',
    namespace: host.joins.topics.namespace,
    name,
  });
}

export interface LackingRight {
  readonly operation: 'write' | 'create';
  readonly topic: string;
}

function lackingToEnter(host: VirtualHost, user: Principal, topic: string): LackingRight | undefined {
  if (!mayReachTopic(host, user, 'write', topic)) return { operation: 'write', topic };
  if (host.joins.isDeleted(topic) && !mayReachTopic(host, user, 'create', topic)) return { operation: 'create', topic };
  return undefined;
}

/** A right that the user lacks on a topic that this message enters at once or can enter later. */
export function lackingToPublish(
  host: VirtualHost,
  user: Principal,
  exchange: string,
  message: Routable,
  destinations: readonly Destination[],
): LackingRight | undefined {
  const { joins, broker } = host;
  if (joins.isEmpty || broker.access.isUnrestricted(user)) return undefined;
  let later: Flow | undefined;
  for (const destination of destinations) {
    const queue = destination instanceof Queue ? destination : undefined;
    const topic = queue?.join?.settings?.topic;
    if (topic !== undefined) {
      const lacking = lackingToEnter(host, user, topic);
      if (lacking) return lacking;
    } else if (!queue || (queue.settings.deadLetter && joins.hasStreams)) {
      // What is no queue may be a delay, after which the message is routed on.
      later ??= new Flow(host).from('exchange', exchange, [message.routingKey, ...(message.copyKeys ?? [])]);
    }
  }
  return later && Array.from(later.topics, (topic) => lackingToEnter(host, user, topic)).find(Boolean);
}

/** Whether any topic's records are copied into the host's exchanges: by a forwarder, or as a joined queue's dead letters. */
export function hasCopiedTopics(host: VirtualHost, forwarders: Forwarders): boolean {
  for (const queue of host.joins.queues) if (queue.settings.deadLetter) return true;
  return forwarders.list(host).length > 0;
}

/** Where the topics that one user may not read show up in a virtual host. It holds until the next change to either. */
export class BarredTopics {
  readonly #host: VirtualHost;
  readonly #forwarders: Forwarders;
  readonly #user: Principal;
  #copies: Map<string, Flow> | undefined;

  constructor(host: VirtualHost, forwarders: Forwarders, user: Principal) {
    this.#host = host;
    this.#forwarders = forwarders;
    this.#user = user;
  }

  /** One whose records can get to this queue or exchange, which need not exist yet. */
  feeding(kind: 'queue' | 'exchange', name: string): string | undefined {
    if (this.#host.broker.access.isUnrestricted(this.#user)) return undefined;
    const own = kind === 'queue' ? this.#host.findQueue(name)?.join?.topics : undefined;
    const barred = own?.find((topic) => this.#isBarred(topic));
    if (barred !== undefined) return barred;
    this.#copies ??= this.#traceCopies();
    for (const [topic, flow] of this.#copies) if (flow.reaches(kind, name)) return topic;
    return undefined;
  }

  #isBarred(topic: string): boolean {
    return !mayReachTopic(this.#host, this.#user, 'read', topic);
  }

  #traceCopies(): Map<string, Flow> {
    const host = this.#host;
    const copies = new Map<string, Flow>();
    const flowOf = (topic: string): Flow | undefined => {
      if (!copies.has(topic) && this.#isBarred(topic)) copies.set(topic, new Flow(host));
      return copies.get(topic);
    };
    for (const { definition } of this.#forwarders.list(host)) {
      flowOf(definition.topic)?.ofForwarder(definition);
    }
    for (const { settings, join } of host.joins.queues) {
      if (!settings.deadLetter) continue;
      for (const topic of join?.topics ?? []) flowOf(topic)?.ofDeadLetters(settings.deadLetter);
    }
    return copies;
  }
}
