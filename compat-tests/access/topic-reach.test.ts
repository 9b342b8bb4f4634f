import { once } from 'node:events';
import type { ConfirmChannel } from 'amqplib';
import t, { type Test } from 'tap';
import { publishFrames, RawClient } from '../amqp/test-support/raw-client.ts';
import { refusal } from '../amqp/test-support/refusals.ts';
import { eventually } from '../support/eventually.ts';
import { connectAmqp, everywhere, passwordOf, startGuarded, topicAcl } from './test-support/guarded-broker.ts';

const X = Buffer.from('x');
const NO_READ = /read access to topic 'secret'/;
const NO_WRITE = /write access to topic 'secret'/;
const JOINED = { arguments: { 'x-topic': 'secret' } };
const STREAM = { arguments: { 'x-topic': 'secret', 'x-queue-type': 'stream' } };
const GET = { ackmode: 'ack_requeue_false', count: 1, encoding: 'auto' };

/** `eve` has every permission, and an ACL that denies her the topic `secret`. `admin` is an administrator's channel. */
async function start(t: Test) {
  const broker = await startGuarded(t);
  await broker.setUser('eve', { tags: ['policymaker'], ...everywhere('.*') });
  const denial = topicAcl('deny', 'eve', 'all', 'secret');
  await broker.view.acls.add(denial);
  await broker.view.topics.create({ name: 'secret' });
  const admin = await (await broker.amqp()).createConfirmChannel();
  const connection = await broker.amqp('eve');
  const producer = await broker.native().createProducer({ topic: 'secret' });
  const reason = async (method: string, path: string, body?: object): Promise<string> => {
    const answer = await broker.api('eve').request(method, path, body);
    return answer.status < 300 ? 'accepted' : answer.body.reason;
  };
  return {
    broker,
    admin,
    denial,
    reason,
    asEve: (action: (channel: ConfirmChannel) => unknown) => refusal(connection, action),
    policy: (pattern: string, definition: object) => reason('PUT', '/policies/%2F/p', { pattern, definition }),
    forwarder: (value: object, user = 'admin') => broker.api(user).put('/parameters/forwarder/%2F/f', { value }),
    produce: () => producer.send(X),
    /** The offset that the topic's next record gets, which takes that offset. */
    nextOffset: async () => (await producer.send(X)).offset,
    async consumeAsEve(queue: string) {
      const channel = await connection.createChannel();
      const closed = once(channel, 'error').then(([error]) => error.message);
      const received: unknown[] = [];
      await channel.consume(queue, (message) => received.push(message));
      return { closed, received };
    },
  };
}

t.test('joining a queue takes reading and writing the topic, and creating a missing one', async (t) => {
  const { broker, asEve, reason, policy } = await start(t);
  t.match(await asEve((c) => c.assertQueue('q', JOINED)), NO_READ);
  t.match(await asEve((c) => c.assertQueue('q', STREAM)), NO_READ);
  t.match(await reason('PUT', '/queues/%2F/q', JOINED), NO_READ);
  t.equal(await asEve((c) => c.assertQueue('q')), 'accepted');
  t.match(await policy('^q$', { topic: 'secret' }), NO_READ);
  t.equal(await policy('^later$', { topic: 'secret' }), 'accepted');
  t.match(await asEve((c) => c.assertQueue('later')), NO_READ);
  await broker.view.acls.add(topicAcl('deny', 'eve', 'create', 'new'));
  t.match(
    await asEve((c) => c.assertQueue('n', { arguments: { 'x-topic': 'new' } })),
    /configure access to topic 'new'/,
  );
  t.equal(broker.view.topics.get('new'), undefined);
  t.match(await reason('POST', '/definitions/%2F', { queues: [{ name: 'i', ...JOINED }] }), /Not administrator/);
});

t.test("another's joined queue or stream gives nothing, nor does one that has left the topic", async (t) => {
  const { broker, admin, asEve, reason, produce } = await start(t);
  await admin.assertQueue('joined', JOINED);
  await admin.assertQueue('stream', STREAM);
  await admin.assertQueue('left', { deadLetterExchange: 'amq.fanout' });
  await broker.api().put('/policies/%2F/join', { pattern: '^left$', definition: { topic: 'secret' } });
  await produce();
  await broker.api().delete('/policies/%2F/join');
  for (const queue of ['joined', 'stream', 'left']) {
    t.match(await asEve((c) => c.prefetch(1).then(() => c.consume(queue, () => {}))), NO_READ);
    t.match(await asEve((c) => c.get(queue)), NO_READ);
    t.match(await asEve((c) => c.purgeQueue(queue)), NO_READ);
    t.match(await reason('POST', `/queues/%2F/${queue}/get`, GET), NO_READ);
    t.match(await reason('DELETE', `/queues/%2F/${queue}/contents`), NO_READ);
  }
  t.match(await asEve((c) => c.assertQueue('mine').then(() => c.bindQueue('mine', 'amq.fanout', ''))), NO_READ);
  t.ok(await admin.get('left', { noAck: true }));
  await eventually(async () => (await asEve((c) => c.get('left'))) === 'accepted', 'the emptied queue to be free');
});

t.test('no route that exists lets a publish into the topic', async (t) => {
  const { admin, asEve, reason, nextOffset } = await start(t);
  await admin.assertQueue('joined', JOINED);
  await admin.assertQueue('stream', STREAM);
  await admin.assertQueue('plain');
  await admin.assertExchange('front', 'fanout');
  await admin.assertExchange('empty', 'direct', { alternateExchange: 'amq.direct' });
  await admin.assertExchange('delayed', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  await admin.bindExchange('amq.direct', 'front', '');
  for (const exchange of ['amq.direct', 'delayed']) await admin.bindQueue('joined', exchange, 'in');
  await admin.assertQueue('dying', { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: 'stream' });
  await admin.assertQueue('dying-first', { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: 'dying' });
  await admin.assertQueue('retry', { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: 'joined' });
  const delay = { headers: { 'x-delay': 1 } };
  const ways: [exchange: string, key: string, options?: object][] = [
    ['', 'joined'],
    ['', 'stream'],
    ['', 'plain', { CC: 'joined' }],
    ['', 'plain', { BCC: 'dying' }],
    ['amq.direct', 'in'],
    ['front', 'in'],
    ['empty', 'in'],
    ['delayed', 'in', delay],
    ['', 'dying'],
    ['', 'dying-first'],
  ];
  for (const [exchange, key, options] of ways) {
    t.match(await asEve((c) => c.publish(exchange, key, X, options)), NO_WRITE, `${exchange} ${key}`);
  }
  const message = { routing_key: 'in', properties: {}, payload: 'x', payload_encoding: 'string' };
  t.match(await reason('POST', '/exchanges/%2F/amq.direct/publish', message), NO_WRITE);
  // A dead letter goes to a joined queue's own log.
  for (const [exchange, key, options] of [
    ['', 'plain'],
    ['front', 'other'],
    ['delayed', 'other', delay],
    ['', 'retry'],
  ]) {
    t.equal(await asEve((c) => c.publish(exchange, key, X, options)), 'accepted', `${exchange} ${key}`);
  }
  t.ok(await eventually(() => admin.get('joined'), 'the dead letter'));
  t.equal(await nextOffset(), 0);
});

t.test('no new route may lead into the topic', async (t) => {
  const { admin, asEve, reason, policy } = await start(t);
  await admin.assertQueue('joined', JOINED);
  await admin.assertQueue('stream', STREAM);
  await admin.assertQueue('plain');
  await admin.bindQueue('stream', 'amq.fanout', '');
  t.match(await asEve((c) => c.bindQueue('joined', 'amq.topic', '#')), NO_WRITE);
  t.match(await reason('POST', '/bindings/%2F/e/amq.topic/q/joined', {}), NO_WRITE);
  t.match(await asEve((c) => c.bindExchange('amq.fanout', 'amq.topic', '#')), NO_WRITE);
  t.match(await asEve((c) => c.assertExchange('e', 'direct', { alternateExchange: 'amq.fanout' })), NO_WRITE);
  t.match(await asEve((c) => c.assertQueue('q', { deadLetterExchange: 'amq.fanout' })), NO_WRITE);
  t.match(await policy('^plain$', { 'dead-letter-exchange': 'amq.fanout' }), NO_WRITE);
  t.match(await policy('^amq.topic$', { 'alternate-exchange': 'amq.fanout' }), NO_WRITE);
  t.match(
    await reason('PUT', '/parameters/forwarder/%2F/f', { value: { topic: 'own', exchange: 'amq.fanout' } }),
    NO_WRITE,
  );
  t.equal(await policy('^plain$', { 'dead-letter-exchange': 'amq.direct' }), 'accepted');
});

t.test("no route may lead the topic's records out, as dead letters or from a forwarder", async (t) => {
  const { admin, asEve, reason, policy, forwarder } = await start(t);
  await admin.assertQueue('joined', JOINED);
  await admin.assertQueue('mine');
  t.match(await policy('^joined$', { 'dead-letter-exchange': 'amq.direct' }), NO_READ);
  t.match(
    await reason('PUT', '/parameters/forwarder/%2F/f', { value: { topic: 'secret', exchange: 'amq.direct' } }),
    NO_READ,
  );

  await admin.assertQueue('dying', { ...JOINED, deadLetterExchange: '', deadLetterRoutingKey: 'dead' });
  t.match(await asEve((c) => c.assertQueue('dead', { arguments: { 'x-topic': 'own' } })), NO_READ);
  t.match(await asEve((c) => c.assertQueue('dead').then(() => c.get('dead'))), NO_READ);
  t.match(await policy('^dead$', { topic: 'own' }), NO_READ);

  await forwarder({ topic: 'secret', exchange: 'out' });
  t.match(await asEve((c) => c.assertExchange('out', 'fanout', { alternateExchange: 'amq.direct' })), NO_READ);
  await admin.assertExchange('out', 'fanout');
  await admin.bindExchange('amq.topic', 'out', '');
  for (const exchange of ['out', 'amq.topic']) t.match(await asEve((c) => c.bindQueue('mine', exchange, '#')), NO_READ);
  t.match(await policy('^out$', { 'alternate-exchange': 'amq.direct' }), NO_READ);
  t.equal(await asEve((c) => c.bindQueue('mine', 'amq.direct', '').then(() => c.get('mine'))), 'accepted');
});

t.test('a running consumer is closed before it gets a record that it may not read', async (t) => {
  const { broker, admin, denial, consumeAsEve, forwarder, produce } = await start(t);
  const causes: Record<string, () => Promise<unknown>> = {
    policy: () => broker.api().put('/policies/%2F/p', { pattern: '^policy$', definition: { topic: 'secret' } }),
    forwarder: () => forwarder({ topic: 'secret', exchange: 'amq.direct' }),
    binding: () => admin.bindQueue('binding', 'amq.direct', ''),
  };
  for (const queue of Object.keys(causes)) await admin.assertQueue(queue);
  await admin.bindQueue('forwarder', 'amq.direct', '');
  for (const [queue, cause] of Object.entries(causes)) {
    const { closed, received } = await consumeAsEve(queue);
    await cause();
    await produce();
    t.match(await closed, NO_READ, queue);
    t.ok(await eventually(() => admin.get(queue), 'the record'));
    t.strictSame(received, []);
  }

  await broker.view.acls.remove(denial);
  await admin.assertQueue('joined', JOINED);
  const { closed, received } = await consumeAsEve('joined');
  await produce();
  await eventually(() => received.length === 1, 'the record that she may read');
  await broker.view.acls.add(denial);
  await produce();
  t.match(await closed, NO_READ);
  t.equal(received.length, 1);
  await eventually(async () => (await admin.checkQueue('joined')).messageCount === 2, 'both to be back in the queue');
});

t.test('a transaction does not carry a message into a topic that its queue has joined meanwhile', async (t) => {
  const { broker, admin, nextOffset } = await start(t);
  await admin.assertQueue('q');
  const client = await RawClient.connect(new URL(broker.endpoints.amqp).host);
  t.teardown(() => client.socket.destroy());
  await client.open({ startOk: { response: Buffer.from(`\0eve\0${passwordOf('eve')}`) } });
  await client.call('TxSelect');
  client.socket.write(...publishFrames(1, 'q', 'x'));
  await client.call('BasicQos');
  await broker.api().put('/policies/%2F/p', { pattern: '^q$', definition: { topic: 'secret' } });
  client.send(1, 'TxCommit');
  t.match((await client.expect('ChannelClose')).replyText, NO_WRITE);
  t.equal(await nextOffset(), 0);
});

t.test("a forwarder holds its records back while its user's rights fall short", async (t) => {
  const { broker, admin, forwarder, nextOffset } = await start(t);
  const producer = await broker.native().createProducer({ topic: 'own' });
  await forwarder({ topic: 'own', exchange: 'amq.fanout' }, 'eve');
  const status = (reason: RegExp) => broker.api().until('/forwarders/%2F/f', (body) => reason.test(body.reason));
  await admin.assertQueue('joined', JOINED);
  await admin.bindQueue('joined', 'amq.fanout', '');
  await producer.send(X);
  t.hasStrict(await status(/'eve' may not write the topic 'secret'/), { user: 'eve', backlog: 1, forwarded: 0 });
  await broker.view.users.delete('eve');
  t.hasStrict(await status(/'eve' may not read the topic 'own'/), { state: 'waiting', backlog: 1 });
  t.equal(await nextOffset(), 0);
  await forwarder({ topic: 'own', exchange: 'amq.fanout' });
  t.notOk((await broker.api().until('/forwarders/%2F/f', ({ forwarded }) => forwarded === 1)).user);
});

t.test('a message brings back a deleted topic only for a user who may create it', async (t) => {
  const { broker, admin, asEve, forwarder } = await start(t);
  const { topics, acls } = broker.view;
  await acls.add(topicAcl('deny', 'eve', 'create', 'gone'));
  await admin.assertQueue('joined');
  await admin.assertQueue('stream', { arguments: { 'x-topic': 'gone', 'x-queue-type': 'stream' } });
  await admin.assertQueue('dying', { messageTtl: 0, deadLetterExchange: '', deadLetterRoutingKey: 'stream' });
  await broker.api().put('/policies/%2F/p', { pattern: '^joined$', definition: { topic: 'gone' } });
  const publish = (queue: string) => asEve((c) => c.sendToQueue(queue, X) && c.waitForConfirms());
  t.equal(await publish('joined'), 'accepted');

  await topics.delete(topics.get('gone'));
  for (const queue of ['joined', 'stream', 'dying']) t.match(await publish(queue), /configure access to topic 'gone'/);
  const producer = await broker.native().createProducer({ topic: 'own' });
  await forwarder({ topic: 'own', exchange: '', 'routing-key': 'joined' }, 'eve');
  await producer.send(X);
  await broker.api().until('/forwarders/%2F/f', ({ reason }) => /'eve' may not create the topic 'gone'/.test(reason));
  t.equal(topics.get('gone'), undefined);

  admin.sendToQueue('joined', X);
  await admin.waitForConfirms();
  t.equal(await publish('joined'), 'accepted');
});

t.test("a permission covers the topics of a virtual host whose name is too long for a namespace's", async (t) => {
  const { broker } = await start(t);
  const name = '注文管理システムの本番環境その一';
  const [host, other] = [encodeURIComponent(name), encodeURIComponent(`${name}b`)];
  for (const each of [host, other]) await broker.api().put(`/vhosts/${each}`, {});
  await broker.api().put(`/permissions/${host}/eve`, everywhere('^own'));
  await broker.api().put(`/permissions/${other}/eve`, everywhere('.*'));
  const connection = await connectAmqp(t, `${broker.endpoints.amqp}/${host}`, 'eve');
  const join = (topic: string) => refusal(connection, (c) => c.assertQueue('own', { arguments: { 'x-topic': topic } }));
  t.match(await join('secret'), NO_READ);
  t.equal(await join('own'), 'accepted');
});

for (const options of [{}, { allowAnonymous: true }]) {
  t.test(
    `where anonymous clients are let in, only a denial keeps a user from a queue: ${Object.keys(options)}`,
    async (t) => {
      const broker = await startGuarded(t, { requireLogin: false, ...options });
      await broker.setUser('app', { tags: ['policymaker'], ...everywhere('^(app|amq)') });
      const admin = await (await broker.amqp()).createConfirmChannel();
      const connection = await broker.amqp('app');
      const asApp = (action: (channel: ConfirmChannel) => unknown) => refusal(connection, action);
      const forward = { value: { topic: 'secret', exchange: 'amq.fanout' } };
      await admin.assertQueue('app-joined', JOINED);
      await admin.assertQueue('app-fed');
      await broker.api().put('/parameters/forwarder/%2F/f', forward);
      const uses: [(channel: ConfirmChannel) => unknown, RegExp][] = [
        [(c) => c.bindQueue('app-fed', 'amq.fanout', ''), NO_READ],
        [(c) => c.bindQueue('app-joined', 'amq.direct', ''), NO_WRITE],
        [(c) => c.sendToQueue('app-joined', X) && c.waitForConfirms(), NO_WRITE],
        [(c) => c.get('app-joined'), NO_READ],
        [(c) => c.purgeQueue('app-fed'), NO_READ],
      ];
      const getByHttp = () => broker.api('app').request('POST', '/queues/%2F/app-joined/get', GET);
      for (const [use] of uses) t.equal(await asApp(use), 'accepted');
      t.equal((await getByHttp()).status, 200);

      // Naming a topic takes a right to it, but not the right to create it.
      t.match(await asApp((c) => c.assertQueue('app-own', JOINED)), NO_READ);
      t.match((await broker.api('app').request('PUT', '/parameters/forwarder/%2F/g', forward)).body.reason, NO_READ);
      await broker.setUser('app', { tags: ['policymaker'], ...everywhere('^(app|amq|new)'), configure: '^app' });
      t.equal(await asApp((c) => c.assertQueue('app-own', { arguments: { 'x-topic': 'new' } })), 'accepted');

      await broker.view.acls.add(topicAcl('deny', 'app', 'all', 'secret'));
      for (const [use, reason] of uses) t.match(await asApp(use), reason);
      t.match((await getByHttp()).body.reason, NO_READ);
    },
  );
}
