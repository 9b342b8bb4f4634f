import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import type { BacklogId, Move, Moved } from '../../admin/types.ts';
import { counted } from '../../printable.ts';
import { askFirst, type CommonFlags, destroys, type Result } from './action.ts';
import { movesTable, titleOf } from './backlog-text.ts';
import { count, signedCount, timeMs, usageFailure } from './flag-values.ts';
import type { KindName } from './reader-kinds.ts';

interface SeekFlags extends CommonFlags {
  readonly topic?: string;
  readonly partition?: number;
  readonly to?: Move['to'];
  readonly by?: number;
  readonly force?: boolean;
  readonly dryRun?: boolean;
}

export const PLACES = 'earliest, latest, an offset, a time such as 2026-03-01T09:30Z, or an age such as 15m';

export function place(text: string): Exclude<Move['to'], { by: number }> {
  if (text === 'earliest' || text === 'latest') return text;
  return /^\d+$/.test(text) ? { offset: count(text) } : { timeMs: timeMs(text) };
}

export function addSeekFlags(command: Command, kind: KindName): Command {
  if (kind === 'group') command.option('--topic <name>', 'only in this topic; a group that does not exist is created');
  return destroys(command)
    .option('--partition <number>', 'only in this partition', count)
    .option('--to <place>', PLACES, place)
    .option('--by <count>', 'so many messages from where it is, and backwards if negative', signedCount)
    .option('--dry-run', 'only say what would happen');
}

function effectOf(moved: readonly Moved[]): string {
  const total = (field: 'repeated' | 'skipped'): number => moved.reduce((sum, move) => sum + move[field], 0);
  return `get ${counted(total('repeated'), 'message')} again, and pass over ${total('skipped')}`;
}

export async function seek(client: AdminClient, flags: SeekFlags, id: BacklogId): Promise<Result> {
  const { topic, partition, by, force, dryRun } = flags;
  if ((flags.to === undefined) === (by === undefined)) throw usageFailure('give one of --to and --by');
  const moves = [{ topic, partition, to: flags.to ?? { by: by ?? 0 } }];
  if (!dryRun) {
    await askFirst(flags, 'move it', async () => {
      const { moved } = await client.seek(id, moves, { force, dryRun: true });
      return `This makes ${titleOf(id)} ${effectOf(moved)}.`;
    });
  }
  const { moved } = await client.seek(id, moves, { force, dryRun });
  const summary = dryRun ? `Nothing was changed. It would ${effectOf(moved)}.` : `It will ${effectOf(moved)}.`;
  return { json: moved, text: `${movesTable(moved)}\n${summary}`.trimStart() };
}
