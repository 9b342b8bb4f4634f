import type { Command } from 'commander';
import type { Setting } from '../../config/settings.ts';
import { addFlags, ExitCode, failIfExplained } from '../command-line.ts';
import { HEADINGS, resolveServeSettings, SERVE_SETTINGS } from '../serve/settings.ts';

export function addBrokerFlags(command: Command, table: Readonly<Record<string, Setting>>): void {
  command.option('--config <file>', 'a YAML or JSON file of these settings');
  for (const [heading, names] of Object.entries(HEADINGS)) {
    const settings = Object.entries(table).filter(([name]) => names.includes(name));
    addFlags(command.optionsGroup(`${heading}:`), Object.fromEntries(settings));
  }
}

export function defineServe(command: Command): void {
  addBrokerFlags(command, SERVE_SETTINGS);
  command.addHelpText(
    'after',
    '\nEach flag is also a variable: --data-dir is HEADRACE_DATA_DIR. Flags win over variables, and those over the file.',
  );
  command.action(async (flags: { config?: string }) => {
    const settings = await resolveServeSettings(flags, flags.config).catch(failIfExplained(ExitCode.usage));
    const { serve } = await import('../serve/serve.ts');
    await serve(settings).catch(failIfExplained(ExitCode.failure));
  });
}
