import type { BrokerView } from '../../handler.ts';
import { HttpError } from '../../http.ts';
import { Declined, type Destination, sendRecord } from '../queues/destination.ts';
import { toRecord, withBlindKeys } from '../queues/stored-message.ts';
import { type Actor, checkPermission } from '../requests/permissions.ts';
import { noReplyConsumer, type Published, routeAndCheck, splitBlindKeys } from '../requests/publish.ts';
import type { Content } from '../wire/frames.ts';
import { checkProperties } from '../wire/properties.ts';

/** An AMQP publisher would be held back. A request is refused instead, since it cannot wait for long. */
export function checkRoom({ alarms }: BrokerView): void {
  if (alarms.raised.size === 0) return;
  const reason = `publishing is blocked by an alarm: ${[...alarms.raised].join(' and ')}`;
  throw new HttpError(503, 'service_unavailable', reason);
}

/** Refuses what a channel would, for a message that has come over none. */
export function routeRequest(actor: Actor, exchange: string, message: Published): Destination[] {
  checkPermission(actor, 'write', 'exchange', exchange);
  if (message.summary.wantsDirectReply) throw noReplyConsumer();
  return routeAndCheck(actor, exchange, message);
}

/** Hands the message over before it first yields. Resolves once it is on disk, to why a destination declined it, if one did. */
export async function storeRouted(
  { server: { broker, traffic }, virtualHost: host }: Actor,
  content: Content,
  destinations: readonly Destination[],
  timestampMs = broker.messageClock.nowMs(),
): Promise<Error | undefined> {
  host.counters.published++;
  if (destinations.length === 0) host.counters.returned++;
  traffic.received(1, content.body.length);
  broker.alarms.noteIncoming(content.body.length * destinations.length);
  const { properties, blindKeys = [] } = checkProperties(content.properties).hasCopyHeader
    ? splitBlindKeys(content.properties)
    : { properties: content.properties };
  const record = toRecord(content.address, properties, content.body, timestampMs);
  const answers = await Promise.all(sendRecord(destinations, withBlindKeys(record, blindKeys), true));
  const failures = answers.filter((failure) => failure !== undefined);
  const fault = failures.find((failure) => !(failure instanceof Declined));
  if (fault) throw fault;
  if (failures.length === 0) host.counters.confirmed++;
  return failures[0];
}
