import t from 'tap';
import { MemoryMetadataStore } from '../../storage/metadata/memory/memory-metadata-store.ts';
import { createAccess } from '../access.ts';
import { AclStore } from '../acls/acl-store.ts';
import { hashPassword, isPassword, NO_PASSWORD } from './passwords.ts';
import { UserStore } from './user-store.ts';
import { InvalidUserError } from './users.ts';

const [LOCAL, REMOTE] = [{ isLoopback: true }, { isLoopback: false }];
const guest = { username: 'guest', password: 'guest' };
const ann = { name: 'ann', password: hashPassword('secret'), tags: ['monitoring'] };
const permission = { user: 'ann', virtualHost: 'a/b', configure: '', write: '^logs$', read: 'mine' };

const noAcls = await AclStore.open(new MemoryMetadataStore());
const accessTo = (users, allowAnonymous) => createAccess(users, noAcls, { allowAnonymous });

async function open() {
  const metadata = new MemoryMetadataStore();
  return { users: await UserStore.open(metadata), reopen: () => UserStore.open(metadata), metadata };
}

t.test('guest and anonymous clients are let in from beyond loopback only when that is allowed', async (t) => {
  const { users } = await open();
  await users.put(ann);
  const [strict, lenient] = [accessTo(users, false), accessTo(users, true)];
  for (const credentials of [guest, undefined]) {
    t.same(await strict.authenticate(LOCAL, credentials), { name: 'guest' });
    t.equal(await strict.authenticate(REMOTE, credentials), undefined);
    t.same(await lenient.authenticate(REMOTE, credentials), { name: 'guest' });
  }
  t.equal(await lenient.authenticate(LOCAL, { ...guest, password: 'x' }), undefined);
  t.equal(await lenient.authenticate(LOCAL, { username: 'nobody', password: '' }), undefined);
  t.same(await strict.authenticate(REMOTE, { username: 'ann', password: 'secret' }), { name: 'ann' });
});

t.test('hashes are salted, and no password matches an empty one', async (t) => {
  t.not(hashPassword('x').hash, hashPassword('x').hash);
  t.ok(isPassword(hashPassword('é', 'sha512'), 'é'));
  for (const hash of [NO_PASSWORD, hashPassword('')]) t.notOk(isPassword(hash, ''));
});

t.test('users and permissions are kept, and go together', async (t) => {
  const { users, reopen, metadata } = await open();
  await users.put(ann);
  await users.putPermission(permission);
  const again = await reopen();
  t.same(again.get('ann'), ann);
  t.same(again.listPermissions(['a/b'])[0], permission);
  const verdicts = (['configure', 'write', 'read'] as const).map((operation) =>
    ['logs', 'logs.mine'].map((name) => again.allows('ann', 'a/b', operation, name)).join(),
  );
  t.same(verdicts, ['false,false', 'true,false', 'false,true']);
  t.notOk(again.allows('ann', '/', 'write', 'logs'));
  t.same([await again.delete('ann'), await again.delete('ann')], [true, false]);
  t.same([...(await metadata.list('users')), ...(await metadata.list('permissions'))], []);
});

t.test('guest may do everything until that is taken away, and stays deleted', async (t) => {
  const { users, reopen } = await open();
  await users.put({ name: 'guest', password: hashPassword('new'), tags: [] });
  t.ok(await users.deletePermission('guest', 'closed'));
  const changed = await reopen();
  t.equal(await accessTo(changed, false).authenticate(LOCAL, guest), undefined);
  const hosts = changed.listPermissions(['closed', 'open']).map(({ virtualHost }) => virtualHost);
  t.same(hosts, ['open']);
  await changed.delete('guest');
  const deleted = await reopen();
  t.same(deleted.list(), []);
  t.ok(await accessTo(deleted, false).authenticate(LOCAL), 'clients with no login are no user');
  await deleted.put({ name: 'guest', password: hashPassword('guest'), tags: [] });
  t.notOk((await reopen()).allows('guest', 'open', 'read', 'q'));
});

t.test('a new virtual host inherits nothing from a deleted one of its name', async (t) => {
  const { users, reopen } = await open();
  await users.put(ann);
  await users.putPermission(permission);
  await users.forgetVirtualHosts((name) => name === 'a/b');
  for (const store of [users, await reopen()]) t.equal(store.permission('ann', 'a/b'), undefined);
});

t.test('what cannot work is refused, and changes nothing', async (t) => {
  const { users } = await open();
  await t.rejects(users.putPermission(permission), InvalidUserError);
  await t.rejects(users.put({ ...ann, name: '' }), InvalidUserError);
  await t.rejects(users.put({ ...ann, password: { ...ann.password, algorithm: 'sha512' } }), InvalidUserError);
  await users.put(ann);
  for (const read of ['(', 'a(?!mq)', '(a{1000}){1000}']) {
    await t.rejects(users.putPermission({ ...permission, read }), InvalidUserError);
  }
  t.equal(users.permission('ann', 'a/b'), undefined);
});

t.test('a permission may exclude names with a leading lookahead', async (t) => {
  const { users, reopen } = await open();
  await users.put(ann);
  await users.putPermission({ ...permission, read: '^(?!amq\\.|secret).*' });
  const again = await reopen();
  t.same(
    ['amq.topic', 'secret', 'no-secret'].map((name) => again.allows('ann', 'a/b', 'read', name)),
    [false, false, true],
  );
});

t.test('additions are committed together, and a deletion takes its turn among them', async (t) => {
  const { users, reopen, metadata } = await open();
  const commit = metadata.commit.bind(metadata);
  let [underWay, most] = [0, 0];
  metadata.commit = (writes) => {
    most = Math.max(most, ++underWay);
    return commit(writes).finally(() => underWay--);
  };
  const others = ['bob', 'cy'].map((name) => users.put({ ...ann, name }));
  await Promise.all([...others, users.put(ann), users.putPermission(permission), users.delete('ann'), users.put(ann)]);
  t.ok(most >= 3);
  for (const store of [users, await reopen()])
    t.same([store.get('ann'), store.permission('ann', 'a/b')], [ann, undefined]);
});
