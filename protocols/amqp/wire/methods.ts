import type { FieldTable } from './field-value.ts';

export interface FieldTypes {
  bit: boolean;
  octet: number;
  short: number;
  long: number;
  longlong: number;
  shortstr: string;
  longstr: Buffer;
  table: FieldTable;
}

/** The class id, the method id, and the fields in their order on the wire. */
type Declaration = readonly [number, number, Readonly<Record<string, keyof FieldTypes>>];

const CLOSE = { replyCode: 'short', replyText: 'shortstr', classId: 'short', methodId: 'short' } as const;
const TUNE = { channelMax: 'short', frameMax: 'long', heartbeat: 'short' } as const;
const ADDRESS = { exchange: 'shortstr', routingKey: 'shortstr' } as const;
const ON_QUEUE = { reserved: 'short', queue: 'shortstr' } as const;
const ON_EXCHANGE = { reserved: 'short', exchange: 'shortstr' } as const;
const ENDING = { noWait: 'bit', arguments: 'table' } as const;
const LINK = { reserved: 'short', destination: 'shortstr', source: 'shortstr', routingKey: 'shortstr' } as const;

/** Every method of AMQP 0-9-1 and of RabbitMQ's extensions. One without a handler is answered with NOT_IMPLEMENTED. */
export const METHODS = {
  'connection.start': [
    10,
    10,
    { major: 'octet', minor: 'octet', serverProperties: 'table', mechanisms: 'longstr', locales: 'longstr' },
  ],
  'connection.start-ok': [
    10,
    11,
    { clientProperties: 'table', mechanism: 'shortstr', response: 'longstr', locale: 'shortstr' },
  ],
  'connection.secure': [10, 20, { challenge: 'longstr' }],
  'connection.secure-ok': [10, 21, { response: 'longstr' }],
  'connection.tune': [10, 30, TUNE],
  'connection.tune-ok': [10, 31, TUNE],
  'connection.open': [10, 40, { virtualHost: 'shortstr', reserved: 'shortstr', insist: 'bit' }],
  'connection.open-ok': [10, 41, { reserved: 'shortstr' }],
  'connection.close': [10, 50, CLOSE],
  'connection.close-ok': [10, 51, {}],
  'connection.blocked': [10, 60, { reason: 'shortstr' }],
  'connection.unblocked': [10, 61, {}],
  'connection.update-secret': [10, 70, { newSecret: 'longstr', reason: 'shortstr' }],
  'connection.update-secret-ok': [10, 71, {}],

  'channel.open': [20, 10, { reserved: 'shortstr' }],
  'channel.open-ok': [20, 11, { reserved: 'longstr' }],
  'channel.flow': [20, 20, { active: 'bit' }],
  'channel.flow-ok': [20, 21, { active: 'bit' }],
  'channel.close': [20, 40, CLOSE],
  'channel.close-ok': [20, 41, {}],

  'access.request': [30, 10, { realm: 'shortstr', flags: 'octet' }],
  'access.request-ok': [30, 11, { ticket: 'short' }],

  'exchange.declare': [
    40,
    10,
    { ...ON_EXCHANGE, type: 'shortstr', passive: 'bit', durable: 'bit', autoDelete: 'bit', internal: 'bit', ...ENDING },
  ],
  'exchange.declare-ok': [40, 11, {}],
  'exchange.delete': [40, 20, { ...ON_EXCHANGE, ifUnused: 'bit', noWait: 'bit' }],
  'exchange.delete-ok': [40, 21, {}],
  'exchange.bind': [40, 30, { ...LINK, ...ENDING }],
  'exchange.bind-ok': [40, 31, {}],
  'exchange.unbind': [40, 40, { ...LINK, ...ENDING }],
  'exchange.unbind-ok': [40, 51, {}],

  'queue.declare': [
    50,
    10,
    { ...ON_QUEUE, passive: 'bit', durable: 'bit', exclusive: 'bit', autoDelete: 'bit', ...ENDING },
  ],
  'queue.declare-ok': [50, 11, { queue: 'shortstr', messageCount: 'long', consumerCount: 'long' }],
  'queue.bind': [50, 20, { ...ON_QUEUE, ...ADDRESS, ...ENDING }],
  'queue.bind-ok': [50, 21, {}],
  'queue.purge': [50, 30, { ...ON_QUEUE, noWait: 'bit' }],
  'queue.purge-ok': [50, 31, { messageCount: 'long' }],
  'queue.delete': [50, 40, { ...ON_QUEUE, ifUnused: 'bit', ifEmpty: 'bit', noWait: 'bit' }],
  'queue.delete-ok': [50, 41, { messageCount: 'long' }],
  'queue.unbind': [50, 50, { ...ON_QUEUE, ...ADDRESS, arguments: 'table' }],
  'queue.unbind-ok': [50, 51, {}],

  'basic.qos': [60, 10, { prefetchSize: 'long', prefetchCount: 'short', global: 'bit' }],
  'basic.qos-ok': [60, 11, {}],
  'basic.consume': [
    60,
    20,
    { ...ON_QUEUE, consumerTag: 'shortstr', noLocal: 'bit', noAck: 'bit', exclusive: 'bit', ...ENDING },
  ],
  'basic.consume-ok': [60, 21, { consumerTag: 'shortstr' }],
  'basic.cancel': [60, 30, { consumerTag: 'shortstr', noWait: 'bit' }],
  'basic.cancel-ok': [60, 31, { consumerTag: 'shortstr' }],
  'basic.publish': [60, 40, { reserved: 'short', ...ADDRESS, mandatory: 'bit', immediate: 'bit' }],
  'basic.return': [60, 50, { replyCode: 'short', replyText: 'shortstr', ...ADDRESS }],
  'basic.deliver': [60, 60, { consumerTag: 'shortstr', deliveryTag: 'longlong', redelivered: 'bit', ...ADDRESS }],
  'basic.get': [60, 70, { ...ON_QUEUE, noAck: 'bit' }],
  'basic.get-ok': [60, 71, { deliveryTag: 'longlong', redelivered: 'bit', ...ADDRESS, messageCount: 'long' }],
  'basic.get-empty': [60, 72, { reserved: 'shortstr' }],
  'basic.ack': [60, 80, { deliveryTag: 'longlong', multiple: 'bit' }],
  'basic.reject': [60, 90, { deliveryTag: 'longlong', requeue: 'bit' }],
  'basic.recover-async': [60, 100, { requeue: 'bit' }],
  'basic.recover': [60, 110, { requeue: 'bit' }],
  'basic.recover-ok': [60, 111, {}],
  'basic.nack': [60, 120, { deliveryTag: 'longlong', multiple: 'bit', requeue: 'bit' }],

  'confirm.select': [85, 10, { noWait: 'bit' }],
  'confirm.select-ok': [85, 11, {}],

  'tx.select': [90, 10, {}],
  'tx.select-ok': [90, 11, {}],
  'tx.commit': [90, 20, {}],
  'tx.commit-ok': [90, 21, {}],
  'tx.rollback': [90, 30, {}],
  'tx.rollback-ok': [90, 31, {}],
} as const satisfies Record<string, Declaration>;

export type MethodName = keyof typeof METHODS;

type Values<Layout extends Declaration[2]> = { readonly [Field in keyof Layout]: FieldTypes[Layout[Field]] };

export type Fields<Name extends MethodName> = Values<(typeof METHODS)[Name][2]>;

/** A decoded method, told apart by `name`. */
export type Method = {
  [Name in MethodName]: {
    readonly name: Name;
    readonly classId: number;
    readonly methodId: number;
    readonly fields: Fields<Name>;
  };
}[MethodName];

/** The first four bytes of the method's frames, as one number. */
export function methodNumber(name: MethodName): number {
  const [classId, methodId] = METHODS[name];
  return classId * 0x10000 + methodId;
}
