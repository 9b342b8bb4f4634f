import t from 'tap';
import { MemoryMetadataStore } from '../storage/metadata/memory/memory-metadata-store.ts';
import { createAccess } from './access.ts';
import { AclStore } from './acls/acl-store.ts';
import { CLUSTER } from './acls/acls.ts';
import { namespaceOf } from './topics/namespace.ts';
import { hashPassword } from './users/passwords.ts';
import { UserStore } from './users/user-store.ts';

const topic = (name, namespace) => ({ type: 'topic', name, namespace });
const rule = (permission, operation, more) => ({
  resourceType: 'topic',
  resourceName: 'orders',
  patternType: 'literal',
  principal: 'User:ann',
  host: '*',
  operation,
  permission,
  ...more,
});

async function open(tags = []) {
  const metadata = new MemoryMetadataStore();
  const [users, acls] = [await UserStore.open(metadata), await AclStore.open(metadata)];
  await users.put({ name: 'ann', password: hashPassword('secret'), tags });
  const access = createAccess(users, acls, { allowAnonymous: false });
  const ann = access.admit({ isLoopback: false, remote: { host: '192.0.2.1' } }, 'ann');
  const may = (resource) =>
    ['read', 'write', 'delete', 'describe'].filter((operation) => access.may(ann, operation, resource)).join();
  const permit = (virtualHost, patterns) =>
    users.putPermission({ user: 'ann', virtualHost, configure: '', write: '', read: '', ...patterns });
  return { metadata, users, acls, may, permit };
}

t.test('a permission covers the topics of its virtual host, and no others', async (t) => {
  const { may, permit } = await open();
  t.equal(may(topic('orders')), '');
  await permit('/', { read: '^orders$' });
  await permit('café/bar', { write: '.*' });
  await permit('acme/prod', { configure: '.*' });
  t.same([may(topic('orders')), may(topic('other'))], ['read,describe', '']);
  t.equal(may(topic('orders', namespaceOf('café/bar'))), 'write,describe');
  t.equal(may(topic('orders', 'acme/prod')), 'delete,describe');
  t.equal(may(topic('orders', 'amqp/=2F')), '', 'another spelling of a namespace is another namespace');
  t.equal(may(CLUSTER), '');
});

t.test('an ACL allows what it names, and a denial outweighs it and any permission', async (t) => {
  const { metadata, acls, may, permit } = await open();
  await acls.add(rule('allow', 'write', { resourceName: 'ord', patternType: 'prefixed' }));
  await acls.add(rule('allow', 'delete', { host: '192.0.2.2' }));
  t.same([may(topic('orders')), may(topic('or')), may(topic('orders', 'a/b'))], ['write,describe', '', '']);
  await permit('/', { read: '.*' });
  const denial = rule('deny', 'all', { principal: 'User:*', resourceName: '*', host: '192.0.2.1' });
  await acls.add(denial);
  t.equal(may(topic('orders')), '');
  await acls.remove(denial);
  t.equal(may(topic('orders')), 'read,write,describe');
  t.equal((await AclStore.open(metadata)).list().length, 2);
});

t.test('prefixes of any length apply, and a host may be spelled in any way', async (t) => {
  const { acls, may } = await open();
  const prefixed = (operation, resourceName) => rule('allow', operation, { resourceName, patternType: 'prefixed' });
  for (const each of [
    prefixed('read', 'o'),
    prefixed('write', 'orders'),
    prefixed('read', 'x'),
    prefixed('delete', '*'),
  ])
    await acls.add(each);
  await acls.remove(prefixed('read', 'x'));
  t.same([may(topic('order')), may(topic('orders')), may(topic('x'))], ['read,describe', 'read,write,describe', '']);
  await acls.add(rule('deny', 'write', { host: '0:0:0:0:0:FFFF:C000:201' }));
  t.equal(may(topic('orders')), 'read,describe');
});

t.test('an administrator may do everything, until deleted', async (t) => {
  const { users, acls, may } = await open(['administrator']);
  await acls.add(rule('deny', 'all'));
  t.equal(may(topic('orders')), 'read,write,delete,describe');
  await users.delete('ann');
  await acls.add(rule('allow', 'all', { resourceName: 'other' }));
  t.equal(may(topic('other')), '');
});
