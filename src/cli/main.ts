#!/usr/bin/env node
import { createRequire } from 'node:module';
import type { Command } from 'commander';
import { StorageError } from '../../storage/errors.ts';
import { flagOf, type Setting } from '../config/settings.ts';
import { StartupError } from '../startup-error.ts';
import { VERSION } from '../version.ts';
import { resolveStatusSettings, STATUS_SETTINGS } from './cluster-settings.ts';
import { resolveServeSettings, SERVE_SETTINGS } from './serve-settings.ts';

const commander = createRequire(import.meta.url)('commander') as typeof import('commander');

const ExitCode = { failure: 1, usage: 2, clusterHasProblems: 3 } as const;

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
    outputError: (text) =>
      exitWith(ExitCode.usage, `${text.replace(/^error: /, '').trim()}; see ${helpCommand} --help`),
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

// Not awaited, because the bundle is CommonJS. A rejection still ends the process, with its stack.
void program.parseAsync();
