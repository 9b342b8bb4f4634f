import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { InProcessCluster } from '../../src/test-support/in-process-cluster.ts';
import { hashPassword } from '../users/passwords.ts';

const cluster = await InProcessCluster.start(3);
t.teardown(() => cluster.stop());
const all = cluster.members.map(({ view }) => view.users);
const [a, b, c] = all;
const { metadata } = cluster.members[0].stores;

const user = (name, tags = []) => ({ name, password: hashPassword('secret'), tags });
const permission = (user, virtualHost = '/') => ({ user, virtualHost, configure: '', write: '', read: '^logs' });
const onEach = (look) => all.map(look);
const thrice = (value) => [value, value, value];
const storedPermissionsOf = async (name) =>
  (await metadata.list('permissions')).filter(({ value }) => JSON.parse(value).user === name);

function deletionsSeenBy(t, stores) {
  const deleted = [];
  for (const users of stores) t.teardown(users.onDeleted((name) => deleted.push(name)));
  return deleted;
}

/** Runs `changes` while the third broker has no session, so that it hears of them only afterwards, merged. */
async function whileAbsent(changes) {
  const absent = cluster.members[2];
  await absent.stores.expire();
  await cluster.settled(cluster.members.slice(0, 2));
  await changes();
  await absent.stores.reconnect();
  await cluster.settled();
}

t.test('a change holds on every broker when it is answered', async (t) => {
  const deleted = deletionsSeenBy(t, all);
  const mayRead = (users) => users.allows('änn', '/', 'read', 'logs-1');
  await a.put(user('änn'));
  await b.putPermission(permission('änn'));
  await c.put(user('änn', ['monitoring']));
  t.strictSame(
    onEach((users) => users.get('änn').tags),
    thrice(['monitoring']),
  );
  t.strictSame(onEach(mayRead), thrice(true));
  t.equal(await c.deletePermission('änn', '/'), true);
  t.strictSame(onEach(mayRead), thrice(false));
  await a.putPermission(permission('änn'));
  t.strictSame(deleted, []);
  t.equal(await b.delete('änn'), true);
  t.strictSame(
    onEach((users) => [users.get('änn'), mayRead(users)]),
    thrice([undefined, false]),
  );
  t.strictSame(deleted, thrice('änn'));
});

/** Lets `rival` change the store after the first broker has read it, and just before that broker's next commit. */
function overtakeWith(t, rival) {
  const { commit } = metadata;
  metadata.commit = async (writes) => {
    metadata.commit = commit;
    await t.resolves(rival());
    return metadata.commit(writes);
  };
}

t.test('a deletion takes with it a permission that overtook it', async (t) => {
  t.plan(4);
  await a.put(user('raced'));
  overtakeWith(t, () => b.putPermission(permission('raced')));
  t.equal(await a.delete('raced'), true);
  t.strictSame(await storedPermissionsOf('raced'), []);
  t.strictSame(
    onEach((users) => users.permission('raced', '/')),
    thrice(undefined),
  );
});

t.test('a permission is refused if the deletion of its user overtakes it', async (t) => {
  await a.put(user('raced'));
  overtakeWith(t, () => b.delete('raced'));
  await t.rejects(a.putPermission(permission('raced')), { name: 'InvalidUserError' });
  t.strictSame(await storedPermissionsOf('raced'), []);
});

t.test('racing puts agree on one user, and of racing deletions one finds it', async (t) => {
  const deleted = deletionsSeenBy(t, all);
  await Promise.all(all.map((users, index) => users.put(user('contended', [`tag-${index}`]))));
  t.equal(new Set(onEach((users) => users.get('contended').tags[0])).size, 1);
  t.strictSame(deleted, []);
  t.strictSame((await Promise.all(onEach((users) => users.delete('contended')))).sort(), [false, false, true]);
});

t.test('a broker that missed a user being deleted and made again still evicts the old one', async (t) => {
  await a.put(user('reborn'));
  await a.putPermission(permission('reborn'));
  const deleted = deletionsSeenBy(t, [c]);
  await whileAbsent(async () => {
    await a.delete('reborn');
    await a.put(user('reborn', ['new']));
  });
  await eventually(() => c.get('reborn')?.tags.length === 1 && !c.permission('reborn', '/'), 'the new user');
  t.strictSame(deleted, ['reborn']);
});

t.test('the built-in guest is barred and deleted everywhere, even on a broker that was away', async (t) => {
  await a.deletePermission('guest', '/');
  t.strictSame(
    onEach((users) => users.allows('guest', '/', 'read', 'x')),
    thrice(false),
  );
  const deleted = deletionsSeenBy(t, all);
  await whileAbsent(() => b.delete('guest'));
  await eventually(() => c.get('guest') === undefined, 'the deletion');
  t.strictSame(deleted, thrice('guest'));
  t.strictSame(
    onEach((users) => users.allows('guest', 'other', 'read', 'x')),
    thrice(false),
  );
});
