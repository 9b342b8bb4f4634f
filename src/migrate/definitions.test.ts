import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import t from 'tap';
import { definitionsText, migrateDefinitions } from './definitions.ts';
import { startSide } from './test-support/brokers.ts';
import { passwordHash } from './test-support/password-hash.ts';

const directory = t.testdir();
const vhost = 'shop';
const MIRRORED = { 'ha-mode': 'exactly', 'ha-params': 2, 'ha-sync-mode': 'automatic' };
const HASHES = ['md5', 'sha256', 'sha512'];

/** What exports of many versions have, in one. */
const OLD_EXPORT = {
  rabbit_version: '3.5.7',
  users: [
    { name: 'md5', password_hash: passwordHash('md5', 'md5'), tags: 'management,monitoring' },
    { name: 'sha256', password_hash: passwordHash('sha256', 'sha256'), hashing_algorithm: null, tags: ['management'] },
    {
      ...{ name: 'sha512', password_hash: passwordHash('sha512', 'sha512'), tags: 'management' },
      hashing_algorithm: 'rabbit_password_hashing_sha512',
    },
    { name: 'untagged', password_hash: '' },
  ],
  vhosts: [{ name: vhost }],
  parameters: [
    { vhost, component: 'shovel', name: 'out', value: { 'src-uri': 'amqp://ann:hunter2@old' } },
    { vhost, component: 'federation-upstream', name: 'up', value: { uri: 'amqp://ann:hunter2@old' } },
    { vhost, component: 'operator_policy', name: 'cap', value: { pattern: '', definition: [['max-length', 9]] } },
  ],
  policies: [
    { vhost, name: 'ha', pattern: '', definition: MIRRORED },
    { vhost, name: 'ttl', pattern: '', priority: '1', definition: { ...MIRRORED, 'message-ttl': '5' } },
    { vhost, name: 'spared', pattern: '^kept', priority: 2, definition: MIRRORED },
    { vhost, name: 'federated', pattern: '^f', definition: { 'federation-upstream-set': 'all' } },
  ],
  exchanges: [{ vhost, name: 'federation: e -> r', type: 'x-federation-upstream', durable: true, arguments: [] }],
  queues: [
    { vhost, name: 'kept', durable: true, arguments: { 'x-queue-type': 'undefined' } },
    { vhost, name: 'typed', durable: true, type: 'rabbit_quorum_queue', arguments: [] },
  ],
  bindings: [{ vhost, source: 'federation: e -> r', destination: 'kept', destination_type: 'queue' }],
};

async function migrate({ endpoints }, file, flags = {}) {
  const path = join(directory, 'definitions.json');
  await writeFile(path, Buffer.isBuffer(file) ? file : JSON.stringify(file));
  return migrateDefinitions(path, { url: endpoints.http, ...flags });
}

const outcomes = ({ items }) => items.map(({ outcome, name }) => `${outcome} ${name}`);

t.test('an old export is imported, each entry is reported, and a dry run says the same', async (t) => {
  const target = await startSide(t);
  const before = await target.api.get('/definitions');
  const dry = await migrate(target, OLD_EXPORT, { dryRun: true });
  t.strictSame(await target.api.get('/definitions'), before);
  const report = await migrate(target, OLD_EXPORT);
  t.strictSame([dry, report.imported], [{ ...report, imported: false }, true]);
  t.strictSame(outcomes(report), [
    ...[...HASHES, 'untagged', 'shop'].map((name) => `applied ${name}`),
    ...['unsupported out', 'unsupported up', 'applied cap'],
    ...['ignored ha', 'applied ttl', 'applied spared', 'unsupported federated'],
    ...['ignored federation: e -> r', 'applied kept', 'applied typed', 'ignored kept'],
  ]);
  t.ok(report.items.every(({ outcome, reasons }) => outcome === 'applied' || reasons.length > 0));
  t.notMatch(JSON.stringify(report), /hunter2/);
  t.match(definitionsText(report), /^unsupported +parameters +shop +out +shovel is not supported.*not started$/m);
  for (const name of HASHES) t.hasStrict(await target.api.as(name, name).get('/whoami'), { name });
  const [kept, typed] = await target.api.get('/queues/shop');
  t.hasStrict(typed, { type: 'quorum', effective_policy_definition: { 'message-ttl': 5, 'max-length': 9 } });
  t.notOk(kept.effective_policy_definition['message-ttl'], 'the mirroring policy still shields it from the TTL');

  const imported = await target.api.get('/definitions');
  t.hasStrict((await migrate(target, OLD_EXPORT)).items.at(-2), { outcome: 'ignored', reasons: ['it exists already'] });
  t.strictSame(await target.api.get('/definitions'), imported, 'a second import changes nothing');
});

t.test('every refusal is listed, and nothing is imported', async (t) => {
  const target = await startSide(t);
  const before = await target.api.get('/definitions');
  const report = await migrate(target, {
    users: [{ name: 'guest', password: 'guest', tags: '' }],
    policies: [{ name: 'typo', pattern: '', definition: { 'max-lenght': 1 } }],
    exchanges: [{ name: 'random', type: 'x-random' }],
    queues: [{ name: 'fine' }, { name: 'bad', arguments: { 'x-message-ttl': 'soon' } }],
  });
  t.strictSame(outcomes(report), ['refused guest', 'refused typo', 'refused random', 'applied fine', 'refused bad']);
  t.match(report.items[0].reasons, [/no administrator would be left/]);
  t.match(definitionsText(report), /Nothing was imported/);
  t.strictSame(await target.api.get('/definitions'), before);
});

t.test('entries that name no virtual host go where the flag, the file or the default says', async (t) => {
  const target = await startSide(t);
  const queues = [{ name: 'q', durable: true }];
  await migrate(target, { queues }, { vhost: 'flagged' });
  await migrate(target, { queues, original_vhost_name: 'own', metadata: { default_queue_type: 'quorum' } });
  t.match((await migrate(target, { queues })).items, [{ vhost: '/', reasons: [/names no virtual host/] }]);
  t.strictSame(await target.api.get('/queues?columns=vhost,type&sort=vhost'), [
    { vhost: '/', type: 'classic' },
    { vhost: 'flagged', type: 'classic' },
    { vhost: 'own', type: 'quorum' },
  ]);
});

t.test('a file is read as Windows saves it', async (t) => {
  const target = await startSide(t);
  const text = `\ufeff${JSON.stringify({ queues: [{ name: 'é' }] }, undefined, 2).replaceAll('\n', '\r\n')}`;
  for (const encoding of ['utf8', 'utf16le']) {
    t.strictSame(outcomes(await migrate(target, Buffer.from(text, encoding), { dryRun: true })), ['applied é']);
  }
});

t.test("a URL is read with its own login, and the importer's login is replaced with a warning", async (t) => {
  const [source, target] = [await startSide(t), await startSide(t)];
  await source.api.put('/vhosts/shop');
  await source.api.put('/queues/shop/q', { durable: true });
  await source.api.put('/users/guest', { password: 'hunter2', tags: 'administrator' });
  const from = (password, path = '') => source.endpoints.http.replace('//', `//guest:${password}@`) + path;
  const flags = { url: target.endpoints.http };
  const refusal = await migrateDefinitions(from('hunter3'), flags).catch((error) => error);
  t.match(refusal, { exitCode: 5, message: /^http:\/\/127\S+ answered 401/ });
  const ofOne = await migrateDefinitions(from('hunter2', '/api/definitions/shop'), flags);
  t.strictSame(outcomes(ofOne), ['applied shop', 'applied q']);
  t.match((await migrateDefinitions(from('hunter2'), flags)).items[0], { name: 'guest', reasons: [/login in use/] });
  t.ok(await target.api.as('guest', 'hunter2').get('/queues/shop/q'));
});
