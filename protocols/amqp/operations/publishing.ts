import type { Caller } from '../../../broker/operations/backlog-source.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { NewMessage, Published } from '../../../broker/operations/publish-target.ts';
import type { Server } from '../connection/session.ts';
import { checkName } from '../management/fields.ts';
import { MAX_NAME_BYTES } from '../management/limits.ts';
import { addressOf, encodeInOneFrame } from '../management/message-json.ts';
import { exchangeName } from '../management/resources/exchanges.ts';
import { checkRoom, routeRequest, storeRouted } from '../management/sending.ts';
import { type Destination, Refused } from '../queues/destination.ts';
import { type Actor, checkPermission } from '../requests/permissions.ts';
import { routableOf } from '../requests/publish.ts';
import { untypedField } from '../topics/field-text.ts';
import type { Content } from '../wire/frames.ts';
import { checkProperties } from '../wire/properties.ts';
import { readAttributes } from './attributes.ts';
import { inHost } from './host-access.ts';

interface Place {
  readonly kind: 'queue' | 'exchange';
  readonly scope: string;
  readonly name: string;
}

interface Routed {
  readonly content: Content;
  readonly destinations: readonly Destination[];
  readonly timestampMs: number | undefined;
}

function checkFits({ server }: Actor, { key, value, partition, timestampMs = 0 }: NewMessage): void {
  const refuse = (reason: string): never => {
    throw new OperationError('invalid', reason);
  };
  if (partition !== undefined) refuse('a queue or an exchange takes no partition');
  if (key && key.length > MAX_NAME_BYTES) refuse(`a routing key has at most ${MAX_NAME_BYTES} bytes`);
  if (value && value.length > server.maxBodyBytes) refuse(`a body has at most ${server.maxBodyBytes} bytes`);
  if (!Number.isSafeInteger(timestampMs) || timestampMs < 0) refuse('a timestamp is a whole number from 0');
}

/**
 * A message for a queue goes to that queue alone. Its key and its `exchange` are only what consumers are told, and by default
 * they are as if it had come through the default exchange.
 */
function route(actor: Actor, { kind, name }: Place, message: NewMessage, mayNameAnyUser: boolean): Routed {
  checkFits(actor, message);
  const headers = new Map(
    message.headers.map((header) => [checkName("a header's name", header.name), untypedField(header.value)]),
  );
  const attributes = readAttributes({ ...message.attributes }, headers);
  const properties = encodeInOneFrame(attributes.properties);
  const summary = checkProperties(properties);
  if (mayNameAnyUser) summary.userId = undefined;
  const key = message.key ?? Buffer.from(kind === 'queue' ? name : '');
  const published = { routingKey: key.toString(), properties, summary };
  const exchange = exchangeName(kind === 'queue' ? (attributes.exchange ?? '') : name);
  let destinations: Destination[];
  if (kind === 'queue') {
    checkPermission(actor, 'write', 'exchange', exchange);
    // It refuses a malformed `CC` or `BCC`, although these route nothing here.
    routableOf(published);
    destinations = routeRequest(actor, '', {
      routingKey: name,
      properties,
      summary: { ...summary, hasCopyHeader: false },
    });
  } else {
    destinations = routeRequest(actor, exchange, published);
  }
  const content = { address: addressOf(exchange, key), properties, body: message.value ?? Buffer.alloc(0) };
  return { content, destinations, timestampMs: message.timestampMs };
}

/** Publishes to the queues and exchanges of this broker's virtual hosts. */
export class Publishing {
  readonly #server: Server;

  constructor(server: Server) {
    this.#server = server;
  }

  /** Every message is checked before any is sent. */
  publish(caller: Caller, place: Place, messages: readonly NewMessage[]): Promise<Published[]> {
    return inHost(this.#server, { caller, scope: place.scope }, async (actor) => {
      const { virtualHost: host, server } = actor;
      if (place.kind === 'queue') host.queue(place.name);
      else host.publicExchange(exchangeName(place.name));
      checkRoom(server.broker);
      const routed = messages.map((message) => route(actor, place, message, caller === 'broker'));
      const answers = await Promise.all(
        routed.map((each) => storeRouted(actor, each.content, each.destinations, each.timestampMs)),
      );
      const declined = answers.filter((answer) => answer !== undefined);
      const [first] = declined;
      if (!first) return routed.map(({ destinations }) => ({ isStored: destinations.length > 0 }));
      const which = `${declined.length} of ${messages.length} messages, the first at index ${answers.indexOf(first)}`;
      throw new OperationError(
        first instanceof Refused ? 'invalid' : 'unavailable',
        `${first.message}, and declined ${which}`,
      );
    });
  }
}
