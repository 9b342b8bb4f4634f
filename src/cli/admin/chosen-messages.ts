import type { Command } from 'commander';
import type { AdminClient } from '../../admin/client.ts';
import { MAX_MESSAGES } from '../../admin/limits.ts';
import type { BacklogId, Outcome } from '../../admin/types.ts';
import { counted } from '../../printable.ts';
import { printNote } from '../output/print.ts';
import { progressLine } from '../output/progress.ts';
import { paragraphs, table } from '../output/table.ts';
import { askFirst, type CommonFlags, destroys, type Result } from './action.ts';
import { titleOf } from './backlog-text.ts';
import { usageFailure } from './flag-values.ts';
import { pagesOf } from './message-pages.ts';

/** Their ids are held in memory. */
const MAX_CHOSEN = 1_000_000;

interface ChoiceFlags extends CommonFlags {
  readonly all?: boolean;
  readonly key?: string;
  readonly text?: string;
  readonly force?: boolean;
  readonly to?: string;
}

export function addChoiceFlags(command: Command): Command {
  return destroys(command)
    .argument('[ids...]', 'as headrace peek shows them')
    .option('--key <key>', 'instead, all that have this key or routing key')
    .option('--text <text>', 'instead, all that hold this text')
    .option('--all', 'instead, all that wait');
}

/** All are chosen before any is touched, so a replayed message that dies again is not met a second time. */
async function chosenIds(
  client: AdminClient,
  flags: ChoiceFlags,
  id: BacklogId,
  given: readonly string[],
): Promise<readonly string[]> {
  const { key, text } = flags;
  const ways = [given.length > 0, flags.all, (key ?? text) !== undefined].filter(Boolean);
  if (ways.length !== 1) throw usageFailure('choose messages in one way: by id, by --key or --text, or with --all');
  if (given.length > 0) return given;
  // As an unset shell variable leaves it.
  if (text === '') throw usageFailure('--text is empty, which every message would match; --all chooses those');
  const ids: string[] = [];
  const showProgress = progressLine();
  const query = { key, text, limit: MAX_MESSAGES, maxValueBytes: 0 };
  for await (const messages of pagesOf((page) => client.backlogMessages(id, page), query)) {
    ids.push(...messages.map((message) => message.id));
    if (ids.length > MAX_CHOSEN) throw usageFailure(`over ${MAX_CHOSEN} messages match; choose fewer`);
    showProgress(() => `Found ${counted(ids.length, 'message')}`);
  }
  return ids;
}

/** However it ends, it says how far it got. Ctrl-C lets the part under way finish, and a second one does not. */
async function inParts(
  ids: readonly string[],
  done: string,
  act: (part: readonly string[]) => Promise<Outcome>,
): Promise<Result> {
  const outcomes: Outcome[] = [];
  const showProgress = progressLine();
  let isInterrupted = false;
  const interrupt = (): void => {
    isInterrupted = true;
    printNote('Stopping after the messages that are under way.');
  };
  process.once('SIGINT', interrupt);
  let start = 0;
  try {
    for (; start < ids.length && !isInterrupted; start += MAX_MESSAGES) {
      showProgress(() => `${done} ${start} of ${ids.length}`);
      outcomes.push(await act(ids.slice(start, start + MAX_MESSAGES)));
    }
  } catch (error) {
    const count = outcomes.reduce((sum, each) => sum + each.done.length, 0);
    if (count > 0) printNote(`${counted(count, 'message')} had been ${done.toLowerCase()} before this:`);
    throw error;
  } finally {
    process.off('SIGINT', interrupt);
  }
  const outcome = { done: outcomes.flatMap((each) => each.done), failed: outcomes.flatMap((each) => each.failed) };
  const failures = table(
    ['ID', 'REASON'],
    outcome.failed.map(({ id, reason }) => [id, reason]),
  );
  return {
    json: outcome,
    text: paragraphs(`${done} ${counted(outcome.done.length, 'message')}.`, failures),
    problems: [
      ...(failures ? [`${counted(outcome.failed.length, 'message')} could not be ${done.toLowerCase()}`] : []),
      ...(start < ids.length ? [`interrupted, with ${counted(ids.length - start, 'message')} left as before`] : []),
    ],
  };
}

export async function skip(
  client: AdminClient,
  flags: ChoiceFlags,
  id: BacklogId,
  given: readonly string[],
): Promise<Result> {
  const ids = await chosenIds(client, flags, id, given);
  const warning = (): string => `This gives up ${counted(ids.length, 'message')} of ${titleOf(id)}.`;
  if (ids.length > 0) await askFirst(flags, 'skip them', warning);
  return inParts(ids, 'Skipped', (part) => client.skip(id, part, { force: flags.force }));
}

export async function replay(
  client: AdminClient,
  flags: ChoiceFlags,
  id: BacklogId,
  given: readonly string[],
): Promise<Result> {
  const ids = await chosenIds(client, flags, id, given);
  const warning = (): string =>
    `This moves ${counted(ids.length, 'message')} out of ${titleOf(id)}, to be delivered again.`;
  // Nothing is lost, so only a choice whose extent the user has not seen is confirmed.
  if (given.length === 0 && ids.length > 0) await askFirst(flags, 'replay them', warning);
  return inParts(ids, 'Replayed', (part) => client.replay(id, part, flags.to));
}
