import type { Operation } from '../../../broker/users/users.ts';
import type { Channel } from '../channel/channel.ts';
import type { Session } from '../connection/session.ts';
import { generateName, withoutLineBreaks } from '../topology/names.ts';
import { AmqpError } from '../wire/errors.ts';
import { type FieldTable, textOf } from '../wire/field-value.ts';
import type { Fields, Method, MethodName } from '../wire/methods.ts';

type Kind = 'queue' | 'exchange' | 'topic';
type Need = readonly [Operation, Kind, name: string];
type Rule<Name extends MethodName> = (fields: Fields<Name>, channel: Channel) => readonly Need[];

/** What permissions call the exchange whose name is empty. */
const DEFAULT_EXCHANGE = 'amq.default';

/** An argument that names an exchange makes a route to it, and needs what a binding does. */
function onwardRoute(kind: Kind, name: string, args: FieldTable, argument: string): Need[] {
  const exchange = textOf(args.get(argument));
  if (exchange === undefined) return [];
  return [
    ['read', kind, name],
    ['write', 'exchange', exchange],
  ];
}

/** A queue that is joined to a topic both reads it and writes it. */
function joinedTopic(args: FieldTable): Need[] {
  const topic = textOf(args.get('x-topic'));
  return topic === undefined ? [] : (['read', 'write'] as const).map((operation) => [operation, 'topic', topic]);
}

const readQueue = ({ queue }: { queue: string }, channel: Channel): Need[] => [
  ['read', 'queue', channel.queueName(queue)],
];

const queueBinding: Rule<'queue.unbind'> = ({ queue, exchange }, channel) => [
  ['write', 'queue', channel.queueName(queue)],
  ['read', 'exchange', withoutLineBreaks(exchange)],
];

const exchangeBinding: Rule<'exchange.bind'> = ({ destination, source }) => [
  ['write', 'exchange', withoutLineBreaks(destination)],
  ['read', 'exchange', withoutLineBreaks(source)],
];

/** What each method needs, in the order in which RabbitMQ asks. A publish needs `write` on its exchange. */
const RULES: { readonly [Name in MethodName]?: Rule<Name> } = {
  'exchange.declare'({ exchange, passive, arguments: args }) {
    if (passive) return [];
    const name = withoutLineBreaks(exchange);
    return [['configure', 'exchange', name], ...onwardRoute('exchange', name, args, 'alternate-exchange')];
  },
  'exchange.delete': ({ exchange }) => [['configure', 'exchange', withoutLineBreaks(exchange)]],
  'exchange.bind': exchangeBinding,
  'exchange.unbind': exchangeBinding,
  'queue.declare'({ queue, passive, arguments: args }) {
    if (passive) return [];
    // A server-named queue has no name yet, so one of the same form stands in for it.
    const name = withoutLineBreaks(queue) || generateName('amq.gen');
    const deadLetters = onwardRoute('queue', name, args, 'x-dead-letter-exchange');
    return [['configure', 'queue', name], ...deadLetters, ...joinedTopic(args)];
  },
  'queue.delete': ({ queue }, channel) => [['configure', 'queue', channel.queueName(queue)]],
  'queue.bind': queueBinding,
  'queue.unbind': queueBinding,
  'queue.purge': readQueue,
  'basic.get': readQueue,
  'basic.consume': readQueue,
};

export function checkPermission(session: Session, operation: Operation, kind: Kind, name: string): void {
  const { server, user, virtualHost } = session;
  const resource = name === '' && kind === 'exchange' ? DEFAULT_EXCHANGE : name;
  if (server.broker.access.allows(user, virtualHost.name, operation, resource)) return;
  throw new AmqpError(
    'ACCESS_REFUSED',
    `${operation} access to ${kind} '${resource}' in vhost '${virtualHost.name}' refused for user '${user.name}'`,
  );
}

export function checkPermissions(channel: Channel, { name, fields }: Method): void {
  const rule = RULES[name] as Rule<MethodName> | undefined;
  if (rule) for (const need of rule(fields, channel)) checkPermission(channel.session, ...need);
}
