import { createHash } from 'node:crypto';
import type { Pattern } from '../exchanges/router.ts';
import type { Queue } from '../queues/queue.ts';
import { encodeTable } from '../wire/field-table.ts';
import { sortedTable } from '../wire/field-value.ts';
import type { BindingDefinition } from './definitions.ts';
import type { Exchange } from './exchange.ts';

export interface Binding extends Pattern {
  readonly id: string;
  readonly exchange: Exchange;
  readonly queue: Queue;
}

/** The same for equal bindings, whatever the order of their arguments. Stored keys hold it, so it can never change. */
export function bindingId(definition: BindingDefinition): string {
  const { source, destinationType, destination, routingKey } = definition;
  return createHash('sha256')
    .update(JSON.stringify([source, destinationType, destination, routingKey]))
    .update(encodeTable(sortedTable(definition.arguments)))
    .digest('base64url');
}

export function bindingSurvivesRestart({ exchange, queue }: Binding): boolean {
  return exchange.definition.durable && queue.survivesRestart;
}

export function attach(binding: Binding): void {
  binding.exchange.add(binding);
  binding.queue.bindings.add(binding);
}

export function detach(binding: Binding): void {
  binding.exchange.remove(binding);
  binding.queue.bindings.delete(binding);
}

/** The auto-delete exchanges that would be left with no binding if these were removed. */
export function exchangesEmptiedBy(bindings: Iterable<Binding>): Exchange[] {
  const removed = new Map<Exchange, number>();
  for (const { exchange } of bindings) removed.set(exchange, (removed.get(exchange) ?? 0) + 1);
  return [...removed.keys()].filter((each) => each.definition.autoDelete && removed.get(each) === each.bindings.size);
}
