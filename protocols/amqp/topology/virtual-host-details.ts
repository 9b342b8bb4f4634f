import type { Queue } from '../queues/queue.ts';
import { textField } from '../wire/field-value.ts';
import { QUEUE_TYPE_ARGUMENT, type QueueType } from './arguments.ts';
import type { QueueDeclaration } from './definitions.ts';
import { RESERVED_PREFIX } from './names.ts';

export interface VirtualHostDetails {
  readonly description: string;
  readonly tags: readonly string[];
  readonly defaultQueueType: QueueType;
}

export const NO_DETAILS: VirtualHostDetails = { description: '', tags: [], defaultQueueType: 'classic' };

export function updatedDetails(current: VirtualHostDetails, changes: Partial<VirtualHostDetails>): VirtualHostDetails {
  const { description = current.description, tags = current.tags } = changes;
  return { description, tags, defaultQueueType: changes.defaultQueueType ?? current.defaultQueueType };
}

/** The host's default type goes to a shared queue that names none and could be of it, unless it exists as another. */
export function withDefaultQueueType(
  declaration: QueueDeclaration,
  { defaultQueueType: type }: VirtualHostDetails,
  existing: Queue | undefined,
): QueueDeclaration {
  const { name, durable, autoDelete, arguments: table } = declaration;
  if (type === 'classic' || table.has(QUEUE_TYPE_ARGUMENT) || (existing && existing.type !== type)) return declaration;
  if (!durable || autoDelete || name.startsWith(RESERVED_PREFIX)) return declaration;
  return { ...declaration, arguments: new Map(table).set(QUEUE_TYPE_ARGUMENT, textField(type)) };
}
