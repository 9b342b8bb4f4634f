import { createHook } from 'node:async_hooks';
import { createHash, pbkdf2Sync } from 'node:crypto';
import t from 'tap';
import { putJson } from '../../storage/metadata/json.ts';
import { MemoryMetadataStore } from '../../storage/metadata/memory/memory-metadata-store.ts';
import { HashingQueue, MAX_WAITING, MAX_WAITING_PER_ADDRESS, TooManyLoginsError } from './hashing-queue.ts';
import { PasswordChecker } from './password-checker.ts';
import { newPassword } from './passwords.ts';
import { fromSaltedPassword, isProof, serverSignature } from './scram.ts';
import { userKey } from './user-records.ts';
import { UserStore } from './user-store.ts';

async function open(metadata = new MemoryMetadataStore()) {
  const users = await UserStore.open(metadata);
  const checker = new PasswordChecker(users);
  const put = async (name, password) => users.put({ name, tags: [], password: await password });
  return { metadata, users, put, check: (name, password) => checker.check('192.0.2.1', name, password) };
}

/** How many slow hashes `work` gives the thread pool, and the most that are there at once. */
async function poolJobsOf(work) {
  const running = new Set();
  const jobs = { count: 0, most: 0 };
  const init = (id, type) => {
    if (type !== 'PBKDF2REQUEST') return;
    jobs.count++;
    jobs.most = Math.max(jobs.most, running.add(id).size);
  };
  const hook = createHook({ init, before: (id) => running.delete(id) }).enable();
  await work().finally(() => hook.disable());
  return jobs;
}

t.test("SCRAM agrees with RFC 7677's example", async (t) => {
  const salt = 'W22ZaJ0SNY7soEsUEjb6gQ==';
  const salted = pbkdf2Sync('pencil', Buffer.from(salt, 'base64'), 4096, 32, 'sha256');
  const credential = fromSaltedPassword({ algorithm: 'sha256', iterations: 4096, salt }, salted);
  const nonce = 'rOprNGfwEbeRWgbNEkqO%hvYDpWUa2RaTCAfuxFIlj)hNlF$k0';
  const message = `n=user,r=rOprNGfwEbeRWgbNEkqO,r=${nonce},s=${salt},i=4096,c=biws,r=${nonce}`;
  const proof = Buffer.from('dHzbZapWIk4jUhN+Ute9ytag9zjfMHgsqmmiz7AndVQ=', 'base64');
  t.strictSame(
    [proof, proof.subarray(1), Buffer.alloc(32)].map((each) => isProof(credential, message, each)),
    [true, false, false],
  );
  t.equal(serverSignature(credential, message).toString('base64'), '6rriTRBi23WpRR/wtup+mMhUZUn/dB5nLTJRsjl95G4=');
});

t.test("a record with only one of RabbitMQ's hashes opens as it is, and logs in", async (t) => {
  for (const algorithm of ['md5', 'sha256', 'sha512']) {
    const salt = Buffer.from('salt');
    const hash = Buffer.concat([salt, createHash(algorithm).update('saltsecret').digest()]).toString('base64');
    const [metadata, record] = [new MemoryMetadataStore(), { name: 'ann', password: { algorithm, hash }, tags: [] }];
    await metadata.commit([putJson(userKey('ann'), record)]);
    const { users, check } = await open(metadata);
    t.strictSame([await check('ann', 'secret'), await check('ann', 'other')], [true, false], algorithm);
    await users.put(users.get('ann'));
    t.strictSame(users.get('ann'), record);
  }
});

t.test('SCRAM credentials outlast a restart and a change of tags, but not a change of hash', async (t) => {
  const { users, metadata, put } = await open();
  const { scram, ...fast } = await newPassword('secret');
  await put('ann', { ...fast, scram });
  await users.put({ name: 'ann', tags: ['monitoring'], password: fast });
  t.strictSame((await open(metadata)).users.get('ann').password.scram, scram);
  await put('ann', { ...(await newPassword('other')), scram: undefined });
  t.not((await users.scramCredential('ann', 'sha256')).storedKey, scram[0].storedKey);
});

t.test("an unknown user's salt outlasts a restart, and cannot be foretold from another broker's", async (t) => {
  const [first, unrelated] = [await open(), await open()];
  const saltOf = async ({ users }, name = 'nobody') => (await users.scramCredential(name, 'sha512')).salt;
  const salt = await saltOf(first);
  t.equal(await saltOf(await open(first.metadata)), salt);
  t.not(await saltOf(unrelated), salt);
  t.not(await saltOf(first, 'other'), salt);
});

t.test('repeated logins cost one slow hash, which a new password makes void', async (t) => {
  const { users, put, check } = await open();
  await put('ann', newPassword('secret', 'scram'));
  t.equal(users.get('ann').password.hash, '');
  const burst = () => Promise.all(Array.from({ length: 1000 }, () => check('ann', 'secret')));
  const verdicts = [];
  t.has(await poolJobsOf(async () => verdicts.push(...(await burst()), ...(await burst()))), { count: 1 });
  t.strictSame([...new Set(verdicts)], [true]);
  t.notOk(await check('ann', 'wrong'));
  await put('ann', newPassword('other', 'scram'));
  t.notOk(await check('ann', 'secret'));
  const overtaken = check('ann', 'other');
  await users.delete('ann');
  t.notOk(await overtaken);
});

t.test('every refusal costs one slow hash, and they take one pool thread between them', async (t) => {
  const { put, check } = await open();
  await put('fast', newPassword('secret'));
  await put('slow', newPassword('secret', 'scram'));
  const refusals = () => Promise.all(['fast', 'slow', 'nobody', 'no one'].map((name) => check(name, 'wrong')));
  t.strictSame(await poolJobsOf(refusals), { count: 4, most: 1 });
  t.has(await poolJobsOf(() => check('fast', 'secret')), { count: 0 });
});

t.test('addresses take turns, and the wait is bounded for each and for all', async (t) => {
  const queue = new HashingQueue();
  const order = [];
  const enqueue = (address) => queue.runForLogin(address, async () => order.push(address));
  // The first runs at once, and so does not wait.
  const accepted = Array.from({ length: MAX_WAITING_PER_ADDRESS + 1 }, () => enqueue('flood'));
  const refused = [enqueue('flood')];
  for (let count = MAX_WAITING_PER_ADDRESS; count < MAX_WAITING; count++) accepted.push(enqueue(`host ${count}`));
  refused.push(enqueue('one more'));
  accepted.push(queue.run('administrator', async () => undefined));
  await Promise.all([...refused.map((each) => t.rejects(each, TooManyLoginsError)), ...accepted]);
  t.strictSame(order.slice(0, 3), ['flood', 'flood', `host ${MAX_WAITING_PER_ADDRESS}`]);
  await t.rejects(
    queue.runForLogin('flood', () => Promise.reject(new Error('failed'))),
    /failed/,
  );
  await t.resolves(enqueue('flood'));
});
