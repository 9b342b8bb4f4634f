import type { Queue, QueueOwner } from '../queues/queue.ts';
import { type AmqpError, preconditionFailed } from '../wire/errors.ts';
import { comparable, display, type FieldTable, type FieldValue, TYPE_NAMES } from '../wire/field-value.ts';
import { EXCHANGE_ARGUMENTS, QUEUE_ARGUMENTS, QUEUE_TYPE_ARGUMENT, queueTypeOf } from './arguments.ts';
import type { ExchangeDefinition, QueueDeclaration } from './definitions.ts';
import type { Exchange } from './exchange.ts';

function inequivalent(description: string, name: string, received: string, current: string): AmqpError {
  return preconditionFailed(
    `inequivalent arg '${name}' for ${description}: received ${received} but current is ${current}`,
  );
}

function checkSame<Value>(description: string, name: string, received: Value, current: Value): void {
  if (received !== current) throw inequivalent(description, name, `'${received}'`, `'${current}'`);
}

function withType(field: FieldValue | undefined): string {
  return field ? `the value '${display(field)}' of type '${TYPE_NAMES[field.type]}'` : 'none';
}

function checkSameArguments(
  description: string,
  names: Iterable<string>,
  received: FieldTable,
  current: FieldTable,
): void {
  for (const name of names) {
    if (name === QUEUE_TYPE_ARGUMENT) {
      checkSame(description, name, queueTypeOf(received), queueTypeOf(current));
      continue;
    }
    const ours = current.get(name);
    const theirs = received.get(name);
    if (ours && theirs) {
      if (comparable(ours) === comparable(theirs)) continue;
      throw inequivalent(description, name, `'${display(theirs)}'`, `'${display(ours)}'`);
    }
    if (ours || theirs) throw inequivalent(description, name, withType(theirs), withType(ours));
  }
}

export function checkEquivalentExchange({ definition, description }: Exchange, received: ExchangeDefinition): void {
  checkSame(description, 'type', received.type, definition.type);
  checkSame(description, 'durable', received.durable, definition.durable);
  checkSame(description, 'auto_delete', received.autoDelete, definition.autoDelete);
  checkSame(description, 'internal', received.internal, definition.internal);
  checkSameArguments(description, EXCHANGE_ARGUMENTS.keys(), received.arguments, definition.arguments);
}

export function checkEquivalentQueue(queue: Queue, received: QueueDeclaration, owner: QueueOwner | undefined): void {
  const { definition, description } = queue;
  if (queue.owner !== owner) throw queue.locked();
  // An exclusive queue is transient whatever its declaration says.
  if (!owner) checkSame(description, 'durable', received.durable, definition.durable);
  checkSame(description, 'auto_delete', received.autoDelete, definition.autoDelete);
  // RabbitMQ passes over an argument that belongs to another type of queue, although it refuses a new queue with one.
  const names = [...QUEUE_ARGUMENTS].flatMap(([name, { onlyFor }]) =>
    onlyFor?.includes(queue.type) === false ? [] : name,
  );
  // Of several differences, it names a classic queue's type last.
  if (queue.type === 'classic') names.push(...names.splice(names.indexOf(QUEUE_TYPE_ARGUMENT), 1));
  checkSameArguments(description, names, received.arguments, definition.arguments);
}
