import type { Fault, Subject } from '../../interceptor.ts';
import type { CommandType } from '../wire/commands.ts';
import { ServerError, type ServerErrorName } from '../wire/errors.ts';

const OF_A_TOPIC: readonly Subject[] = ['topic'];
const OF_A_CONSUMER: readonly Subject[] = ['topic', 'group'];

/** The commands that a client may send, with what each can name. */
const COMMANDS: Partial<Record<CommandType, readonly Subject[]>> = {
  connect: [],
  ping: [],
  pong: [],
  partitionedMetadata: OF_A_TOPIC,
  lookup: OF_A_TOPIC,
  getTopicsOfNamespace: [],
  getSchema: OF_A_TOPIC,
  getOrCreateSchema: OF_A_TOPIC,
  producer: OF_A_TOPIC,
  send: OF_A_TOPIC,
  closeProducer: OF_A_TOPIC,
  subscribe: OF_A_CONSUMER,
  flow: OF_A_CONSUMER,
  ack: OF_A_CONSUMER,
  redeliver: OF_A_CONSUMER,
  seek: OF_A_CONSUMER,
  getLastMessageId: OF_A_CONSUMER,
  consumerStats: OF_A_CONSUMER,
  unsubscribe: OF_A_CONSUMER,
  closeConsumer: OF_A_CONSUMER,
  connectCoordinator: [],
  newTransaction: [],
  watchTopicList: [],
};

/** No answer to these can carry an error. */
const WITHOUT_ERRORS: ReadonlySet<string> = new Set(['Ping', 'Pong', 'Flow', 'Redeliver']);

export const requestTypeOf = (command: string): string => command.charAt(0).toUpperCase() + command.slice(1);

export const SUBJECTS: ReadonlyMap<string, readonly Subject[]> = new Map(
  Object.entries(COMMANDS).map(([command, subjects]) => [requestTypeOf(command), subjects]),
);

/** Takes a number, or a name such as `ServiceNotReady` in any letter case, with or without underscores. */
export function errorNameOf(code: string | number | undefined): ServerErrorName | undefined {
  const given = String(code).replaceAll('_', '').toLowerCase();
  const names = Object.keys(ServerError) as ServerErrorName[];
  return names.find((name) => name.toLowerCase() === given || String(ServerError[name]) === given);
}

export function whyUnplayable(
  type: string,
  fault: Pick<Fault, 'kind'> & { readonly code?: string | number },
): string | undefined {
  if (!SUBJECTS.has(type)) return `the native protocol has no request ${JSON.stringify(type)}`;
  if (fault.kind === 'nack' || fault.kind === 'block') {
    return `${fault.kind} is a fault of AMQP, and the native protocol has none like it`;
  }
  if (fault.kind !== 'error') return undefined;
  if (WITHOUT_ERRORS.has(type)) return `${type} has no answer that could carry an error`;
  if (errorNameOf(fault.code)) return undefined;
  return `${JSON.stringify(fault.code)} is not one of Pulsar's errors: ${Object.keys(ServerError).join(', ')}`;
}
