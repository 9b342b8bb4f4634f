import t from 'tap';
import { ManagementClient } from '../../../../compat-tests/amqp/test-support/management-client.ts';
import { startBroker } from '../../../../src/index.ts';

const broker = await startBroker({ logLevel: 'silent' });
t.teardown(() => broker.stop());
const api = new ManagementClient(broker.endpoints.http);

const vhost = 'shop';
const bound = (source, destination, fields = {}) => ({
  vhost,
  source,
  destination,
  destination_type: 'queue',
  ...fields,
});
const GOOD = {
  users: [{ name: 'ann', password: 'p', tags: '' }],
  vhosts: [{ name: vhost, default_queue_type: 'quorum' }],
  permissions: [{ user: 'ann', vhost, configure: '^(?!amq\\.).*', write: '.*', read: '' }],
  policies: [{ vhost, name: 'p', pattern: 'q', definition: { 'max-length': 5 } }],
  exchanges: [{ vhost, name: 'e', type: 'x-consistent-hash', durable: true }],
  queues: [{ vhost, name: 'q', durable: true }],
  bindings: [bound('e', 'q', { routing_key: '1' }), bound('amq.direct', 'q')],
};

t.test('one entry that cannot be applied leaves everything as it was', async (t) => {
  const before = await api.get('/definitions');
  const cases = [
    ['users', { name: 'bob', tags: '', password_hash: 'AAAA' }, /password hash/],
    ['vhosts', { name: 'other', default_queue_type: 'lazy' }, /unsupported queue type/],
    ['permissions', { ...GOOD.permissions[0], user: 'nobody' }, /no such user/],
    ['permissions', { ...GOOD.permissions[0], read: '(' }, /regular expression is refused/],
    [
      'topic_permissions',
      { user: 'ann', vhost, exchange: 'amq.topic', write: '^ann', read: '.*' },
      /every routing key/,
    ],
    [
      'parameters',
      { vhost, name: 'o', component: 'operator_policy', value: { pattern: '', definition: { a: 1 } } },
      /not recognised/,
    ],
    ['policies', { ...GOOD.policies[0], pattern: '(' }, /regular expression/],
    ['exchanges', { vhost, name: 'f', arguments: { 'alternate-exchange': 1 } }, /alternate-exchange/],
    ['queues', { vhost, name: 'r', arguments: { 'x-message-ttl': -1 } }, /x-message-ttl/],
    ['queues', { vhost, name: 'r', durable: true, arguments: { 'x-max-priority': 3 } }, /rabbit_quorum_queue/],
    ['queues', { vhost: 'absent', name: 'r' }, /create virtual host "absent"/],
    ['bindings', bound('absent', 'q'), /no exchange 'absent'/],
    ['bindings', bound('amq.direct', 'absent'), /no queue 'absent'/],
    ['bindings', bound('e', 'q', { routing_key: 'heavy' }), /must be an integer/],
  ];
  for (const [section, entry, cause] of cases) {
    const earlier = GOOD[section] ?? [];
    const { status, body } = await api.request('POST', '/definitions', { ...GOOD, [section]: [...earlier, entry] });
    t.equal(status, 400);
    t.match(body.reason, cause);
    t.match(body.reason, new RegExp(`^${section}\\[${earlier.length}\\].*nothing was imported$`, 's'));
  }
  t.same(await api.get('/definitions'), before);
  t.equal((await api.request('POST', '/definitions', GOOD)).status, 204, 'without that entry');
  t.hasStrict(await api.get('/queues/shop/q'), { type: 'quorum', policy: 'p' });
});

t.test('of two entries for one queue, the first holds and the second is named', async (t) => {
  const queues = [true, false].map((durable) => ({ vhost: '/', name: 'twice', durable }));
  t.match(await api.post('/definitions', { queues }), { skipped: [/^queues\[1\] 'twice': it exists already/] });
});
