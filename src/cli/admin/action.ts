import type { Command } from 'commander';
import { type AdminClient, AdminError } from '../../admin/client.ts';
import { MAX_BACKLOG_PAGE_SIZE, MAX_PAGE_SIZE } from '../../admin/limits.ts';
import type { BacklogPage, BacklogsQuery, Page } from '../../admin/types.ts';
import { nearestName } from '../../nearest-name.ts';
import { CommandFailure, ExitCode } from '../command-line.ts';
import { confirm } from '../output/confirm.ts';
import { print, printJson } from '../output/print.ts';
import { withAdmin } from '../remote/admin.ts';
import { addRemoteFlags, type RemoteFlags } from '../remote/remote.ts';

const EXIT_CODES = `
Exit code: 0 done, 1 failed or not confirmed, 2 bad usage, 3 done in part or a limit passed, 4 not found, 5 login or rights
refused, 6 exists or in use, 7 broker unreachable.`;

export interface CommonFlags extends RemoteFlags {
  readonly json?: boolean;
  readonly yes?: boolean;
}

/** What a command has to show: `json` for scripts, and `text` for people. */
export interface Result {
  readonly json: unknown;
  readonly text: string;
  /** What is missing or wrong, which makes the exit code 3. */
  readonly problems?: readonly string[];
}

function nameForceFlag(command: Command, error: unknown): never {
  const mayForce = command.options.some(({ long }) => long === '--force') && !command.getOptionValue('force');
  if (!mayForce || !(error instanceof AdminError) || error.code !== 'busy') throw error;
  throw new CommandFailure(`${error.reason} with --force`, ExitCode.conflict);
}

/** Gives a command the common flags and its work, which gets the command's arguments last. */
export function runsOnBroker<Flags extends object, Words extends unknown[] = []>(
  command: Command,
  work: (client: AdminClient, flags: Flags & CommonFlags, ...words: Words) => Promise<Result | undefined>,
): void {
  addRemoteFlags(command.option('--json', 'print JSON')).addHelpText('after', EXIT_CODES);
  command.action(async () => {
    const flags = command.opts<Flags & CommonFlags>();
    const result = await withAdmin(flags, (client) =>
      work(client, flags, ...(command.processedArgs as Words)).catch((error) => nameForceFlag(command, error)),
    );
    if (!result) return;
    if (flags.json) printJson(result.json);
    else print(`${result.text}\n`);
    if (result.problems?.length)
      throw new CommandFailure(result.problems.map((each) => each.replace(/\.$/, '')).join('; '), ExitCode.problems);
  });
}

export function destroys(command: Command): Command {
  return command.option('-y, --yes', 'do not ask');
}

/** `warning` is asked for only if someone is to read it. */
export async function askFirst(
  flags: CommonFlags,
  deed: string,
  warning: () => string | Promise<string>,
): Promise<void> {
  if (!flags.yes) await confirm(deed, await warning());
}

/** The last page, with the items of all. */
export async function allPages<Answer extends Page<unknown>>(
  pageAt: (query: { offset: number; limit: number }) => Promise<Answer>,
  pageSize = MAX_PAGE_SIZE,
): Promise<Answer> {
  const items: unknown[] = [];
  for (;;) {
    const page = await pageAt({ offset: items.length, limit: pageSize });
    items.push(...page.items);
    if (page.items.length === 0 || items.length >= page.total) return { ...page, items };
  }
}

/** By name, since an order that changes between pages would lose rows. */
export function allBacklogs(client: AdminClient, query: BacklogsQuery): Promise<BacklogPage> {
  return allPages((page) => client.backlogs({ ...query, ...page }), MAX_BACKLOG_PAGE_SIZE);
}

/** If `name` turns out not to exist, the refusal names the nearest that does. */
export async function suggesting<Value>(
  name: string,
  list: () => Promise<Page<{ readonly name: string }>>,
  work: () => Promise<Value>,
): Promise<Value> {
  try {
    return await work();
  } catch (error) {
    if (!(error instanceof AdminError) || error.status !== 404) throw error;
    const names = await list().then(
      ({ items }) => items.map((item) => item.name),
      (): string[] => [],
    );
    if (names.length === 0 || names.includes(name)) throw error;
    throw new CommandFailure(
      `${error.reason}; the nearest is ${JSON.stringify(nearestName(name, names))}`,
      ExitCode.notFound,
    );
  }
}
