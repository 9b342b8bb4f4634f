import type { Principal } from '../../../broker/access.ts';
import type { ForwarderSettings } from '../forwarders/forwarder-store.ts';
import type { Queue } from '../queues/queue.ts';
import { type DeadLetterSettings, settingsOf } from '../queues/queue-settings.ts';
import type { Actor, Need } from '../requests/permissions.ts';
import type { Candidate } from '../topics/join-settings.ts';
import type { AppliedPolicy } from '../topology/applied-policy.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { Flow } from './flow.ts';
import { BarredTopics, mayReachTopic } from './topic-reach.ts';

type Place = readonly [kind: 'queue' | 'exchange', name: string];

/**
 * The rights on topics that one request takes. Whoever takes messages from a place, or gives them a new way out of it,
 * must be able to read every topic that feeds it, and to write every topic that the new way leads to.
 */
export class TopicNeeds {
  readonly #host: VirtualHost;
  readonly #user: Principal;
  readonly #barred: BarredTopics;
  readonly #isUnrestricted: boolean;

  constructor({ server, user, virtualHost }: Actor) {
    this.#host = virtualHost;
    this.#user = user;
    this.#barred = new BarredTopics(virtualHost, server.forwarders, user);
    this.#isUnrestricted = server.broker.access.isUnrestricted(user);
  }

  toReadFrom(...place: Place): Need[] {
    const topic = this.#barred.feeding(...place);
    return topic === undefined ? [] : [['read', 'topic', topic]];
  }

  toRoute(source: Place, destination: Place): Need[] {
    return [...this.toReadFrom(...source), ...this.#toWrite((flow) => flow.from(...destination))];
  }

  toForwardTo(forwarder: ForwarderSettings): Need[] {
    return this.#toWrite((flow) => flow.ofForwarder(forwarder));
  }

  toDeclareQueue(queue: Candidate): Need[] {
    const host = this.#host;
    if (this.#isUnrestricted) return [];
    const topic = host.topicJoinedBy(queue);
    if (host.findQueue(queue.name)) return this.#toJoin(topic);
    return this.#toDrain(queue.name, topic, host.deadLetterTargetOf(queue));
  }

  toSetQueuePolicy(queue: Queue, policy: AppliedPolicy): Need[] {
    if (this.#isUnrestricted) return [];
    const topic = queue.joinSettingsUnder(policy)?.topic;
    const [before, after] = [queue.settings.deadLetter, settingsOf(queue.definition.arguments, policy).deadLetter];
    if (topic !== undefined && topic !== queue.join?.settings?.topic) return this.#toDrain(queue.name, topic, after);
    const isSame = before?.exchange === after?.exchange && before?.routingKey === after?.routingKey;
    return isSame ? [] : this.#toDrain(queue.name, undefined, after);
  }

  toSetExchangePolicy(exchange: Exchange, policy: AppliedPolicy): Need[] {
    const alternate = exchange.alternateUnder(policy);
    if (!alternate || alternate === exchange.alternate) return [];
    return this.toRoute(['exchange', exchange.name], ['exchange', alternate]);
  }

  /** For a queue whose messages are to go on into a topic, to a dead-letter exchange, or both. */
  #toDrain(queue: string, topic: string | undefined, deadLetter: DeadLetterSettings | undefined): Need[] {
    if (topic === undefined && !deadLetter) return [];
    return [
      ...this.#toJoin(topic),
      ...this.toReadFrom('queue', queue),
      ...(deadLetter ? this.#toWrite((flow) => flow.ofDeadLetters(deadLetter)) : []),
    ];
  }

  /** A joined queue both reads its topic and writes it, and creates one that is missing. */
  #toJoin(topic: string | undefined): Need[] {
    if (topic === undefined) return [];
    const isSettled = this.#host.joins.topics.find(topic) || mayReachTopic(this.#host, this.#user, 'create', topic);
    const creation = isSettled ? [] : (['configure'] as const);
    return (['read', 'write', ...creation] as const).map((operation) => [operation, 'topic', topic]);
  }

  #toWrite(trace: (flow: Flow) => Flow): Need[] {
    if (this.#isUnrestricted || this.#host.joins.isEmpty) return [];
    return [...trace(new Flow(this.#host)).topics]
      .filter((topic) => !mayReachTopic(this.#host, this.#user, 'write', topic))
      .map((topic) => ['write', 'topic', topic]);
  }
}
