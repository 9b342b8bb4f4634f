import { type Command, InvalidArgumentError, Option } from 'commander';
import { duration } from '../../config/value-types.ts';
import type { DefinitionsFlags } from '../../migrate/definitions.ts';
import type { DrainFlags } from '../../migrate/drain/drain.ts';
import type { HandoverFlags } from '../../migrate/handover.ts';
import { addSourceTlsFlags } from '../../migrate/source-tls.ts';
import { addSubcommand, ExitCode } from '../command-line.ts';
import { print, printJson } from '../output/print.ts';
import { addRemoteFlags } from '../remote/remote.ts';
import { defineMigrateKafka } from './migrate-kafka.ts';

const DEFAULT_WAIT_MS = 30_000;

function addRabbitFlags(command: Command): Command {
  command
    .optionsGroup('Reaching RabbitMQ:')
    .option('--from-user <name>', "who to log in as (default: the URL's, or guest)")
    .option('--from-password-file <file>', "holds the password (default: the URL's, or $HEADRACE_FROM_PASSWORD)");
  return addRemoteFlags(addSourceTlsFlags(command));
}

function defineDefinitions(parent: Command): void {
  const command = addSubcommand(parent, 'definitions', "import RabbitMQ's users, queues and the rest, all or nothing")
    .argument('<file|url>', "an export, - for standard input, or RabbitMQ's management URL")
    .option('--vhost <name>', 'the virtual host for entries that name none (default: the one exported, or /)')
    .option('--dry-run', 'report, and change nothing')
    .option('--json', 'print JSON')
    .addHelpText('after', '\nExit code: 0 if it was imported, or would be; 1 if an entry is refused.');
  addRabbitFlags(command).action(async (location: string, flags: DefinitionsFlags) => {
    const { migrateDefinitions, definitionsText, isRefused } = await import('../../migrate/definitions.ts');
    const report = await migrateDefinitions(location, flags);
    if (flags.json) printJson(report);
    else print(definitionsText(report));
    if (isRefused(report)) process.exitCode = ExitCode.failure;
  });
}

function parseDuration(text: string): number {
  const ms = duration.parse(text);
  if (ms === undefined) throw new InvalidArgumentError(`It must be ${duration.expected}.`);
  return ms;
}

function defineDrain(parent: Command): void {
  const command = addSubcommand(parent, 'drain', "move a virtual host's waiting messages out of RabbitMQ")
    .requiredOption('--from <url>', 'RabbitMQ, as amqp://USER@HOST:PORT/VHOST or amqps://')
    .option('--from-api <url>', "its management URL, to find its queues (default: take the target's)")
    .option('--queue <name...>', 'only these queues')
    .option('--leave <name...>', 'queues, streams and delayed exchanges whose messages may stay behind')
    .option('--vhost <name>', "the target's virtual host (default: the source's)")
    .option('--follow', 'go on moving what arrives, until Ctrl-C')
    .addOption(
      new Option('--wait <duration>', 'for a full target queue to make room, and for unacknowledged messages')
        .argParser(parseDuration)
        .default(DEFAULT_WAIT_MS, '30s'),
    )
    .option('--allow-consumers', 'also drain queues that others are reading, which gives up their order')
    .option('--allow-volatile', 'also drain into memory, or from a durable queue into a transient one')
    .option('--allow-low-limit', 'also drain quorum queues whose delivery limit an interrupted drain could exceed')
    .option('--dry-run', 'count and check, and move nothing')
    .option('--json', 'print JSON')
    .addHelpText(
      'after',
      '\nExit code: 0 if every count adds up and nothing is left; 3 if a queue is listed as failed.',
    );
  addRabbitFlags(command).action(async (flags: DrainFlags) => {
    const { drain, drainText } = await import('../../migrate/drain/drain.ts');
    const stop = new AbortController();
    // A second one ends the process.
    for (const signal of ['SIGINT', 'SIGTERM']) process.once(signal, () => stop.abort());
    const queues = await drain(flags, stop.signal);
    if (flags.json) printJson({ dryRun: flags.dryRun === true, queues });
    else print(drainText(queues, flags));
    if (queues.some(({ status }) => status === 'failed')) process.exitCode = ExitCode.problems;
  });
}

function defineHandover(parent: Command): void {
  const command = addSubcommand(parent, 'handover', "give a joined queue's position to a Kafka group, or take it back")
    .requiredOption('--queue <name>', 'a queue of the virtual host / that has joined a topic')
    .requiredOption('--group <name>', 'the Kafka group, which need not exist')
    .option('--back', "give the group's offsets to the queue")
    .option('--ignore-retries', 'go on although other queues hold messages that can be dead-lettered into this one')
    .option('--dry-run', 'report, and change nothing')
    .option('--yes', 'move a reader forwards without asking')
    .option('--json', 'print JSON')
    .addHelpText('after', '\nExit code: 0 if it was done, or would be; 6 if consumers or messages are in the way.');
  addRemoteFlags(command).action(async (flags: HandoverFlags) => {
    const { handOver, handoverText } = await import('../../migrate/handover.ts');
    const report = await handOver(flags);
    if (flags.json) printJson(report);
    else print(handoverText(report));
  });
}

export function defineMigrate(command: Command): void {
  defineDefinitions(command);
  defineDrain(command);
  defineHandover(command);
  defineMigrateKafka(command);
}
