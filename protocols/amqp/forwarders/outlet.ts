import type { BrokerView } from '../../handler.ts';
import type { Destination } from '../queues/destination.ts';
import { Queue } from '../queues/queue.ts';
import { hasLengthLimit } from '../queues/queue-settings.ts';
import { lackingToPublish, mayReachTopic } from '../reach/topic-reach.ts';
import { describe } from '../topology/names.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import type { Content } from '../wire/frames.ts';
import { Reader } from '../wire/reader.ts';
import { Writer } from '../wire/writer.ts';
import type { ForwarderDefinition } from './forwarder-store.ts';
import { withTrail } from './trail.ts';

/** Why a forwarder holds its records back, though nothing has failed. */
export class Obstacle extends Error {
  override readonly name = 'Obstacle';
}

/** Whether it can decline one message and then take the next, which would put the two out of order. */
export function mayDecline(destination: Destination): boolean {
  if (!(destination instanceof Queue)) return false;
  return destination.settings.overflow !== 'drop-head' && hasLengthLimit(destination.settings);
}

/** The exchange's side of a forwarder. The exchange is looked up for each use, so it may come and go. */
export class Outlet {
  /** Changing it affects the records that are routed from then on. */
  definition: ForwarderDefinition;
  readonly #broker: BrokerView;
  readonly #host: VirtualHost;

  constructor(broker: BrokerView, host: VirtualHost, definition: ForwarderDefinition) {
    this.#broker = broker;
    this.#host = host;
    this.definition = definition;
  }

  /** An exchange that leads nowhere counts, or a backlog would be dropped between its declaration and its first binding. */
  obstacle(): Obstacle | undefined {
    const { exchange: name, routingKey, topic, user } = this.definition;
    const host = this.#host;
    const [alarm] = this.#broker.alarms.raised;
    if (alarm) return new Obstacle(`the ${alarm} alarm is raised`);
    if (user && !mayReachTopic(host, user, 'read', topic)) {
      return new Obstacle(`its user '${user.name}' may not read the topic '${topic}'`);
    }
    if (name === '') {
      if (routingKey === undefined || host.findQueue(routingKey)) return undefined;
      return new Obstacle(`no ${describe('queue', routingKey, host.name)}`);
    }
    const exchange = host.findExchange(name);
    if (!exchange) return new Obstacle(`no ${describe('exchange', name, host.name)}`);
    if (exchange.definition.internal) return new Obstacle(`${exchange.description} is internal`);
    if (exchange.bindings.size > 0 || (exchange.alternate && host.findExchange(exchange.alternate))) return undefined;
    return new Obstacle(`${exchange.description} has no bindings`);
  }

  /** A record's content as it is published, and where it goes. `CC` and `BCC` add no keys. Throws an `Obstacle`. */
  route(stored: Content, topicId: string): { content: Content; destinations: Destination[] } {
    const obstacle = this.obstacle();
    if (obstacle) throw obstacle;
    const { exchange, routingKey: fixedKey, user } = this.definition;
    const ownKey = stored.address.subarray(1 + stored.address.readUInt8(0));
    const address = new Writer();
    address.shortString(exchange);
    if (fixedKey === undefined) address.bytes(ownKey);
    else address.shortString(fixedKey);
    const routingKey = fixedKey ?? new Reader(ownKey).looseShortString();
    const properties = withTrail(stored.properties, topicId);
    const message = { routingKey, properties };
    const destinations = this.#host.route(exchange, message);
    const lacking = user && lackingToPublish(this.#host, user, exchange, message, destinations);
    if (lacking) throw new Error(`its user '${user.name}' may not ${lacking.operation} the topic '${lacking.topic}'`);
    return { content: { address: address.finish(), properties, body: stored.body }, destinations };
  }
}
