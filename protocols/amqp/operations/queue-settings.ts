import { OperationError } from '../../../broker/operations/operation-error.ts';
import { checkName, Fields } from '../management/fields.ts';
import { queueFromJson } from '../management/resources/queues.ts';
import { POLICY_KEYS } from '../policies/policy-keys.ts';
import type { Queue } from '../queues/queue.ts';
import { type Actor, authorOf, policyGuard } from '../requests/permissions.ts';
import type { QueueDeclaration } from '../topology/definitions.ts';
import { integerOf, textField } from '../wire/field-value.ts';
import { readTable } from './attributes.ts';

export type Settings = Readonly<Record<string, unknown>>;

const SHORTHANDS = { type: 'x-queue-type', topic: 'x-topic' };

export function declarationOf(name: string, settings: Settings): QueueDeclaration {
  const fields = new Fields(settings).only('a queue', ['durable', 'autoDelete', 'type', 'topic', 'arguments']);
  const table = new Map(readTable(fields.object('arguments')));
  for (const [key, argument] of Object.entries(SHORTHANDS))
    if (fields.has(key)) table.set(argument, textField(fields.text(key)));
  const flags = { durable: fields.boolean('durable', true), auto_delete: fields.boolean('autoDelete', false) };
  return { ...queueFromJson(name, new Fields(flags)), arguments: table };
}

/** A policy with a key that does not suit the queue's type would be passed over as a whole. */
function keysFor({ type }: Queue): string[] {
  return [...POLICY_KEYS]
    .filter(([name, key]) => name !== 'alternate-exchange' && !key.hasNoEffect && key.onlyFor?.includes(type) !== false)
    .map(([name]) => name);
}

/** Of two limits the lower holds. Any other argument overrules a policy, except in a stream. */
function checkNotOverruled(queue: Queue, key: string, value: unknown): void {
  const argument = queue.definition.arguments.get(`x-${key}`);
  if (!argument || queue.type === 'stream' || (key === 'overflow' && queue.type === 'quorum')) return;
  const limit = integerOf(argument);
  if (limit !== undefined && typeof value === 'number' && (limit < 0 || value <= limit)) return;
  throw new OperationError('invalid', `${queue.description} was declared with x-${key}, which would overrule this`);
}

/** Only one policy applies to a queue, so it gets one of its own that outranks the present one and repeats its keys. */
export async function configure(actor: Actor, queue: Queue, settings: Settings): Promise<void> {
  new Fields(settings).only(`a ${queue.type} queue`, keysFor(queue));
  const { policies } = actor.virtualHost;
  const name = checkName("the name of the queue's policy", `queue:${queue.name}`);
  const present = queue.policy.name === undefined ? undefined : policies.get(queue.policy.name);
  const definition = new Map<string, unknown>(Object.entries(present?.definition ?? {}));
  for (const [key, value] of Object.entries(settings)) {
    if (value === null) {
      definition.delete(key);
    } else {
      checkNotOverruled(queue, key, value);
      definition.set(key, value);
    }
  }
  if (definition.size > 0) {
    const pattern = `^${queue.name.replace(/[\\^$.*+?()[\]{}|]/g, '\\$&')}$`;
    const priority = present ? present.priority + Number(present.name !== name) : 0;
    const policy = {
      name,
      pattern,
      applyTo: 'queues',
      priority,
      definition: Object.fromEntries(definition),
      author: authorOf(actor),
    };
    await policies.put(policy, policyGuard(actor));
  } else if (present?.name === name) {
    await policies.delete(name, policyGuard(actor));
  } else if (present) {
    throw new OperationError(
      'invalid',
      `that is all of the policy '${present.name}', and no policy can be empty; change its pattern`,
    );
  }
}
