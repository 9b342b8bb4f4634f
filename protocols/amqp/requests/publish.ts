import type { Channel } from '../channel/channel.ts';
import type { Publish } from '../channel/command.ts';
import type { Routable } from '../exchanges/router.ts';
import type { Destination } from '../queues/destination.ts';
import { lackingToPublish } from '../reach/topic-reach.ts';
import { ttlProblem } from '../topology/arguments.ts';
import { AmqpError, preconditionFailed } from '../wire/errors.ts';
import { TYPE_NAMES, textOf } from '../wire/field-value.ts';
import { readHeaders, withoutHeader, withProperties } from '../wire/properties.ts';
import { type Actor, checkPermission, refusalOf } from './permissions.ts';

const COPY_HEADERS = ['CC', 'BCC'];

function checkUserId({ server, user }: Actor, userId: string): void {
  if (userId === user.name || server.broker.users.get(user.name)?.tags.includes('impersonator')) return;
  throw preconditionFailed(`user_id property set to '${userId}' but authenticated user was '${user.name}'`);
}

function expirationProblem(expiration: string): string | undefined {
  const [digits] = /^[+-]?\d+/.exec(expiration) ?? [];
  if (digits === undefined) return 'no_integer';
  if (digits.length < expiration.length) return `{leftover_string,"${expiration.slice(digits.length)}"}`;
  return ttlProblem(Number(digits));
}

function checkExpiration(expiration: string): void {
  const problem = expirationProblem(expiration);
  if (problem) throw preconditionFailed(`invalid expiration '${expiration}': ${problem}`);
}

/** The routing keys that the `CC` and `BCC` headers add. Items that are not strings are passed over. */
function copyKeys(properties: Buffer, names = COPY_HEADERS): string[] {
  const headers = readHeaders(properties);
  return names.flatMap((name) => {
    const field = headers.get(name);
    if (!field) return [];
    if (field.type === 'A') return field.value.flatMap((item) => textOf(item) ?? []);
    throw preconditionFailed(`invalid message: {unacceptable_type_in_header,"${name}",${TYPE_NAMES[field.type]}}`);
  });
}

export type Published = Pick<Publish, 'routingKey' | 'properties' | 'summary'>;

export function routableOf(message: Published): Routable {
  if (!message.summary.hasCopyHeader) return message;
  const { routingKey, properties } = message;
  return { routingKey, properties, copyKeys: copyKeys(properties) };
}

export function checkTopics(
  actor: Actor,
  exchange: string,
  message: Routable,
  destinations: readonly Destination[],
): void {
  const lacking = lackingToPublish(actor.virtualHost, actor.user, exchange, message, destinations);
  if (lacking) throw refusalOf(actor, lacking.operation === 'create' ? 'configure' : 'write', 'topic', lacking.topic);
}

/** For a message that was routed earlier, since when its queues may have joined a topic. */
export function checkTopicsAgain(actor: Actor, message: Publish, destinations: readonly Destination[]): void {
  checkTopics(actor, message.method.exchange, routableOf(message), destinations);
}

/** Routes a client's message and checks its properties, in RabbitMQ's order. */
export function routeAndCheck(actor: Actor, exchange: string, message: Published): Destination[] {
  const { summary } = message;
  const routable = routableOf(message);
  const destinations = actor.virtualHost.route(exchange, routable);
  checkTopics(actor, exchange, routable, destinations);
  if (summary.userId !== undefined) checkUserId(actor, summary.userId);
  if (summary.expiration !== undefined) checkExpiration(summary.expiration);
  return destinations;
}

/** Takes out the `BCC` header, which no consumer may see. Its keys are kept for dead-lettering. */
export function splitBlindKeys(properties: Buffer): { properties: Buffer; blindKeys: string[] } {
  return { properties: withoutHeader(properties, 'BCC'), blindKeys: copyKeys(properties, ['BCC']) };
}

export function noReplyConsumer(): AmqpError {
  return preconditionFailed('fast reply consumer does not exist');
}

function withReplyAddress({ replyConsumer }: Channel, message: Publish): Publish {
  if (!replyConsumer) throw noReplyConsumer();
  return message.withProperties(withProperties(message.properties, { replyTo: replyConsumer.address }));
}

function onUnroutable(channel: Channel, { method, addressSpan, properties, bodyParts }: Publish): void {
  const { output, virtualHost } = channel.session;
  for (const { counters } of [channel, virtualHost]) counters[method.mandatory ? 'returned' : 'droppedUnroutable']++;
  if (!method.mandatory) return;
  const content = { address: addressSpan.view(), properties, body: Buffer.concat(bodyParts) };
  output.frames().returnUnroutable(channel.number, content);
}

/** Hands a message that has been checked and routed to its destinations, or back to its publisher. */
export function sendOn(channel: Channel, message: Publish, destinations: readonly Destination[]): void {
  channel.counters.published++;
  channel.session.virtualHost.counters.published++;
  const split = message.summary.hasCopyHeader ? splitBlindKeys(message.properties) : undefined;
  const stored = split ? message.withProperties(split.properties) : message;
  if (destinations.length === 0) onUnroutable(channel, stored);
  channel.publishes.add(stored, destinations, split?.blindKeys);
}

/** In a transaction, the message waits for the commit. */
export function takeRouted(channel: Channel, message: Publish, destinations: readonly Destination[]): void {
  if (channel.transaction) channel.transaction.publish(message, destinations);
  else sendOn(channel, message, destinations);
}

export function publish(channel: Channel, received: Publish): void {
  const { session } = channel;
  const { method, summary } = received;
  if (method.immediate) throw new AmqpError('NOT_IMPLEMENTED', 'immediate=true');
  checkPermission(session, 'write', 'exchange', method.exchange);
  // RabbitMQ names a missing or internal exchange before a fault in the properties that routing needs.
  if (method.exchange !== '' && (summary.hasCopyHeader || summary.wantsDirectReply))
    session.virtualHost.publicExchange(method.exchange);
  const message = summary.wantsDirectReply ? withReplyAddress(channel, received) : received;
  const destinations = routeAndCheck(session, method.exchange, message);
  takeRouted(channel, message, destinations);
}
