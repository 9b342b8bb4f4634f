import type { Command } from 'commander';
import { addFlags, ExitCode, exitIfExplained } from '../command-line.ts';
import { resolveServeSettings, SERVE_SETTINGS } from '../serve-settings.ts';

export function defineServe(command: Command): void {
  command.option('--config <file>', 'a YAML or JSON file of these settings; flags win over it');
  addFlags(command, SERVE_SETTINGS);
  command.action(async (flags: { config?: string }) => {
    const settings = await resolveServeSettings(flags, flags.config).catch(exitIfExplained(ExitCode.usage));
    const { serve } = await import('../serve.ts');
    await serve(settings).catch(exitIfExplained(ExitCode.failure));
  });
}
