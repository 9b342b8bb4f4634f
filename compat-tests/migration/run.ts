import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { Command, Option } from 'commander';
import { runScript } from '../support/programs.ts';

const SOURCES = ['rabbitmq', 'kafka'];

const { only, entry } = new Command('npm run test:migration --')
  .description('Moves a real RabbitMQ and a real Kafka to Headrace, with the commands that an operator would use.')
  .addOption(new Option('--only <source>', 'just one of them').choices(SOURCES))
  .option('--entry <file>', "the CLI's file, such as dist/src/cli/main.js (default: the source)")
  .parse()
  .opts<{ only?: string; entry?: string }>();

await runScript(async () => {
  const env = { ...process.env, ...(entry && { HEADRACE_ENTRY: resolve(entry) }) };
  let failures = 0;
  for (const source of only ? [only] : SOURCES) {
    const script = fileURLToPath(new URL(`${source}.ts`, import.meta.url));
    const child = spawn(process.execPath, ['--import', import.meta.resolve('tsx'), script], { env, stdio: 'inherit' });
    if ((await once(child, 'exit'))[0] !== 0) failures++;
  }
  return failures > 0 ? 1 : 0;
});
