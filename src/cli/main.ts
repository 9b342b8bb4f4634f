#!/usr/bin/env node
import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { StorageError } from '../../storage/errors.ts';
import { ToolRefusal } from '../../storage/inspect/tool-refusal.ts';
import { flagOf, type Setting } from '../config/settings.ts';
import { StartupError } from '../startup-error.ts';
import { VERSION } from '../version.ts';
import { resolveStatusSettings, STATUS_SETTINGS } from './cluster-settings.ts';
import { resolveServeSettings, SERVE_SETTINGS } from './serve-settings.ts';
import {
  DIRECTORY_SETTINGS,
  type Directories,
  type DirectoryFlags,
  parsePath,
  resolveDirectories,
} from './storage-settings.ts';

const commander = createRequire(import.meta.url)('commander') as typeof import('commander');

const ExitCode = { failure: 1, usage: 2, clusterHasProblems: 3, dataIsDamaged: 3 } as const;

function exitWith(code: number, message: string): never {
  process.stderr.write(`headrace: ${message.trim().replaceAll(/\s*[\r\n]+\s*/g, ' ')}\n`);
  process.exit(code);
}

/** Failures that the user can mend get one line. Anything else is a bug, and keeps its stack. */
function exitIfExplained(code: number): (error: unknown) => never {
  return (error) => {
    if (error instanceof StartupError || error instanceof StorageError) exitWith(code, error.message);
    throw error;
  };
}

/** Defaults are only shown, not set, so that a config file can tell which flags were given. */
function addFlag(command: Command, name: string, setting: Setting): void {
  if (setting.hasNoFlag) return;
  const flag = flagOf(name);
  if (setting.argument) {
    command.option(
      `${flag} <${setting.argument}>`,
      setting.help + (setting.default ? ` (default: ${setting.default})` : ''),
    );
  } else if (setting.default === 'true') {
    command.option(flag, `${setting.help} (default)`).option(flag.replace('--', '--no-'), 'do not');
  } else {
    command.option(flag, setting.help);
  }
}

function reportUsageError(command: Command, helpCommand: string): void {
  command.configureOutput({
    outputError: (text) => {
      // The value of a misspelt flag may be a secret.
      const cause = text.replace(/^error: /, '').replace(/^(unknown option '[^=']*)=.*'/s, "$1'");
      exitWith(ExitCode.usage, `${cause.trim()}; see ${helpCommand} --help`);
    },
  });
}

const program = new commander.Command('headrace')
  .description('A message broker that serves Kafka and RabbitMQ clients from one durable store')
  .version(VERSION);
reportUsageError(program, 'headrace');

const serveCommand = program.command('serve').description('run a broker until SIGTERM or SIGINT');
reportUsageError(serveCommand, 'headrace serve');
serveCommand.option('--config <file>', 'a YAML or JSON file of these settings; flags win over it');
for (const [name, setting] of Object.entries<Setting>(SERVE_SETTINGS)) addFlag(serveCommand, name, setting);
serveCommand.action(async (flags: { config?: string }) => {
  const settings = await resolveServeSettings(flags, flags.config).catch(exitIfExplained(ExitCode.usage));
  const { serve } = await import('./serve.ts');
  await serve(settings).catch(exitIfExplained(ExitCode.failure));
});

const clusterCommand = program.command('cluster').description('look at a cluster');
reportUsageError(clusterCommand, 'headrace cluster');
const statusCommand = clusterCommand
  .command('status')
  .description('show brokers, owners, bookies and under-replicated ledgers, as ZooKeeper has them')
  .addHelpText('after', '\nExit code: 0 if all is well, 3 if a problem is listed, 1 if the status cannot be read.');
reportUsageError(statusCommand, 'headrace cluster status');
for (const [name, setting] of Object.entries<Setting>(STATUS_SETTINGS)) addFlag(statusCommand, name, setting);
statusCommand.action(async (flags: Record<string, unknown>) => {
  const settings = await resolveStatusSettings(flags).catch(exitIfExplained(ExitCode.usage));
  const { showClusterStatus } = await import('./cluster-command.ts');
  const isWell = await showClusterStatus(settings).catch(exitIfExplained(ExitCode.failure));
  if (!isWell) process.exitCode = ExitCode.clusterHasProblems;
});

/** A command on a single node's files. `run` resolves to whether the data is sound. */
function addDataCommand<Flags>(
  parent: Command,
  name: string,
  description: string,
  run: (directories: Directories, flags: Flags) => Promise<boolean>,
): Command {
  const command = parent
    .command(name)
    .description(description)
    .addHelpText(
      'after',
      '\nExit code: 0 if the data is sound, 3 if it is damaged, 1 if the command could not do its work.',
    );
  reportUsageError(command, parent === program ? `headrace ${name}` : `headrace ${parent.name()} ${name}`);
  for (const [flag, setting] of Object.entries<Setting>(DIRECTORY_SETTINGS)) addFlag(command, flag, setting);
  // Taken only to be refused with the reason.
  for (const flag of ['--zookeeper <hosts>', '--in-memory']) command.addOption(new commander.Option(flag).hideHelp());
  return command.action(async (flags: DirectoryFlags & Flags) => {
    const directories = await resolveDirectories(flags).catch(exitIfExplained(ExitCode.usage));
    const isSound = await run(directories, flags).catch((error: unknown) => {
      const isSystemError = error instanceof Error && 'syscall' in error;
      if (isSystemError || error instanceof ToolRefusal) exitWith(ExitCode.failure, error.message);
      return exitIfExplained(ExitCode.failure)(error);
    });
    if (!isSound) process.exitCode = ExitCode.dataIsDamaged;
  });
}

const storageCommand = program.command('storage').description("check or repair a stopped node's data");
reportUsageError(storageCommand, 'headrace storage');
addDataCommand<{ json?: boolean }>(
  storageCommand,
  'verify',
  'check every file, and say what is damaged',
  async (directories, flags) => (await import('./storage-commands.ts')).verifyCommand(directories, flags),
).option('--json', 'print JSON');
addDataCommand<{ dryRun?: boolean; yes?: boolean }>(
  storageCommand,
  'repair',
  'keep what is intact, and give up what is damaged',
  async (directories, flags) => (await import('./storage-commands.ts')).repairCommand(directories, flags),
)
  .option('--dry-run', 'only say what would be given up')
  .option('--yes', 'do not ask');
addDataCommand<{ to: string }>(
  program,
  'backup',
  'take a consistent copy of a single node, running or stopped',
  async (directories, { to }) =>
    (await import('./backup-commands.ts')).backupCommand(directories, parsePath(to, '--to')),
).requiredOption('--to <dir>', 'a new or empty directory for the copy');
addDataCommand<{ from: string; dryRun?: boolean }>(
  program,
  'restore',
  'check a backup, and open it into an empty data directory',
  async (directories, { from, dryRun }) =>
    (await import('./backup-commands.ts')).restoreCommand(parsePath(from, '--from'), dryRun ? undefined : directories),
)
  .requiredOption('--from <dir>', 'the backup')
  .option('--dry-run', 'only check the backup');

// Not awaited, because the bundle is CommonJS. A rejection still ends the process, with its stack.
void program.parseAsync();
