import { type ChildProcessWithoutNullStreams, spawn } from 'node:child_process';
import { once } from 'node:events';
import { buffer, text } from 'node:stream/consumers';
import type { Test } from 'tap';
import { type BrokerOptions, startBroker } from '../../src/index.ts';
import { AmqpFixture } from '../amqp/test-support/fixture.ts';
import { KafkaFixture } from '../kafka/test-support/fixture.ts';
import { headraceCommand } from '../support/headrace-process.ts';

interface RunOptions {
  input?: string | Buffer;
  env?: NodeJS.ProcessEnv;
}

/** A string is split at its spaces. */
type Words = string | string[];

/** A broker, real clients of it, and ways to run `headrace` against it. */
export async function openStage(t: Pick<Test, 'teardown'>, options: BrokerOptions = {}) {
  const broker = await startBroker({ kafkaInitialRebalanceDelay: 0, logLevel: 'silent', ...options });
  t.teardown(() => broker.stop());
  const { endpoints } = broker;

  const start = (words: Words, env = {}): ChildProcessWithoutNullStreams => {
    const { command, args } = headraceCommand(
      Array.isArray(words) ? words : words.split(' '),
      process.env.COMMAND_ENTRY,
    );
    return spawn(command, args, { env: { ...process.env, HEADRACE_URL: endpoints.http, ...env } });
  };
  const run = async (words: Words, { input, env }: RunOptions = {}) => {
    const child = start(words, env);
    child.stdin.on('error', () => {}).end(input);
    const [bytes, stderr, [code]] = await Promise.all([buffer(child.stdout), text(child.stderr), once(child, 'close')]);
    return { code, bytes, stdout: bytes.toString(), stderr };
  };
  /** Resolves to the output, and fails unless the command succeeds. */
  const headrace = async (words: Words, options?: RunOptions): Promise<string> => {
    const { code, stdout, stderr } = await run(words, options);
    if (code !== 0) throw new Error(`headrace ${words} exited with ${code}: ${stderr}`);
    return stdout;
  };
  const json = async (words: string) => JSON.parse(await headrace(`${words} --json`));
  return {
    endpoints,
    start,
    run,
    headrace,
    json,
    kafka: new KafkaFixture(endpoints.kafka),
    amqp: new AmqpFixture(endpoints.amqp),
  };
}
