import type { Command } from 'commander';
import { ToolRefusal } from '../../../storage/inspect/tool-refusal.ts';
import { addFlags, addSubcommand, CommandFailure, ExitCode, failIfExplained } from '../command-line.ts';
import {
  DIRECTORY_SETTINGS,
  type Directories,
  type DirectoryFlags,
  parsePath,
  resolveDirectories,
} from '../data/settings.ts';

/** A command on a single node's files. `run` resolves to whether the data is sound. */
function defineDataCommand<Flags>(
  command: Command,
  run: (directories: Directories, flags: Flags) => Promise<boolean>,
): Command {
  command.addHelpText(
    'after',
    '\nExit code: 0 if the data is sound, 3 if it is damaged, 1 if the command could not do its work.',
  );
  addFlags(command, DIRECTORY_SETTINGS);
  // Taken only to be refused with the reason.
  for (const flag of ['--zookeeper <hosts>', '--in-memory']) command.addOption(command.createOption(flag).hideHelp());
  return command.action(async (flags: DirectoryFlags & Flags) => {
    const directories = await resolveDirectories(flags).catch(failIfExplained(ExitCode.usage));
    const isSound = await run(directories, flags).catch((error: unknown) => {
      const isSystemError = error instanceof Error && 'syscall' in error;
      if (isSystemError || error instanceof ToolRefusal) throw new CommandFailure(error.message);
      return failIfExplained(ExitCode.failure)(error);
    });
    if (!isSound) process.exitCode = ExitCode.problems;
  });
}

export function defineStorage(command: Command): void {
  defineDataCommand<{ json?: boolean }>(
    addSubcommand(command, 'verify', 'check every file, and say what is damaged'),
    async (directories, flags) => (await import('../data/verify.ts')).verifyCommand(directories, flags),
  ).option('--json', 'print JSON');
  defineDataCommand<{ dryRun?: boolean; yes?: boolean }>(
    addSubcommand(command, 'repair', 'keep what is intact, and give up what is damaged'),
    async (directories, flags) => (await import('../data/repair.ts')).repairCommand(directories, flags),
  )
    .option('--dry-run', 'only say what would be given up')
    .option('--yes', 'do not ask');
}

export function defineBackup(command: Command): void {
  defineDataCommand<{ to: string }>(command, async (directories, { to }) =>
    (await import('../data/backup.ts')).backupCommand(directories, parsePath(to, '--to')),
  ).requiredOption('--to <dir>', 'a new or empty directory for the copy');
}

export function defineRestore(command: Command): void {
  defineDataCommand<{ from: string; dryRun?: boolean }>(command, async (directories, { from, dryRun }) =>
    (await import('../data/backup.ts')).restoreCommand(parsePath(from, '--from'), dryRun ? undefined : directories),
  )
    .requiredOption('--from <dir>', 'the backup')
    .option('--dry-run', 'only check the backup');
}
