import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import amqplib from 'amqplib';
import t from 'tap';
import { repairCommand } from '../../src/cli/data/repair.ts';
import { resolveDirectories } from '../../src/cli/data/settings.ts';
import { verifyCommand } from '../../src/cli/data/verify.ts';
import { startBroker } from '../../src/index.ts';
import { damageText, editFile, filesIn } from '../../src/storage-tools/test-support/sample-directory.ts';
import { KafkaFixture } from '../kafka/test-support/fixture.ts';
import { eventually } from '../support/eventually.ts';
import { headraceCommand } from '../support/headrace-process.ts';

t.setTimeout(600_000);
const PATIENCE = { timeout: 300_000 };
const QUIET = { logLevel: 'silent', kafkaInitialRebalanceDelay: 0 } as const;

function start(...args: string[]) {
  const { command, args: all } = headraceCommand(args);
  return spawn(command, all, { stdio: ['ignore', 'pipe', 'pipe'] });
}

async function headrace(...args: string[]) {
  const child = start(...args);
  const [stdout, stderr, [code]] = await Promise.all([text(child.stdout), text(child.stderr), once(child, 'exit')]);
  return { code, stdout, stderr };
}

async function serve(t, dataDir: string) {
  const broker = await startBroker({ ...QUIET, dataDir });
  t.teardown(() => broker.stop());
  const connection = await amqplib.connect(broker.endpoints.amqp, { noDelay: true });
  connection.on('error', () => {});
  const kafka = new KafkaFixture(broker.endpoints.kafka);
  return { broker, kafka, wire: await kafka.wire(t), channel: await connection.createConfirmChannel() };
}

t.test('an operator backs up, restores, finds damage and repairs it', PATIENCE, async (t) => {
  const scratch = t.testdir();
  const [live, backup, dataDir] = ['live', 'backup', 'restored'].map((name) => join(scratch, name));
  await t.test('while the broker runs', PATIENCE, async (t) => {
    const { wire, channel } = await serve(t, live);
    await wire.createTopic('orders');
    await channel.assertQueue('jobs');
    for (const index of [0, 1, 2, 3]) {
      await wire.produce('orders', [`order-${index}`]);
      channel.sendToQueue('jobs', Buffer.from(`job-${index}`), { persistent: true });
      await channel.waitForConfirms();
    }
    await channel.assertQueue('last');
    channel.sendToQueue('last', Buffer.from('x'), { persistent: true });
    await channel.waitForConfirms();
    const directories = { dataDirectory: live, journalDirectory: undefined };
    await t.rejects(verifyCommand(directories, {}), { code: 'LOCKED' });
    await t.rejects(repairCommand(directories, { yes: true }), { code: 'LOCKED' });
    t.match(await headrace('backup', '--data-dir', live, '--to', backup), { code: 0, stdout: /^Backed up to/ });
    t.strictSame(
      readdirSync(live).filter((name) => name.startsWith('backup')),
      [],
    );
  });
  t.match(await headrace('restore', '--from', backup, '--data-dir', dataDir), { code: 0, stdout: /^Restored to/ });

  damageText(dataDir, 'order-1');
  damageText(dataDir, 'job-1');
  const { file, position } = damageText(dataDir, 'order-3');
  editFile(file, (bytes) => bytes.fill(0, position - 110, position));
  await t.rejects(startBroker({ ...QUIET, dataDir }), {
    message: /run `headrace storage verify`, then `headrace storage repair`/,
  });
  const damaged = filesIn(dataDir);
  const verified = await headrace('storage', 'verify', '--data-dir', dataDir, '--json');
  t.equal(verified.code, 3);
  t.match(
    JSON.parse(verified.stdout).damage.find(({ subject }) => subject?.queue),
    { file, offsets: { first: 1, last: 1 } },
  );
  t.match(await headrace('storage', 'repair', '--data-dir', dataDir), {
    code: 1,
    stdout: /A repair will:.*give up any offsets from 3 on of topic "orders" partition 0, and go on at offset 1000003/s,
    stderr: /nothing was changed; add --yes/,
  });
  t.strictSame(filesIn(dataDir), damaged);
  t.match(await headrace('storage', 'repair', '--data-dir', dataDir, '--yes'), { code: 0, stdout: /no damage\.\n$/ });
  const folder = readdirSync(dataDir).find((name) => name.startsWith('damaged-'));
  t.match(
    readFileSync(join(dataDir, folder, 'report.txt'), 'utf8'),
    /give up offset 1 of queue "jobs" in virtual host "\/"/,
  );

  await t.test('a broker serves the rest', PATIENCE, async (t) => {
    const { kafka, wire, channel } = await serve(t, dataDir);
    const consumer = await kafka.consume(t, ['orders']);
    await consumer.received(2);
    t.equal((await wire.produce('orders', ['order-4'])).baseOffset, '1000003');
    t.strictSame(await consumer.received(3), ['order-0', 'order-2', 'order-4']);
    t.equal((await channel.checkQueue('jobs')).messageCount, 3);
    for (const index of [0, 2, 3])
      t.equal(String((await eventually(() => channel.get('jobs'), 'a job')).content), `job-${index}`);
  });
});

t.test('a command that is killed pins nothing, and its copy is no backup', PATIENCE, async (t) => {
  const scratch = t.testdir();
  const [live, backup] = [join(scratch, 'live'), join(scratch, 'backup')];
  await serve(t, live);
  const has = (ending: string) => readdirSync(live).some((name) => name.endsWith(ending));
  const child = start('backup', '--data-dir', live, '--to', backup);
  t.teardown(() => child.kill('SIGKILL'));
  // The broker is in this process, so it cannot get ahead of this poll by more than a step.
  await eventually(() => has('.request'), 'the request', { intervalMs: 0, timeoutMs: 90_000 });
  child.kill('SIGSTOP');
  await eventually(() => has('.answer'), 'the snapshot');
  child.kill('SIGKILL');
  await eventually(() => !has('.request') && !has('.answer'), 'the release');
  t.strictSame([existsSync(backup), existsSync(join(backup, 'manifest.json'))], [true, false]);
});

t.test('a cluster or an in-memory broker is refused with the reason', async (t) => {
  const config = join(t.testdir(), 'headrace.yaml');
  writeFileSync(config, 'zookeeper: 127.0.0.1:2181\n');
  await t.rejects(resolveDirectories({ config }), { message: /a cluster's broker has no data directory/ });
  await t.rejects(resolveDirectories({ inMemory: true }), { message: /an in-memory broker keeps nothing on disk/ });
  writeFileSync(config, 'data-dir: data\njournal-dir: /fast\n');
  t.strictSame(await resolveDirectories({ config }), {
    dataDirectory: join(config, '../data'),
    journalDirectory: '/fast',
  });
});
