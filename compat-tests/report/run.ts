// `npm run compat`: runs the compat tests against any broker, and writes the results as TAP, JUnit and Markdown.
import { mkdir, writeFile } from 'node:fs/promises';
import { join, relative, resolve } from 'node:path';
import { Command } from 'commander';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { COMPAT_TESTS, filesIn, runFile } from '../support/run-tests.ts';
import { junitOf, markdownOf, summaryOf, tapOf } from './formats.ts';
import { countOf, type FileResult, resultsOf } from './results.ts';
import { amqpSubject, kafkaSubject, OWN_BROKER, type Subject } from './subjects.ts';

interface Flags {
  kafka?: string;
  amqp?: string;
  management?: string;
  only: string[];
  out: string;
}

const CANNOT_RUN = 2;

const program = new Command('npm run compat --')
  .description('Runs the compat tests against a broker that you can spare, or else against Headrace.')
  .option('--kafka <host:port>', 'a plaintext Kafka port')
  .option('--amqp <url>', 'amqp://[USER:PASSWORD@]HOST:PORT, of an administrator')
  .option('--management <url>', "that broker's management port; without it, the tests that need one are not run")
  .option('--only <areas...>', 'those areas whose names hold this text, such as kafka/fetch', [''])
  .option('--out <dir>', 'for compat.tap, compat.xml and compat.md', 'compat-report')
  .addHelpText('after', '\nExit code: 0 if no test failed, 1 if one did, 2 if they could not be run.')
  .exitOverride(({ exitCode }) => process.exit(exitCode && CANNOT_RUN));

const nameOf = (file: string): string => relative(COMPAT_TESTS, file).replace(/\.test\.ts$/, '');

async function subjectsOf({ kafka, amqp, management }: Flags): Promise<readonly Subject[]> {
  if (management && !amqp) program.error('--management needs --amqp');
  if (kafka === undefined && amqp === undefined) return OWN_BROKER;
  const refuse = (flag: string) => (error: Error) =>
    program.error(`cannot use the broker of ${flag}: ${error.message}`);
  return [
    ...(kafka === undefined ? [] : [await kafkaSubject(kafka).catch(refuse('--kafka'))]),
    ...(amqp === undefined ? [] : [await amqpSubject(amqp, management).catch(refuse('--amqp'))]),
  ];
}

/** One file at a time, since some list or change what a whole broker shares. */
async function runFolder(subject: Subject, only: readonly string[], signal: AbortSignal): Promise<FileResult[]> {
  const results: FileResult[] = [];
  for (const file of filesIn(subject.folder, '.test.ts')) {
    const name = nameOf(file);
    if (signal.aborted || !only.some((text) => name.includes(text))) continue;
    const { ok, output } = await runFile(file, subject.environment, signal);
    const tests = resultsOf(output, ok);
    console.log(`${countOf(tests, 'failed') > 0 ? 'FAIL' : 'ok  '}  ${name}: ${summaryOf(tests)}`);
    results.push({ name, tests });
  }
  return results;
}

await runScript(async () => {
  const flags = program.parse().opts<Flags>();
  // npm runs a script in the package's folder, wherever it was called.
  const out = resolve(process.env.INIT_CWD ?? '', flags.out);
  await mkdir(out, { recursive: true });
  const subjects = await subjectsOf(flags);
  const interrupted = interruptSignal();
  const runs = subjects.map((subject) => runFolder(subject, flags.only, interrupted).finally(subject.release));
  const files = (await Promise.all(runs)).flat();
  if (interrupted.aborted) return CANNOT_RUN;
  if (files.length === 0) program.error('--only matches no area');

  const title = [...new Set(subjects.map((subject) => subject.title))].join(' and ');
  await writeFile(join(out, 'compat.tap'), tapOf(files));
  await writeFile(join(out, 'compat.xml'), junitOf(files));
  await writeFile(join(out, 'compat.md'), markdownOf(files, title));
  const tests = files.flatMap((file) => file.tests);
  console.log(`${title}: ${summaryOf(tests)}. The reports are in ${out}`);
  return countOf(tests, 'failed') > 0 ? 1 : 0;
});
