import { createHash } from 'node:crypto';
import type { Queue } from '../queues/queue.ts';
import { encodeTable } from '../wire/field-table.ts';
import { sortedTable } from '../wire/field-value.ts';
import type { BindingDefinition } from './definitions.ts';
import { Exchange } from './exchange.ts';

export interface Binding extends BindingDefinition {
  readonly id: string;
  /** The source. */
  readonly exchange: Exchange;
  readonly target: Queue | Exchange;
}

/** The same for equal bindings, whatever the order of their arguments. Stored keys hold it, so it can never change. */
export function bindingId(definition: BindingDefinition): string {
  const { source, destinationType, destination, routingKey } = definition;
  return createHash('sha256')
    .update(JSON.stringify([source, destinationType, destination, routingKey]))
    .update(encodeTable(sortedTable(definition.arguments)))
    .digest('base64url');
}

export function bindingSurvivesRestart({ exchange, target }: Binding): boolean {
  return exchange.survivesRestart && target.survivesRestart;
}

function bindingsTo(target: Queue | Exchange): Set<Binding> {
  return target instanceof Exchange ? target.incoming : target.bindings;
}

export function attach(binding: Binding): void {
  binding.exchange.add(binding);
  bindingsTo(binding.target).add(binding);
}

export function detach(binding: Binding): void {
  binding.exchange.remove(binding);
  bindingsTo(binding.target).delete(binding);
}
