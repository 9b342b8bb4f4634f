import { writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { readConfigFile } from './config-file.ts';
import { parseSettings, SETTINGS } from './settings.ts';

const parse = (options) => parseSettings(SETTINGS, options);

t.test('a path that starts with ~ is in the home folder, also where no shell has expanded it', async (t) => {
  const file = join(t.testdir(), 'headrace.yaml');
  writeFileSync(file, 'data-dir: ~/data\n');
  t.strictSame(await readConfigFile(file, SETTINGS), { dataDir: join(homedir(), 'data') });
  t.hasStrict(parse({ dataDir: '~', journalDir: '~old' }), { dataDir: homedir(), journalDir: '~old' });
});

t.test('M, which means months to RabbitMQ, is not taken for minutes', async (t) => {
  for (const retention of ['6M', '6 M ']) t.throws(() => parse({ retention }), /must be a duration/);
  t.strictSame(
    ['6m', '6MS', '6D'].map((retention) => parse({ retention }).retention),
    [360_000, 6, 518_400_000],
  );
});

t.test('names joined by commas are not taken for one virtual host', async (t) => {
  for (const amqpVirtualHosts of ['a, b', ['a,b'], ['a,', 'b']]) {
    t.throws(() => parse({ amqpVirtualHosts }), /without a comma/);
  }
  t.strictSame(parse({ amqpVirtualHosts: ['a/b c', '+-'] }).amqpVirtualHosts, ['a/b c', '+-']);
});

t.test('a config file whose lines end in CR alone is not taken for one comment', async (t) => {
  const file = join(t.testdir({ 'cr.yaml': '# Ours\rrequire-login: true\rretention: 1s\r' }), 'cr.yaml');
  t.strictSame(await readConfigFile(file, SETTINGS), { requireLogin: true, retention: 1000 });
});
