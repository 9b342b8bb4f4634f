import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { ManagementClient } from '../../compat-tests/amqp/test-support/management-client.ts';
import { Teardown } from '../../storage/teardown.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import type { BrokerOptions } from '../config/broker-options.ts';
import { parseSettings, SETTINGS } from '../config/settings.ts';
import { startBroker } from '../start-broker.ts';
import { prepareLogins } from './login-rules.ts';
import { openCore } from './open-core.ts';

const LOCAL = '127.0.0.1';
const prepare = async (options: BrokerOptions, host = LOCAL) => prepareLogins(parseSettings(SETTINGS, options), host);

async function openView(t: Test) {
  const teardown = new Teardown();
  t.teardown(() => teardown.run());
  return (await openCore(parseSettings(SETTINGS, {}), recordingLogger(), teardown)).view;
}

t.test('a broker that nobody could log in to does not start, and says what to do', async (t) => {
  const view = await openView(t);
  const settle = async (options: BrokerOptions, host: string) =>
    (await prepare({ dataDir: 'unused', ...options }, host))(view);
  await t.rejects(
    settle({}, '::'),
    /no user but guest; add --admin-user NAME --admin-password-file FILE, or add --allow-an/,
  );
  await t.rejects(settle({ requireLogin: true }, LOCAL), /--require-login shuts out guest.*add --admin-user/);
  await t.rejects(startBroker({ requireLogin: true, dataDir: t.testdir() }), /no user but guest/);
  await t.resolves(settle({ allowAnonymous: true }, '::'));
  await t.resolves(settle({}, LOCAL));
  await settle({ adminUser: 'admin', adminPassword: 'p' }, '::');
  await t.resolves(settle({ requireLogin: true }, '::'), 'the stored user is enough from then on');
});

t.test('settings that cannot be meant are refused, without repeating a password', async (t) => {
  const folder = t.testdir({ empty: '\r\n', lines: 'admin\nhunter2\n', latin: Buffer.from('caf\xe9', 'latin1') });
  const file = (name: string): BrokerOptions => ({ adminUser: 'admin', adminPasswordFile: join(folder, name) });
  const cases: [BrokerOptions, RegExp][] = [
    [{ requireLogin: true, allowAnonymous: true }, /contradict/],
    [{ adminUser: 'admin' }, /add --admin-password-file/],
    [{ adminPassword: 'hunter2' }, /add --admin-user/],
    [{ adminUser: 'guest', adminPassword: 'hunter2' }, /choose another --admin-user/],
    [{ adminUser: 'admin', adminPassword: ['hunter2'] }, /^adminPassword must be text$/],
    [{ ...file('lines'), adminPassword: 'hunter2' }, /choose one/],
    [file('missing'), /cannot read the password file .*missing \(ENOENT\)/],
    [file('latin'), /give a text file in UTF-8/],
    [file('empty'), /must hold a password alone/],
    [file('lines'), /must hold a password alone: one line of 1 to 1024 bytes$/],
  ];
  for (const [options, message] of cases) await t.rejects(prepare(options), message);
});

t.test('a password file reads the same however it was saved', async (t) => {
  const [view, path, password] = [await openView(t), join(t.testdir(), 'password'), 'pä ss#"wörd'];
  const texts = [password, `${password}\n`, `${password}\r\n`, `\ufeff${password}\r\n\r\n`, `${password} \r\n`];
  const utf16 = Buffer.from(`\ufeff${password}\r\n`, 'utf16le');
  for (const [index, bytes] of [...texts, utf16, Buffer.from(utf16).swap16()].entries()) {
    writeFileSync(path, bytes);
    await (await prepare({ adminUser: `u${index}`, adminPasswordFile: path }))(view);
    t.ok(await view.access.authenticate({ isLoopback: false }, { username: `u${index}`, password }));
  }
});

t.test("each start restores the administrator's password and tag, and leaves the rest", async (t) => {
  const options = { dataDir: t.testdir(), requireLogin: true, adminUser: 'admin', logLevel: 'silent' } as const;
  const first = await startBroker({ ...options, adminPassword: 'old' });
  const before = new ManagementClient(first.endpoints.http, 'admin', 'old');
  await before.put('/queues/%2F/q');
  await before.put('/permissions/%2F/admin', { configure: '', write: '', read: '^kept' });
  await before.put('/users/admin', { password: 'old', tags: 'impersonator' });
  await first.stop();

  const second = await startBroker({ ...options, adminPassword: 'new' });
  const after = new ManagementClient(second.endpoints.http, 'admin', 'new');
  t.strictSame((await after.get('/whoami')).tags, ['impersonator', 'administrator']);
  t.hasStrict(await after.get('/permissions/%2F/admin'), { read: '^kept' });
  t.equal((await after.as('admin', 'old').request('GET', '/whoami')).status, 401);
  await second.stop();
});
