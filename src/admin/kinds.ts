import type { BacklogId, BacklogSource } from '../../broker/operations/backlog-source.ts';
import type { ByKind } from '../../broker/operations/by-kind.ts';
import { notFound } from './errors.ts';
import { unknownName } from './input.ts';
import type { Call } from './route.ts';

export function ofKind<Item>(items: ByKind<Item>, kind: string): Promise<Item> {
  return items.get(kind) ?? Promise.reject(notFound(unknownName('kind', kind, items.kinds)));
}

/** The backlog that the path names. */
export async function backlogOf(call: Call<{ topic?: string }>): Promise<{ source: BacklogSource; id: BacklogId }> {
  const { topic } = call.query;
  const id = { kind: call.parameter('kind'), scope: call.parameter('scope'), name: call.parameter('name'), topic };
  call.note({ topic });
  return { source: await ofKind(call.broker.operations.backlogs, id.kind), id };
}
