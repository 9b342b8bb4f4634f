import { setTimeout as delay } from 'node:timers/promises';
import { CommandFailure, ExitCode } from '../../cli/command-line.ts';
import { printNote } from '../../cli/output/print.ts';
import { progressLine } from '../../cli/output/progress.ts';
import { table } from '../../cli/output/table.ts';
import { withAdmin } from '../../cli/remote/admin.ts';
import type { RemoteFlags } from '../../cli/remote/remote.ts';
import { checkDurable } from '../durable-target.ts';
import { ManagementApi } from '../management-api.ts';
import { parseRabbitUrl, type RabbitFlags, rabbitApi, rabbitLoginOf } from '../rabbit-login.ts';
import { Listings } from './listings.ts';
import type { DrainContext, QueueDrain, QueueReport } from './queue-drain.ts';
import { Roster } from './roster.ts';
import { Source } from './source.ts';

/** A retry queue refills the queues that have been emptied. Publishers could do so for ever. */
const MAX_ROUNDS = 10;
const FOLLOW_PAUSE_MS = 250;
const LISTING_INTERVAL_MS = 10_000;

export interface DrainFlags extends RemoteFlags, RabbitFlags {
  readonly from: string;
  readonly fromApi?: string;
  readonly queue?: readonly string[];
  readonly leave?: readonly string[];
  readonly vhost?: string;
  readonly follow?: boolean;
  readonly allowConsumers?: boolean;
  readonly allowVolatile?: boolean;
  readonly allowLowLimit?: boolean;
  /** In milliseconds. */
  readonly wait: number;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

const sumOf = (queues: readonly QueueDrain[], count: 'taken' | 'left'): number =>
  queues.reduce((sum, queue) => sum + queue[count], 0);

/** A drain that follows has no end at which to say what is in its way. */
function blockerNotes(): (queue: QueueDrain) => void {
  const shown = new Map<QueueDrain, string | undefined>();
  return (queue) => {
    const { name, blocker } = queue;
    if (blocker !== shown.get(queue)) printNote(`${name}: ${blocker ?? 'going on'}`);
    shown.set(queue, blocker);
  };
}

async function runRounds(roster: Roster, flags: DrainFlags, context: DrainContext): Promise<void> {
  const { signal, onProgress } = context;
  const noteBlocker = blockerNotes();
  if (!flags.dryRun) for (const queue of roster.queues) await queue.round(true);
  let listedAtMs = performance.now();
  for (let round = 0; !flags.dryRun && !signal.aborted && (flags.follow || round < MAX_ROUNDS); round++) {
    if (performance.now() - listedAtMs >= LISTING_INTERVAL_MS) {
      await roster.refresh();
      listedAtMs = performance.now();
    }
    const { queues } = roster;
    const before = sumOf(queues, 'taken');
    for (const queue of queues) await queue.round(signal.aborted);
    if (flags.follow) queues.forEach(noteBlocker);
    onProgress();
    if (sumOf(queues, 'taken') > before) continue;
    if (!flags.follow) break;
    await delay(FOLLOW_PAUSE_MS);
  }
  await roster.lookForHidden();
  for (const queue of roster.queues) await queue.round(true);
}

export function drainText(reports: readonly QueueReport[], flags: DrainFlags): string {
  const rows = reports.map(({ queue, status, waiting, moved, left, target, reasons }) => {
    if (status === 'skipped') return [queue, status, null, moved, left || null, target, reasons.join('; ')];
    return [queue, status, waiting, moved, left, target, reasons.join('; ')];
  });
  const total = (count: 'moved' | 'left'): number => reports.reduce((sum, report) => sum + report[count], 0);
  const countOf = (wanted: string): number => reports.filter(({ status }) => status === wanted).length;
  const outcome = flags.dryRun ? 'Dry run, nothing was moved' : `Moved ${total('moved')}`;
  const besides = countOf('skipped') > 0 ? ', besides what is skipped' : '';
  const ending = `${total('left')} left at the source${besides}; queues: ${countOf('failed')} failed, ${countOf('skipped')} skipped`;
  const unseen = flags.queue ? '' : 'queues that the target lacks and ';
  const caveat = flags.fromApi ? '' : `Without --from-api, ${unseen}messages that other clients hold are not seen.\n`;
  return `${table(['QUEUE', 'STATUS', 'WAITING', 'MOVED', 'LEFT', 'TARGET', 'NOTES'], rows)}\n\n${outcome}; ${ending}.\n${caveat}`;
}

/** After the signal it stores what it holds, and reports. */
export async function drain(flags: DrainFlags, signal: AbortSignal): Promise<QueueReport[]> {
  const url = parseRabbitUrl(flags.from, 'amqp', '--from');
  const login = await rabbitLoginOf(url, flags);
  const sourceApi = flags.fromApi ? rabbitApi(parseRabbitUrl(flags.fromApi, 'http', '--from-api'), login) : undefined;
  const { allowVolatile = false, allowConsumers = false, allowLowLimit = false, dryRun: isDryRun = false } = flags;
  const target = await withAdmin(flags, async (client, remote) => {
    checkDurable(await client.overview(), flags);
    return new ManagementApi(remote);
  });
  const source = await Source.connect(url, login);
  try {
    const targetVhost = flags.vhost ?? source.vhost;
    const show = progressLine();
    const total = (count: 'taken' | 'left'): number => sumOf(roster.queues, count);
    const onProgress = (): void => show(() => `moved ${total('taken')}, ${total('left')} to go`);
    const settings = { allowVolatile, allowConsumers, allowLowLimit, isDryRun, waitMs: flags.wait };
    const context: DrainContext = { ...settings, source, target, targetVhost, signal, onProgress };
    const atTarget = new Listings(target, targetVhost, 'target');
    const atSource = sourceApi && new Listings(sourceApi, source.vhost, 'source');
    // This fails if the target lacks the virtual host.
    if (atSource) await atTarget.queues();
    const roster: Roster = new Roster({ atSource, atTarget, named: flags.queue, leftOut: flags.leave ?? [] }, context);
    await roster.refresh();
    if (roster.queues.length === 0) {
      throw new CommandFailure('there is no queue to drain; import the definitions first', ExitCode.notFound);
    }
    await runRounds(roster, flags, context).catch((error: unknown) => {
      if (!(error instanceof CommandFailure)) throw error;
      const progress = `${total('taken')} were moved, and the drain can be run again`;
      throw new CommandFailure(`${error.message}; ${progress}`, error.exitCode);
    });
    return roster.report();
  } finally {
    await source.close();
  }
}
