import type { Properties } from '../wire/properties.ts';

export const RESERVED_PREFIX = 'amqp.';
export const EXCHANGE = 'amqp.exchange';
export const ROUTING_KEY = 'amqp.routing-key';
/** The field types of the application's headers. Having it also says that no property is to be filled in. */
export const TYPES = 'amqp.types';
/** The signed bytes of a message that the other headers cannot describe, or cannot be trusted to. */
export const ORIGINAL = 'amqp.original';
/** Goes before the name of an application's header that would otherwise look reserved. */
export const ESCAPE_PREFIX = 'amqp.header.';

export type PropertyName = Exclude<keyof Properties, 'headers'>;

export const PROPERTY_HEADERS: readonly (readonly [header: string, property: PropertyName])[] = [
  ['amqp.content-type', 'contentType'],
  ['amqp.content-encoding', 'contentEncoding'],
  ['amqp.delivery-mode', 'deliveryMode'],
  ['amqp.priority', 'priority'],
  ['amqp.correlation-id', 'correlationId'],
  ['amqp.reply-to', 'replyTo'],
  ['amqp.expiration', 'expiration'],
  ['amqp.message-id', 'messageId'],
  ['amqp.timestamp', 'timestamp'],
  ['amqp.type', 'type'],
  ['amqp.user-id', 'userId'],
  ['amqp.app-id', 'appId'],
  ['amqp.cluster-id', 'clusterId'],
];
