import { execFile } from 'node:child_process';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { headraceCommand } from '../../../compat-tests/support/headrace-process.ts';
import { writeSecureSetup } from '../../../compat-tests/support/secure-setup.ts';
import { startBroker } from '../../index.ts';
import { Cluster } from '../../migrate/kafka/client/cluster.ts';
import { numbered, Side } from '../../migrate/kafka/test-support/copy-rig.ts';
import { resolveSource, resolveTarget } from '../migrate/kafka-access.ts';

t.setTimeout(120_000);

const folder = t.testdir({ source: {}, target: {} });

async function secured(name) {
  const { options, admin, authority } = writeSecureSetup(join(folder, name));
  const broker = await startBroker({ ...options, logLevel: 'silent' });
  const access = { ssl: { ca: authority.cert }, sasl: { mechanism: 'plain', ...admin } };
  const side = await Side.at(broker.endpoints.kafka, access);
  t.teardown(() => side.close().then(broker.stop));
  const [caFile, passwordFile] = ['ca.crt', 'admin-password'].map((file) => join(folder, name, file));
  return { ...broker.endpoints, side, password: admin.password, caFile, passwordFile };
}

const [source, target] = [await secured('source'), await secured('target')];
const FROM = {
  from: source.kafka,
  fromCaFile: source.caFile,
  fromUser: 'admin',
  fromPasswordFile: source.passwordFile,
};

function migrate(flags, env = {}) {
  const { command, args } = headraceCommand([
    ...['migrate', 'kafka', '--from', source.kafka, '--from-ca-file', source.caFile, '--from-user', 'admin'],
    ...['--url', target.http, '--user', 'admin', '--ca-file', target.caFile, '--allow-volatile', ...flags],
  ]);
  const secrets = { HEADRACE_FROM_PASSWORD: source.password, HEADRACE_PASSWORD: target.password, ...env };
  return new Promise((resolve) => {
    execFile(command, args, { env: { ...process.env, ...secrets } }, (error, stdout, stderr) =>
      resolve({ code: error?.code ?? 0, stdout, stderr }),
    );
  });
}

async function reach(access) {
  const cluster = new Cluster('it', await access, { retryMs: 1 });
  await cluster.refresh().finally(() => cluster.close());
  return cluster.id;
}

await t.test('the command copies between brokers with TLS and logins, and says what it has not', async (t) => {
  for (const topic of ['orders', 'taken']) await source.side.create(topic);
  await source.side.send('orders', numbered(0, 3));
  const groupId = 'bill\x1b[2Jing';
  await source.side.admin.setOffsets({ groupId, topic: 'orders', partitions: [{ partition: 0, offset: '2' }] });
  await target.side.create('taken', {}, 2);

  const { code, stdout, stderr } = await migrate(['--from-mechanism', 'SCRAM-SHA-512']);
  t.equal(code, 3);
  t.match(stdout, /^orders +copied +1 +3 +3 +0 +same$/m);
  t.match(stdout, /^taken +failed .* 2 partitions in Headrace/m);
  t.match(stdout, /^bill\\u\{1b\}\[2Jing +copied +1$/m);
  t.match(stdout, /^users +all 1 /m);
  t.match(stdout, /The copy is not complete\.\n$/);
  for (const { password } of [source, target]) t.notMatch(stdout + stderr, password);
  t.same(await target.side.valuesOf('orders'), [numbered(0, 3)]);
  t.equal(await target.side.offsetOf(groupId, 'orders'), 2);
});

await t.test('a wrong password is one line, without the password', async (t) => {
  t.same(await migrate([], { HEADRACE_FROM_PASSWORD: 'not-this-one' }), {
    code: 5,
    stdout: '',
    stderr: 'headrace: could not log in to the source as admin with plain: SASL_AUTHENTICATION_FAILED\n',
  });
});

await t.test('each mechanism logs in on each side, and refuses a wrong password', async (t) => {
  const wrong = join(folder, 'wrong');
  writeFileSync(wrong, 'wrong\r\n');
  const to = { url: target.http, to: target.kafka, caFile: target.caFile, user: 'admin' };
  for (const mechanism of ['plain', 'scram-sha-256', 'scram-sha-512']) {
    t.ok(await reach(resolveSource({ ...FROM, fromMechanism: mechanism })));
    t.ok(await reach(resolveTarget({ ...to, passwordFile: target.passwordFile, toMechanism: mechanism })));
    await t.rejects(reach(resolveTarget({ ...to, passwordFile: wrong, toMechanism: mechanism })), { kind: 'refused' });
  }
});

await t.test('a target that would forget the copy at a restart is refused', async (t) => {
  const to = { url: target.http, caFile: target.caFile, user: 'admin', passwordFile: target.passwordFile };
  await t.rejects(resolveTarget(to), /only in memory/);
});

await t.test('a mistake in reaching the source names its cause', async (t) => {
  const mistakes = [
    [{ fromCaFile: undefined }, /needs TLS/],
    [{ fromCaFile: target.caFile }, /certificate/],
    [{ fromUser: undefined, fromPasswordFile: undefined }, /or a login/],
    [{ fromUser: undefined }, /add --from-user/],
    [{ fromCertFile: source.passwordFile }, /certificate or key cannot be used/],
    [{ fromPasswordFile: join(folder, 'absent') }, /--from-password-file names \(ENOENT\)/],
    [{ from: `admin:secret@${source.kafka}` }, /^--from must be HOST:PORT, [a-z ,]+$/],
    [{ from: '127.0.0.1:99999' }, /must be HOST:PORT/],
  ];
  for (const [flags, message] of mistakes) await t.rejects(reach(resolveSource({ ...FROM, ...flags })), { message });
});
