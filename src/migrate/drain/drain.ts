import { setTimeout as delay } from 'node:timers/promises';
import { CommandFailure, ExitCode } from '../../cli/command-line.ts';
import { printNote } from '../../cli/output/print.ts';
import { progressLine } from '../../cli/output/progress.ts';
import { table } from '../../cli/output/table.ts';
import { withAdmin } from '../../cli/remote/admin.ts';
import type { RemoteFlags } from '../../cli/remote/remote.ts';
import { ApiRefusal, ManagementApi, pathOf } from '../management-api.ts';
import { parseRabbitUrl, type RabbitFlags, rabbitApi, rabbitLoginOf } from '../rabbit-login.ts';
import { type Candidate, type DrainContext, QueueDrain, type QueueReport } from './queue-drain.ts';
import { Source } from './source.ts';

/** A retry queue refills the queues that have been emptied. Publishers could do so for ever. */
const MAX_ROUNDS = 10;
const FOLLOW_PAUSE_MS = 250;

export interface DrainFlags extends RemoteFlags, RabbitFlags {
  readonly from: string;
  readonly fromApi?: string;
  readonly queue?: readonly string[];
  readonly vhost?: string;
  readonly follow?: boolean;
  readonly allowConsumers?: boolean;
  readonly allowVolatile?: boolean;
  /** In milliseconds. */
  readonly wait: number;
  readonly dryRun?: boolean;
  readonly json?: boolean;
}

interface ListedQueue {
  readonly name: string;
  readonly type?: string;
}

async function listQueues(api: ManagementApi, vhost: string, side: string): Promise<ListedQueue[]> {
  try {
    return await api.json(`${pathOf('queues', vhost)}?columns=name,type`);
  } catch (error) {
    if (!(error instanceof ApiRefusal) || error.status !== 404) throw error;
    throw new CommandFailure(`the ${side} has no virtual host '${vhost}'`, ExitCode.notFound);
  }
}

function candidatesOf(listed: readonly ListedQueue[], named: readonly string[] | undefined): Candidate[] {
  const streams = new Set(listed.filter(({ type }) => type === 'stream').map(({ name }) => name));
  const names = new Set(named ?? listed.map(({ name }) => name).sort());
  if (names.size === 0) {
    throw new CommandFailure('there is no queue to drain; import the definitions first', ExitCode.notFound);
  }
  return [...names].map((name) => ({ name, isStream: streams.has(name), isNamed: named !== undefined }));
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

async function runRounds(queues: readonly QueueDrain[], flags: DrainFlags, context: DrainContext): Promise<void> {
  const { signal, onProgress } = context;
  const noteBlocker = blockerNotes();
  for (const queue of queues) await queue.round(true);
  if (flags.dryRun) return;
  for (let round = 0; !signal.aborted && (flags.follow || round < MAX_ROUNDS); round++) {
    const before = sumOf(queues, 'taken');
    for (const queue of queues) await queue.round(signal.aborted);
    if (flags.follow) queues.forEach(noteBlocker);
    onProgress();
    if (sumOf(queues, 'taken') > before) continue;
    if (!flags.follow) break;
    await delay(FOLLOW_PAUSE_MS);
  }
  for (const queue of queues) await queue.round(true);
}

export function drainText(reports: readonly QueueReport[], flags: DrainFlags): string {
  const rows = reports.map(({ queue, status, waiting, moved, left, target, reasons }) => {
    return [queue, status, waiting, moved, left, target, reasons.join('; ')];
  });
  const total = (count: 'moved' | 'left'): number => reports.reduce((sum, report) => sum + report[count], 0);
  const countOf = (wanted: string): number => reports.filter(({ status }) => status === wanted).length;
  const outcome = flags.dryRun ? 'Dry run, nothing was moved' : `Moved ${total('moved')}`;
  const ending = `${total('left')} left at the source; queues: ${countOf('failed')} failed, ${countOf('skipped')} skipped`;
  const caveat =
    flags.fromApi || flags.queue ? '' : "Only the target's queues were looked for; --from-api finds all.\n";
  return `${table(['QUEUE', 'STATUS', 'WAITING', 'MOVED', 'LEFT', 'TARGET', 'NOTES'], rows)}\n\n${outcome}; ${ending}.\n${caveat}`;
}

/** After the signal it stores what it holds, and reports. */
export async function drain(flags: DrainFlags, signal: AbortSignal): Promise<QueueReport[]> {
  const url = parseRabbitUrl(flags.from, 'amqp', '--from');
  const login = await rabbitLoginOf(url, flags);
  const sourceApi = flags.fromApi && rabbitApi(parseRabbitUrl(flags.fromApi, 'http', '--from-api'), login);
  const { allowVolatile = false, allowConsumers = false, dryRun: isDryRun = false } = flags;
  const target = await withAdmin(flags, async (client, remote) => {
    if (allowVolatile || (await client.overview()).mode !== 'memory') return new ManagementApi(remote);
    throw new CommandFailure('the target keeps its messages only in memory; to accept that, add --allow-volatile');
  });
  const source = await Source.connect(url, login);
  try {
    const targetVhost = flags.vhost ?? source.vhost;
    const atTarget = await listQueues(target, targetVhost, 'target');
    const listed = sourceApi ? await listQueues(sourceApi, source.vhost, 'source') : atTarget;
    const show = progressLine();
    const onProgress = (): void => show(() => `moved ${sumOf(queues, 'taken')}, ${sumOf(queues, 'left')} to go`);
    const settings = { allowVolatile, allowConsumers, isDryRun, waitMs: flags.wait };
    const context: DrainContext = { ...settings, source, target, targetVhost, signal, onProgress };
    const queues = candidatesOf(listed, flags.queue).map((candidate) => new QueueDrain(candidate, context));
    await runRounds(queues, flags, context).catch((error: unknown) => {
      if (!(error instanceof CommandFailure)) throw error;
      const progress = `${sumOf(queues, 'taken')} were moved, and the drain can be run again`;
      throw new CommandFailure(`${error.message}; ${progress}`, error.exitCode);
    });
    return queues.map((queue) => queue.report());
  } finally {
    await source.close();
  }
}
