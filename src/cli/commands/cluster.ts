import type { Command } from 'commander';
import { resolveStatusSettings, STATUS_SETTINGS } from '../cluster/settings.ts';
import { addFlags, addSubcommand, ExitCode, failIfExplained } from '../command-line.ts';

export function defineCluster(command: Command): void {
  const status = addSubcommand(
    command,
    'status',
    'show brokers, owners, bookies and under-replicated ledgers, as ZooKeeper has them',
  ).addHelpText('after', '\nExit code: 0 if all is well, 3 if a problem is listed, 1 if the status cannot be read.');
  addFlags(status, STATUS_SETTINGS);
  status.action(async (flags: Record<string, unknown>) => {
    const settings = await resolveStatusSettings(flags).catch(failIfExplained(ExitCode.usage));
    const { showClusterStatus } = await import('../cluster/show-status.ts');
    const isWell = await showClusterStatus(settings).catch(failIfExplained(ExitCode.failure));
    if (!isWell) process.exitCode = ExitCode.problems;
  });
}
