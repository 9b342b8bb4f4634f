import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { headraceCommand } from '../../../compat-tests/support/headrace-process.ts';

function exec(words, environment = {}) {
  const { command, args } = headraceCommand(['exec', ...words]);
  const child = spawn(command, args, { env: { ...process.env, NODE_OPTIONS: '', ...environment } });
  const outcome = async () => {
    const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'close')]);
    return { stdout, stderr, code };
  };
  return { child, outcome };
}

const CLIENTS = `
  const { KAFKA_BROKERS, AMQP_URL, PULSAR_URL, HEADRACE_URL } = process.env;
  (async () => {
    const connection = await require('amqplib').connect(AMQP_URL);
    await (await connection.createChannel()).assertQueue('q', { arguments: { 'x-topic': 'orders' } });
    const admin = new (require('kafkajs').Kafka)({ brokers: [KAFKA_BROKERS] }).admin();
    const { status } = await (await fetch(HEADRACE_URL + '/readyz')).json();
    console.log(await admin.listTopics(), status, new URL(PULSAR_URL).protocol, process.argv.slice(1));
    process.exit(42);
  })()`;

t.jobs = 2;

t.test("the command reaches a fresh broker, and its output and exit code are exec's", async (t) => {
  const HEADRACE_DATA_DIR = join(t.testdir(), 'real');
  const stale = { AMQP_URL: 'amqp://127.0.0.1:1', HEADRACE_DATA_DIR };
  t.strictSame(await exec([process.execPath, '-e', CLIENTS, '--', '--help', 'a b'], stale).outcome(), {
    stdout: "[ 'orders' ] ready pulsar: [ '--help', 'a b' ]\n",
    stderr: '',
    code: 42,
  });
  t.notOk(existsSync(HEADRACE_DATA_DIR));
});

t.test('a signal is passed on, and one that ends the command is in the exit code', async (t) => {
  const { child } = exec(['--', 'sh', '-c', 'echo started; exec cat']);
  await once(child.stdout, 'data');
  child.kill('SIGTERM');
  t.strictSame(await once(child, 'exit'), [143, null]);
});

t.test('a missing command gets the code that a shell gives', async (t) => {
  t.hasStrict(await exec(['--', 'no-such-command']).outcome(), {
    stderr: 'headrace: no-such-command was not found\n',
    code: 127,
  });
});
