import t from 'tap';
import { namespaceOf } from './namespace.ts';

t.test('every virtual host has a namespace of its own, which a native client can name', async (t) => {
  t.strictSame(['/', 'shop', '/é', '..'].map(namespaceOf), [
    'public/default',
    'amqp/shop',
    'amqp/=2F=C3=A9',
    'amqp/=2E.',
  ]);
  const long = ['x'.repeat(128), 'x'.repeat(129), 'x'.repeat(255), '😀'.repeat(63), `${'😀'.repeat(63)}!`];
  const hosts = ['a b', 'a=20b', 'a:b', 'A:b', 'public/default', ...long, namespaceOf('x'.repeat(129)).slice(5)];
  const namespaces = hosts.map(namespaceOf);
  t.equal(new Set(namespaces).size, hosts.length);
  for (const namespace of namespaces) t.match(namespace, /^amqp\/[\w=:.-]{1,128}$/);
});
