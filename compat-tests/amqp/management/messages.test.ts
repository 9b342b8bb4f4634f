import t from 'tap';
import { useAmqp } from '../test-support/fixture.ts';
import { LOGIN } from '../test-support/login.ts';
import { managedHost, refusal } from '../test-support/managed-host.ts';

const amqp = await useAmqp(t);
const payloads = (messages) => messages.map(({ payload }) => payload);

t.test('a published message reaches an AMQP client with its properties, and comes back through get', async (t) => {
  const { vhost, declare, publish, take } = await managedHost(t, amqp);
  await declare('q');
  const headers = { count: 1, list: [1.5, true, 'é'], nested: { a: 'b' } };
  const properties = { headers, delivery_mode: 2, priority: 3, timestamp: 5, message_id: 'm', user_id: LOGIN.username };
  for (const _ of [1, 2]) t.same((await publish('q', 'héllo', { properties })).body, { routed: true });
  const message = await (await amqp.channel(t, { vhost })).get('q', { noAck: true });
  t.equal(String(message.content), 'héllo');
  t.hasStrict(message.properties, { headers, deliveryMode: 2, priority: 3, timestamp: 5, messageId: 'm' });
  t.strictSame(await take('q'), [
    {
      payload: 'héllo',
      payload_encoding: 'string',
      payload_bytes: 6,
      redelivered: false,
      exchange: '',
      routing_key: 'q',
      message_count: 0,
      properties,
    },
  ]);
  t.same((await publish('nowhere', '')).body, { routed: false });
});

t.test('bytes travel as base64, and truncate cuts only the answer', async (t) => {
  const { declare, publish, take } = await managedHost(t, amqp);
  await declare('q');
  await publish('q', '/wAB', { payload_encoding: 'base64' });
  await publish('q', 'text');
  t.hasStrict(await take('q', { ackmode: 'ack_requeue_true', truncate: 2 }), [
    { payload: '/wA=', payload_encoding: 'base64', payload_bytes: 3, message_count: 1 },
    { payload: 'te', payload_encoding: 'string', payload_bytes: 4, properties: [] },
  ]);
  t.same(payloads(await take('q', { encoding: 'base64' })), ['/wAB', 'dGV4dA==']);
});

t.test('the four ack modes keep, remove or dead-letter', async (t) => {
  const { api, vhost, declare, publish, take } = await managedHost(t, amqp);
  await declare('dead');
  await declare('q', { arguments: { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'dead' } });
  for (const payload of 'abc') await publish('q', payload);
  t.same(payloads(await take('q', { ackmode: 'ack_requeue_true', count: '2' })), ['a', 'b']);
  const peeked = await take('q', { ackmode: 'reject_requeue_true' });
  t.same(
    peeked.map(({ payload, redelivered }) => [payload, redelivered]),
    [
      ['a', true],
      ['b', true],
      ['c', false],
    ],
  );
  t.same(payloads(await take('q', { ackmode: 'ack_requeue_false', count: 1 })), ['a']);
  t.same(payloads(await take('q', { ackmode: 'reject_requeue_false', count: 1 })), ['b']);
  t.same(payloads(await take('q')), ['c']);
  await api.until(`/queues/${vhost}/dead`, (queue) => queue.messages === 1);
  t.hasStrict(await take('dead'), [{ payload: 'b', properties: { headers: { 'x-first-death-reason': 'rejected' } } }]);
});

t.test('CC and BCC route a copy, and a full queue refuses', async (t) => {
  const { declare, publish, take } = await managedHost(t, amqp);
  await declare('copy');
  await declare('q', { arguments: { 'x-max-length': 1, 'x-overflow': 'reject-publish' } });
  await publish('q', 'a', { properties: { headers: { BCC: ['copy'], kept: 1 } } });
  t.strictSame(
    (await take('copy')).map(({ properties }) => properties.headers),
    [{ kept: 1 }],
  );
  t.same(refusal(await publish('q', 'b')), [
    400,
    'bad_request',
    'rejected Unable to publish message. Check queue limits.',
  ]);
});

t.test('bad publishes and gets are refused', async (t) => {
  const { api, vhost, declare, publish, take } = await managedHost(t, amqp);
  await declare('q');
  const refused = async (fields) => refusal(await publish('q', 'x', fields));
  t.match(await refused({ payload: undefined }), [400, 'bad_request', '[{key_missing,payload}]']);
  t.same(await refused({ payload: 1 }), [400, 'bad_request', 'payload_not_string']);
  t.same(await refused({ properties: { headers: { a: null } } }), [400, 'bad_request', 'null_not_allowed']);
  t.match(await refused({ payload_encoding: 'hex' }), [400, 'bad_request']);
  t.match(await refused({ properties: { user_id: 'other' } }), [
    400,
    'bad_request',
    /^406 PRECONDITION_FAILED - user_id/,
  ]);
  t.match(await refused({ properties: { expiration: 'soon' } }), [400, 'bad_request', /invalid expiration/]);
  const message = { routing_key: '', properties: {}, payload: '', payload_encoding: 'string' };
  const publishTo = async (name) => refusal(await api.request('POST', `/exchanges/${vhost}/${name}/publish`, message));
  t.same(await publishTo('absent'), [404, 'not_found', 'exchange_not_found']);
  t.match(await publishTo('amq.rabbitmq.trace'), [
    400,
    'bad_request',
    /^403 ACCESS_REFUSED - cannot publish to internal/,
  ]);
  await t.rejects(take('q', { ackmode: 'other' }), /400.*Invalid ackmode value: other/);
  await t.rejects(take('q', { encoding: 'hex' }), /400.*Unsupported encoding/);
  await t.rejects(take('absent'), /404.*queue_not_found/);
  t.same(await take('q'), []);
});
