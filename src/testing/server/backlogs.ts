import type { BacklogDetail, BacklogId, BacklogSource } from '../../../broker/operations/backlog-source.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { BrokerView } from '../../../protocols/handler.ts';
import { quoted } from '../../printable.ts';
import { suggestion } from './command.ts';

export async function sourceOf({ operations }: BrokerView, { kind }: BacklogId): Promise<BacklogSource> {
  const source = await operations.backlogs.get(kind);
  if (!source) throw new Error(`no protocol has a ${kind}`);
  return source;
}

export function missing(kind: string, name: string, known: readonly string[]): OperationError {
  return new OperationError('not_found', `there is no ${kind} ${quoted(name)}${suggestion(name, known)}`);
}

/** Names the nearest if there is no such one. */
export async function describeBacklog(view: BrokerView, id: BacklogId): Promise<BacklogDetail> {
  const source = await sourceOf(view, id);
  try {
    return await source.describe('broker', id);
  } catch (error) {
    if (!(error instanceof OperationError && error.code === 'not_found')) throw error;
    const known = (await source.list('broker', { scope: id.scope })).map(({ name }) => name);
    throw known.includes(id.name) ? error : missing(id.kind, id.name, known);
  }
}
