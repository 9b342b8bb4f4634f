import type { BacklogId, BacklogSource } from '../../broker/operations/backlog-source.ts';
import type { ByKind } from '../../broker/operations/by-kind.ts';
import { invalid, notFound } from './errors.ts';
import { unknownName } from './input.ts';
import type { Call } from './route.ts';

export function ofKind<Item>(items: ByKind<Item>, kind: string): Promise<Item> {
  return items.get(kind) ?? Promise.reject(notFound(unknownName('kind', kind, items.kinds)));
}

/** The backlog that the path names. `topic` is part of a subscription's name, and otherwise can only narrow a search. */
export async function backlogOf(
  call: Call<{ topic?: string }>,
  { isSearch = false } = {},
): Promise<{ source: BacklogSource; id: BacklogId }> {
  const [kind, scope, name] = [call.parameter('kind'), call.parameter('scope'), call.parameter('name')];
  const source = await ofKind(call.broker.operations.backlogs, kind);
  const { topic } = call.query;
  call.note({ topic });
  if (source.isPerTopic) return { source, id: { kind, scope, name, topic } };
  // Whoever purges one of a group's topics must not lose them all.
  if (topic !== undefined && !isSearch) throw invalid(`a ${kind} is not named by a topic; leave out that parameter`);
  return { source, id: { kind, scope, name } };
}
