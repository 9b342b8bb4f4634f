import type { InterceptedRequest } from '../../interceptor.ts';
import type { Channel } from '../channel/channel.ts';
import type { Publish } from '../channel/command.ts';
import { routableOf } from '../requests/publish.ts';
import { AmqpError } from '../wire/errors.ts';
import { textOf } from '../wire/field-value.ts';
import { METHODS, type Method, type MethodName } from '../wire/methods.ts';

/** Only the broker sends these, apart from the replies, whose names end in `-ok`. */
const FROM_BROKER: readonly string[] = [
  'connection.start',
  'connection.secure',
  'connection.tune',
  'connection.blocked',
  'connection.unblocked',
  'basic.return',
  'basic.deliver',
  'basic.get-empty',
] satisfies MethodName[];

export const REQUEST_TYPES: readonly string[] = [
  'connection.start-ok',
  'connection.tune-ok',
  ...Object.keys(METHODS).filter((name) => !name.endsWith('-ok') && !FROM_BROKER.includes(name)),
];

function routedQueues({ session }: Channel, publish: Publish): string[] {
  try {
    const destinations = session.virtualHost.routeInternally(publish.method.exchange, routableOf(publish)) ?? [];
    return destinations.flatMap(({ queueName }) => queueName ?? []);
  } catch (error) {
    // The publish itself meets this refusal, and reports it.
    if (error instanceof AmqpError) return [];
    throw error;
  }
}

function queuesOf(channel: Channel, command: Method | Publish): string[] {
  if (command.name === 'publish') return routedQueues(channel, command);
  const { name, fields } = command;
  if ('queue' in fields) {
    const queue = fields.queue || (name === 'queue.declare' ? undefined : channel.lastDeclaredQueue);
    return queue === undefined ? [] : [queue];
  }
  if (name === 'basic.cancel') return [channel.consumers.get(fields.consumerTag)?.queueName ?? []].flat();
  const isRecovery = name === 'basic.recover' || name === 'basic.recover-async';
  if (!isRecovery && !('deliveryTag' in fields)) return [];
  const tag = 'deliveryTag' in fields ? fields.deliveryTag : 0;
  const multiple = isRecovery || ('multiple' in fields && fields.multiple);
  return [...channel.unacknowledged.queuesOf(tag, multiple)].map((queue) => queue.name);
}

function topicsOf({ session }: Channel, command: Method | Publish, queues: readonly string[]): string[] {
  const named = command.name === 'queue.declare' ? textOf(command.fields.arguments.get('x-topic')) : undefined;
  if (named) return [named];
  return [...new Set(queues.flatMap((name) => session.virtualHost.findQueue(name)?.join?.settings?.topic ?? []))];
}

function exchangeOf(command: Method | Publish): string | undefined {
  if (command.name === 'publish') return command.method.exchange;
  const { fields } = command;
  if ('source' in fields) return fields.source;
  return 'exchange' in fields ? fields.exchange : undefined;
}

/** Without a channel it is a method of the connection, or one that opens a channel. */
export function requestOf(channel: Channel | undefined, command: Method | Publish): InterceptedRequest {
  const queues = channel ? queuesOf(channel, command) : [];
  return {
    protocol: 'amqp',
    type: command.name === 'publish' ? 'basic.publish' : command.name,
    topics: channel ? topicsOf(channel, command, queues) : [],
    queues,
    exchange: exchangeOf(command),
  };
}
