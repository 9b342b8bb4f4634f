import type { Command } from 'commander';
import { duration } from '../../config/value-types.ts';
import { CopyFailure, type FailureKind } from '../../migrate/kafka/client/failure.ts';
import type { CopyReport } from '../../migrate/kafka/report.ts';
import { repeated } from '../admin/flag-values.ts';
import { addSubcommand, CommandFailure, ExitCode } from '../command-line.ts';
import { type AccessFlags, addAccessFlags, resolveSource, resolveTarget } from '../migrate/kafka-access.ts';
import { reportText } from '../migrate/kafka-text.ts';
import { print, printJson, printNote } from '../output/print.ts';
import { progressLine } from '../output/progress.ts';

const FOLLOW_PAUSE_MS = 2000;
const STOP_SIGNALS = ['SIGINT', 'SIGTERM'] as const;
const EXIT_CODES: Readonly<Record<FailureKind, number>> = ExitCode;

const HELP = `
Run it again at any time: it goes on from where it stopped, and a run that is still going ends.

Exit code: 0 if everything is copied and nothing has happened on the source since, 3 if a topic or group failed or is
behind, 5 if a login or right is refused, 6 if another run took over, 7 if a broker stayed out of reach.`;

interface Flags extends AccessFlags {
  readonly topic?: string[];
  readonly excludeTopic?: string[];
  readonly group?: string[];
  readonly excludeGroup?: string[];
  readonly follow?: boolean;
  readonly dryRun?: boolean;
  readonly retryFor: string;
  readonly json?: boolean;
}

/** The first signal asks for a last pass. A second ends the process, which is safe at any moment. */
function untilSignalled(): AbortSignal {
  const stopping = new AbortController();
  const stop = (): void => {
    for (const signal of STOP_SIGNALS) process.off(signal, stop);
    printNote('making one last pass');
    stopping.abort();
  };
  for (const signal of STOP_SIGNALS) process.on(signal, stop);
  return stopping.signal;
}

async function copy(flags: Flags): Promise<CopyReport> {
  const retryMs = duration.parse(flags.retryFor);
  if (retryMs === undefined) throw new CommandFailure(`--retry-for must be ${duration.expected}`, ExitCode.usage);
  const { Cluster } = await import('../../migrate/kafka/client/cluster.ts');
  const { copyKafka } = await import('../../migrate/kafka/copy-kafka.ts');
  const onProgress = progressLine();
  const patience = { retryMs, onRetry: (reason: string) => onProgress(() => `trying again: ${reason}`) };
  const source = new Cluster('the source', await resolveSource(flags), patience);
  const target = new Cluster('Headrace', await resolveTarget(flags), patience);
  return copyKafka(source, target, {
    topics: { include: flags.topic ?? [], exclude: flags.excludeTopic ?? [] },
    groups: { include: flags.group ?? [], exclude: flags.excludeGroup ?? [] },
    isDryRun: flags.dryRun === true,
    follow: flags.follow ? { pauseMs: FOLLOW_PAUSE_MS, until: untilSignalled() } : undefined,
    onProgress,
    onNote: printNote,
  });
}

async function migrate(flags: Flags): Promise<void> {
  const report = await copy(flags).catch((error) => {
    throw error instanceof CopyFailure ? new CommandFailure(error.message, EXIT_CODES[error.kind]) : error;
  });
  if (flags.json) printJson(report);
  else print(reportText(report));
  if (!report.isComplete) process.exitCode = ExitCode.problems;
}

export function defineMigrateKafka(parent: Command): void {
  const command = addSubcommand(parent, 'kafka', "copy a Kafka cluster's topics, configs, records and group offsets")
    .option('--topic <name>', 'copy only this topic; * stands for any text; may be repeated', repeated)
    .option('--exclude-topic <name>', 'leave this topic out, likewise', repeated)
    .option('--group <id>', "copy only this group's offsets, likewise", repeated)
    .option('--exclude-group <id>', 'leave this group out, likewise', repeated)
    .addOption(
      parent
        .createOption('--follow', 'keep up with the source until Ctrl-C, then make a last pass')
        .conflicts('dryRun'),
    )
    .option('--dry-run', 'say what would be copied, and change nothing')
    .option('--retry-for <duration>', 'how long to wait for a broker or leader that goes away', '60s')
    .option('--json', 'print the report as JSON')
    .addHelpText('after', HELP);
  addAccessFlags(command).action(migrate);
}
