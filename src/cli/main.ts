#!/usr/bin/env node
import { createRequire } from 'node:module';
import { VERSION } from '../version.ts';
import { addSubcommand, CommandFailure, exitWith, reportUsageErrors } from './command-line.ts';
import { COMMANDS } from './commands/index.ts';

const commander = createRequire(import.meta.url)('commander') as typeof import('commander');

async function main(words: readonly string[]): Promise<void> {
  const program = new commander.Command('headrace')
    .description('A message broker that serves Kafka, RabbitMQ and Pulsar clients from one durable store')
    .version(VERSION);
  reportUsageErrors(program);
  const asked = words[0] === 'help' ? words[1] : words[0];
  for (const [name, entry] of Object.entries(COMMANDS)) {
    const command = addSubcommand(program, name, entry.description);
    if (name === asked) await entry.define(command);
  }
  await program.parseAsync().catch((error: unknown) => {
    if (!(error instanceof CommandFailure)) throw error;
    // Not at once, which could cut off what has been printed to a pipe.
    process.stdout.write('', () => exitWith(error.exitCode, error.message));
  });
}

// Not awaited, because the bundle is CommonJS. A rejection still ends the process, with its stack.
void main(process.argv.slice(2).filter((word) => !word.startsWith('-')));
