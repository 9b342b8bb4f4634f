import type { Operation } from '../../../broker/users/users.ts';
import type { Channel } from '../channel/channel.ts';
import type { Session } from '../connection/session.ts';
import type { Candidate } from '../topics/join-settings.ts';
import type { BindingDefinition } from '../topology/definitions.ts';
import { generateName, withoutLineBreaks } from '../topology/names.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { AmqpError } from '../wire/errors.ts';
import { type FieldTable, textOf } from '../wire/field-value.ts';
import type { Fields, Method, MethodName } from '../wire/methods.ts';

/** A user at work in a virtual host, through a connection or through the management API. */
export type Actor = Pick<Session, 'server' | 'user' | 'virtualHost'>;

type Kind = 'queue' | 'exchange' | 'topic';
export type Need = readonly [Operation, Kind, name: string];
type Rule<Name extends MethodName> = (fields: Fields<Name>, channel: Channel) => readonly Need[];

/** What permissions and the management API call the exchange whose name is empty. */
export const DEFAULT_EXCHANGE = 'amq.default';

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
export function needsToJoin(topic: string | undefined): Need[] {
  return topic === undefined ? [] : (['read', 'write'] as const).map((operation) => [operation, 'topic', topic]);
}

export function needsToDeclareExchange(name: string, args: FieldTable): Need[] {
  return [['configure', 'exchange', name], ...onwardRoute('exchange', name, args, 'alternate-exchange')];
}

export function needsToDeclareQueue(host: VirtualHost, queue: Candidate): Need[] {
  const { name, arguments: args } = queue;
  return [
    ['configure', 'queue', name],
    ...onwardRoute('queue', name, args, 'x-dead-letter-exchange'),
    ...needsToJoin(host.topicJoinedBy(queue)),
  ];
}

/** Unbinding needs the same. */
export function needsToBind(source: string, kind: BindingDefinition['destinationType'], destination: string): Need[] {
  return [
    ['write', kind, destination],
    ['read', 'exchange', source],
  ];
}

const readQueue = ({ queue }: { queue: string }, channel: Channel): Need[] => [
  ['read', 'queue', channel.queueName(queue)],
];

const queueBinding: Rule<'queue.unbind'> = ({ queue, exchange }, channel) =>
  needsToBind(withoutLineBreaks(exchange), 'queue', channel.queueName(queue));

const exchangeBinding: Rule<'exchange.bind'> = ({ destination, source }) =>
  needsToBind(withoutLineBreaks(source), 'exchange', withoutLineBreaks(destination));

/** What each method needs, in the order in which RabbitMQ asks. A publish needs `write` on its exchange. */
const RULES: { readonly [Name in MethodName]?: Rule<Name> } = {
  'exchange.declare': ({ exchange, passive, arguments: args }) =>
    passive ? [] : needsToDeclareExchange(withoutLineBreaks(exchange), args),
  'exchange.delete': ({ exchange }) => [['configure', 'exchange', withoutLineBreaks(exchange)]],
  'exchange.bind': exchangeBinding,
  'exchange.unbind': exchangeBinding,
  // A server-named queue has no name yet, so one of the same form stands in for it.
  'queue.declare': ({ queue, passive, autoDelete, exclusive, arguments: args }, { session }) =>
    passive
      ? []
      : needsToDeclareQueue(session.virtualHost, {
          name: withoutLineBreaks(queue) || generateName('amq.gen'),
          arguments: args,
          autoDelete,
          exclusive,
        }),
  'queue.delete': ({ queue }, channel) => [['configure', 'queue', channel.queueName(queue)]],
  'queue.bind': queueBinding,
  'queue.unbind': queueBinding,
  'queue.purge': readQueue,
  'basic.get': readQueue,
  'basic.consume': readQueue,
};

export function checkPermission(actor: Actor, operation: Operation, kind: Kind, name: string): void {
  const { server, user, virtualHost } = actor;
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
