import type { Principal } from '../../../broker/access.ts';
import type { Operation } from '../../../broker/users/users.ts';
import type { Channel } from '../channel/channel.ts';
import type { Session } from '../connection/session.ts';
import type { ForwarderSettings } from '../forwarders/forwarder-store.ts';
import { TopicNeeds } from '../reach/topic-needs.ts';
import { mayUseTopic } from '../reach/topic-reach.ts';
import type { Candidate } from '../topics/join-settings.ts';
import type { BindingDefinition } from '../topology/definitions.ts';
import { generateName, withoutLineBreaks } from '../topology/names.ts';
import type { ChangeGuard } from '../topology/topology.ts';
import { AmqpError } from '../wire/errors.ts';
import { type FieldTable, textOf } from '../wire/field-value.ts';
import type { Fields, Method, MethodName } from '../wire/methods.ts';

/** A user at work in a virtual host, through a connection or through the management API. */
export type Actor = Pick<Session, 'server' | 'user' | 'virtualHost'>;

type DestinationType = BindingDefinition['destinationType'];
type Kind = DestinationType | 'topic';
export type Need = readonly [Operation, Kind, name: string];
type Rule<Name extends MethodName> = (fields: Fields<Name>, channel: Channel) => readonly Need[];

/** What permissions and the management API call the exchange whose name is empty. */
export const DEFAULT_EXCHANGE = 'amq.default';

/** Whom a route remembers as its maker. An administrator's have none, and so outlast that user. */
export function authorOf({ server, user }: Pick<Actor, 'server' | 'user'>): Principal | undefined {
  return server.broker.access.isUnrestricted(user) ? undefined : user;
}

/** An argument that names an exchange makes a route to it, and needs what a binding does. */
function onwardRoute(kind: Kind, name: string, args: FieldTable, argument: string): Need[] {
  const exchange = textOf(args.get(argument));
  if (exchange === undefined) return [];
  return [
    ['read', kind, name],
    ['write', 'exchange', exchange],
  ];
}

export function needsToDeclareExchange(actor: Actor, name: string, args: FieldTable): Need[] {
  const alternate = textOf(args.get('alternate-exchange'));
  const isNewRoute = alternate && !actor.virtualHost.findExchange(name);
  return [
    ['configure', 'exchange', name],
    ...onwardRoute('exchange', name, args, 'alternate-exchange'),
    ...(isNewRoute ? new TopicNeeds(actor).toRoute(['exchange', name], ['exchange', alternate]) : []),
  ];
}

export function needsToDeclareQueue(actor: Actor, queue: Candidate): Need[] {
  const { name, arguments: args } = queue;
  return [
    ['configure', 'queue', name],
    ...onwardRoute('queue', name, args, 'x-dead-letter-exchange'),
    ...new TopicNeeds(actor).toDeclareQueue(queue),
  ];
}

export function needsToUnbind(source: string, kind: DestinationType, destination: string): Need[] {
  return [
    ['write', kind, destination],
    ['read', 'exchange', source],
  ];
}

export function needsToBind(actor: Actor, source: string, kind: DestinationType, destination: string): Need[] {
  return [
    ...needsToUnbind(source, kind, destination),
    ...new TopicNeeds(actor).toRoute(['exchange', source], [kind, destination]),
  ];
}

export function needsToTake(actor: Actor, queue: string): Need[] {
  return [['read', 'queue', queue], ...new TopicNeeds(actor).toReadFrom('queue', queue)];
}

export function needsToForward(actor: Actor, settings: ForwarderSettings): Need[] {
  return [
    ['read', 'topic', settings.topic],
    ['write', 'exchange', settings.exchange],
    ...new TopicNeeds(actor).toForwardTo(settings),
  ];
}

const readQueue = ({ queue }: { queue: string }, channel: Channel): Need[] =>
  needsToTake(channel.session, channel.queueName(queue));

/** What each method needs, in the order in which RabbitMQ asks. A publish needs `write` on its exchange. */
const RULES: { readonly [Name in MethodName]?: Rule<Name> } = {
  'exchange.declare': ({ exchange, passive, arguments: args }, { session }) =>
    passive ? [] : needsToDeclareExchange(session, withoutLineBreaks(exchange), args),
  'exchange.delete': ({ exchange }) => [['configure', 'exchange', withoutLineBreaks(exchange)]],
  'exchange.bind': ({ destination, source }, { session }) =>
    needsToBind(session, withoutLineBreaks(source), 'exchange', withoutLineBreaks(destination)),
  'exchange.unbind': ({ destination, source }) =>
    needsToUnbind(withoutLineBreaks(source), 'exchange', withoutLineBreaks(destination)),
  // A server-named queue has no name yet, so one of the same form stands in for it.
  'queue.declare': ({ queue, passive, autoDelete, exclusive, arguments: args }, { session }) =>
    passive
      ? []
      : needsToDeclareQueue(session, {
          name: withoutLineBreaks(queue) || generateName('amq.gen'),
          arguments: args,
          autoDelete,
          exclusive,
        }),
  'queue.delete': ({ queue }, channel) => [['configure', 'queue', channel.queueName(queue)]],
  'queue.bind': ({ queue, exchange }, channel) =>
    needsToBind(channel.session, withoutLineBreaks(exchange), 'queue', channel.queueName(queue)),
  'queue.unbind': ({ queue, exchange }, channel) =>
    needsToUnbind(withoutLineBreaks(exchange), 'queue', channel.queueName(queue)),
  'queue.purge': readQueue,
  'basic.get': readQueue,
  'basic.consume': readQueue,
};

export function refusalOf({ user, virtualHost }: Actor, operation: Operation, kind: Kind, name: string): AmqpError {
  return new AmqpError(
    'ACCESS_REFUSED',
    `${operation} access to ${kind} '${name}' in vhost '${virtualHost.name}' refused for user '${user.name}'`,
  );
}

export function checkPermission(actor: Actor, operation: Operation, kind: Kind, name: string): void {
  const { server, user, virtualHost } = actor;
  const resource = name === '' && kind === 'exchange' ? DEFAULT_EXCHANGE : name;
  const isAllowed =
    kind === 'topic'
      ? mayUseTopic(virtualHost, user, operation === 'configure' ? 'create' : operation, name)
      : server.broker.access.allows(user, virtualHost.name, operation, resource);
  if (!isAllowed) throw refusalOf(actor, operation, kind, resource);
}

export function checkAll(actor: Actor, needs: readonly Need[]): void {
  for (const need of needs) checkPermission(actor, ...need);
}

/** A policy takes the rights on topics that the same arguments would. */
export function policyGuard(actor: Actor): ChangeGuard {
  return (change) => {
    if (change.kind !== 'policies') return;
    const needs = new TopicNeeds(actor);
    for (const [queue, policy] of change.queues) checkAll(actor, needs.toSetQueuePolicy(queue, policy));
    for (const [exchange, policy] of change.exchanges) checkAll(actor, needs.toSetExchangePolicy(exchange, policy));
  };
}

export function checkPermissions(channel: Channel, { name, fields }: Method): void {
  const rule = RULES[name] as Rule<MethodName> | undefined;
  if (rule) checkAll(channel.session, rule(fields, channel));
}
