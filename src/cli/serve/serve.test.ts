import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { spawnHeadrace } from '../../../compat-tests/support/headrace-process.ts';
import { runProgram } from '../../../compat-tests/support/programs.ts';
import { resolveServeSettings } from './settings.ts';

const MAIN = fileURLToPath(new URL('../main.ts', import.meta.url));
const refusalOf = (...args) =>
  runProgram({ command: process.execPath, args: ['--import', 'tsx', MAIN, ...args] }).catch((error) =>
    error.message.replace(process.execPath, '').trim().split('\n'),
  );

t.test('SIGTERM and SIGINT stop the broker cleanly, and its log is JSON', async (t) => {
  const dataDir = join(t.testdir(), 'data');
  for (const signal of ['SIGTERM', 'SIGINT']) {
    const broker = await spawnHeadrace({ dataDir });
    process.kill(broker.pid, signal);
    t.match(await broker.exited, { code: 0 });
    t.match(
      broker
        .output()
        .trim()
        .split('\n')
        .map((line) => JSON.parse(line)),
      [{ msg: 'Headrace is ready', ...broker.endpoints, dataDir }, { msg: 'stopping', signal }, { msg: 'stopped' }],
    );
  }
});

t.test('a taken port or a bad flag gives one line with the cause and the remedy', async (t) => {
  const root = t.testdir();
  const broker = await spawnHeadrace({ dataDir: join(root, 'first') });
  const port = broker.endpoints.kafka.split(':')[1];
  const [taken, misspelt, badValue] = await Promise.all([
    refusalOf('serve', '--data-dir', join(root, 'second'), '--kafka-port', port),
    refusalOf('serve', '--kafka-prot', '1'),
    refusalOf('serve', '--durability', 'never'),
  ]);
  await broker.stop();
  t.same(taken, [
    'exited with code 1',
    `headrace: cannot listen for kafka on 127.0.0.1:${port}: the port is taken; stop what is using it, or choose another with --kafka-port (0 picks a free one)`,
  ]);
  t.notOk(existsSync(join(root, 'second')));
  t.same(misspelt, [
    'exited with code 2',
    "headrace: unknown option '--kafka-prot' (Did you mean --kafka-port?); see headrace serve --help",
  ]);
  const [, withSecret] = await refusalOf('serve', "--admin-pasword=it's secret");
  t.match(withSecret, /^headrace: unknown option '--admin-pasword'/);
  t.notMatch(withSecret, 'secret');
  t.same(badValue, ['exited with code 2', 'headrace: --durability must be one of fsync, os, not "never"']);
});

t.test('a config file', async (t) => {
  const root = t.testdir();
  const read = (content, flags = {}) => {
    writeFileSync(join(root, 'config'), content);
    return resolveServeSettings(flags, join(root, 'config'));
  };
  const yaml = 'data-dir: here\nkafka-port: 1\nmemory-budget: 1GiB\namqp-virtual-hosts: [a, 1.10]\nretention: 12h\n';
  const clean = await read(yaml);
  t.match(clean, {
    dataDir: join(root, 'here'),
    kafkaPort: 1,
    amqpPort: 5672,
    memoryBudget: 2 ** 30,
    retention: 43_200_000,
  });
  t.strictSame(clean.amqpVirtualHosts, ['a', '1.10']);

  const marked = `\uFEFF${yaml.replaceAll('\n', '\r\n')}`;
  const json =
    '{"dataDir":"here","kafka_port":"1","memoryBudget":"1 gib","amqpVirtualHosts":["a","1.10"],"retention":43200000}';
  for (const content of [marked, Buffer.from(marked, 'utf16le'), Buffer.from(marked, 'utf16le').swap16(), json]) {
    t.strictSame(await read(content), clean);
  }
  t.match(await read(''), { dataDir: 'headrace-data' });
  t.match(await read(yaml, { kafkaPort: '2', inMemory: true }), { kafkaPort: 2, dataDir: undefined }, 'flags win');
  t.match(await read('in-memory: yes', { dataDir: 'there' }), { dataDir: 'there' });

  await t.rejects(read('kafka-prot: 1'), /"kafka-prot" in .* is not a setting; the nearest is kafka-port$/);
  await t.rejects(read('amqp:\n  port: 1'), /settings are not nested, and the nearest is amqp-port$/);
  await t.rejects(read('disk-free: 1GiB'), /the nearest is disk-free-limit$/);
  await t.rejects(read('memory-budget: 1g'), /not "1g"; G may count in 1,000s or in 1,024s, so write GB or GiB$/);
  await t.rejects(read('retention: 30M'), /not "30M"; M may mean months/);
  await t.rejects(read('kafka-port: 1\nkafkaPort: 2'), /is set twice/);
  await t.rejects(read('data-dir:'), /"data-dir" in .* must be a path, not null/);
  await t.rejects(read('retention: 1.500'), /must be a duration/);
  await t.rejects(read('in-memory: true\ndata-dir: x'), /both --in-memory and --data-dir/);
  await t.rejects(read('a: [1'), /cannot read the config file .* line 1/);
  await t.rejects(read('kafka-port=1'), /is not a list of settings/);
});

t.test('SIGTERM to npm start reaches the broker', async (t) => {
  const readyFile = join(t.testdir(), 'ready');
  const flags = [
    '--in-memory',
    '--kafka-port=0',
    '--amqp-port=0',
    '--native-port=0',
    '--http-port=0',
    '--ready-file',
    readyFile,
  ];
  const npm = spawn('npm', ['start', '--ignore-scripts', '--', ...flags], { stdio: 'ignore' });
  await eventually(() => existsSync(readyFile), 'the ready file').finally(() => npm.kill('SIGTERM'));
  t.same(await once(npm, 'exit'), [0, null]);
  t.notOk(existsSync(readyFile));
});
