import type { Command } from 'commander';
import { readConfigFile } from '../../config/config-file.ts';
import { parseSettings, SETTINGS } from '../../config/settings.ts';
import { ExitCode, failIfExplained } from '../command-line.ts';
import { execWithBroker } from '../exec/exec.ts';
import { parseFlags } from '../serve/settings.ts';
import { addBrokerFlags } from './serve.ts';

const EXEC_SETTINGS = { ...SETTINGS, profile: { ...SETTINGS.profile, default: 'test' } };

const HELP = `
The broker is in memory, on free ports. The command finds it in KAFKA_BROKERS, AMQP_URL, PULSAR_URL and HEADRACE_URL.

Example:
  headrace exec --default-partitions 3 -- pytest -x

Exit code: the command's, or 128 and the number of the signal that ended it. 125 if the broker could not start, 126 if the
command could not be run, and 127 if it was not found.`;

export function defineExec(command: Command): void {
  // Flags after the command's name are its own, even without `--`.
  command.parent?.enablePositionalOptions();
  command.passThroughOptions().usage('[options] -- <command> [arguments...]').addHelpText('after', HELP);
  addBrokerFlags(command, EXEC_SETTINGS);
  command
    .arguments('<command> [arguments...]')
    .action(async (program: string, words: string[], flags: { config?: string }) => {
      const settingsOf = async (): Promise<object> => ({
        ...(flags.config === undefined ? {} : await readConfigFile(flags.config, EXEC_SETTINGS)),
        ...parseFlags(EXEC_SETTINGS, flags),
      });
      const given = await settingsOf().catch(failIfExplained(ExitCode.usage));
      process.exitCode = await execWithBroker(parseSettings(EXEC_SETTINGS, given), program, words);
    });
}
