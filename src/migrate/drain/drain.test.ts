import { readFileSync } from 'node:fs';
import amqplib from 'amqplib';
import t from 'tap';
import { ByteTally } from '../../../broker/queues/byte-tally.ts';
import { writeTestTls } from '../../../compat-tests/support/certificates.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { startBroker } from '../../index.ts';
import { interpose, numbered, startSide } from '../test-support/brokers.ts';
import { EXACT_PROPERTIES, getExact, publishExact } from '../test-support/exact-message.ts';
import { drain } from './drain.ts';

const source = await startSide(t);
const target = await startSide(t, { dataDir: t.testdir(), durability: 'os' });
const QUORUM = { arguments: { 'x-queue-type': 'quorum' } };

const run = (flags, signal = new AbortController().signal) =>
  drain({ from: source.endpoints.amqp, url: target.endpoints.http, wait: 0, ...flags }, signal);
const runOne = async (queue, flags = {}) => (await run({ queue: [queue], ...flags }))[0];

async function declare(queue, options = {}, targetOptions = options) {
  await source.channel.assertQueue(queue, options);
  await target.channel.assertQueue(queue, targetOptions);
}

/** Runs a drain that dies once the target has stored this many batches. */
async function crash(t, queue, batches) {
  const url = await interpose(t, target.endpoints.http, (batch) => batch === batches);
  await t.rejects(runOne(queue, { url }), { exitCode: 7, message: /can be run again/ });
}

t.test('a backlog arrives in order, and a second drain finds nothing', async (t) => {
  await declare('plain');
  await source.send('plain', numbered(3000));
  t.hasStrict(await runOne('plain', { dryRun: true }), { status: 'ready', waiting: 3000, moved: 0, left: 3000 });
  t.hasStrict(await runOne('plain'), { status: 'drained', waiting: 3000, moved: 3000, left: 0, target: 3000 });
  t.hasStrict(await runOne('plain'), { status: 'drained', moved: 0 });
  t.strictSame(await target.bodies('plain'), numbered(3000));
});

t.test('every byte of the properties arrives', async (t) => {
  await declare('exact');
  await publishExact(source.endpoints.amqp, '', 'exact');
  await target.api.put('/users/mover', { password: 'secret', tags: 'administrator' });
  await runOne('exact', { url: target.endpoints.http.replace('//', '//mover:secret@') });
  t.strictSame(await getExact(target.endpoints.amqp, 'exact'), {
    properties: EXACT_PROPERTIES,
    bodyFrames: [Buffer.of(0xff)],
  });
});

t.test('a transient message is synced, although the broker syncs nothing of its own accord', async (t) => {
  await declare('synced');
  await source.send('synced', ['m'], { persistent: false });
  const appends = t.capture(ByteTally.prototype, 'append', ByteTally.prototype.append);
  await runOne('synced');
  t.strictSame(
    appends().map(({ args: [, durability] }) => durability),
    ['fsync'],
  );
});

t.test('empty and large bodies arrive', async (t) => {
  const bodies = ['', ...['a', 'b', 'c'].map((letter) => letter.repeat(3_000_000)), ''];
  await declare('sizes');
  await source.send('sizes', bodies);
  await runOne('sizes');
  t.ok((await target.bodies('sizes')).join() === bodies.join());
});

t.test('a message keeps its exchange and key, and is not routed again', async (t) => {
  for (const queue of ['addressed', 'copy']) await declare(queue);
  await source.channel.bindQueue('addressed', 'amq.direct', 'key');
  await target.channel.bindQueue('copy', 'amq.direct', 'key');
  source.channel.publish('amq.direct', 'key', Buffer.from('m'), { CC: ['copy'] });
  await source.channel.waitForConfirms();
  await runOne('addressed');
  t.hasStrict(await target.takeAll('addressed'), [
    { fields: { exchange: 'amq.direct', routingKey: 'key' }, properties: { headers: { CC: ['copy'] } } },
  ]);
  t.equal(await target.depth('copy'), 0);
});

t.test("a dead letter's count goes on from where it was", async (t) => {
  await declare('dying', { deadLetterExchange: '' });
  await source.send('dying', ['m']);
  const die = async ({ channel }) => channel.reject(await eventually(() => channel.get('dying'), 'a message'), false);
  await die(source);
  await eventually(() => source.depth('dying'), 'the dead letter');
  await runOne('dying');
  await die(target);
  await eventually(() => target.depth('dying'), 'the dead letter');
  const [{ properties }] = await target.takeAll('dying');
  t.hasStrict(properties.headers['x-death'], [{ count: 2, queue: 'dying', reason: 'rejected' }]);
});

for (const [queue, options] of Object.entries({ classic: {}, quorum: QUORUM, 'auto-delete': { autoDelete: true } })) {
  t.test(`a drain that dies between storing and acknowledging repeats and loses nothing: ${queue}`, async (t) => {
    await declare(queue, options);
    await source.send(queue, numbered(200));
    await crash(t, queue, 1);
    await crash(t, queue, 1);
    const report = await runOne(queue);
    t.hasStrict(report, { status: 'drained', target: 200 });
    t.ok(report.recognised > 0);
    t.strictSame(await target.bodies(queue), numbered(200));
  });
}

t.test('a target that restarts before the acknowledgement gets that batch again, and loses nothing', async (t) => {
  const dataDir = t.testdir();
  const first = await startSide(t, { dataDir });
  for (const { channel } of [source, first]) await channel.assertQueue('restarted');
  await source.send('restarted', numbered(100));
  const url = await interpose(t, first.endpoints.http, () => first.stop().then(() => true));
  await t.rejects(runOne('restarted', { url }), { exitCode: 7 });
  const second = await startSide(t, { dataDir });
  const stored = await second.depth('restarted');
  await runOne('restarted', { url: second.endpoints.http });
  t.ok(stored > 0);
  t.strictSame(await second.bodies('restarted'), [...numbered(stored), ...numbered(100)]);
  await second.stop();
});

t.test('a source that goes away ends the drain', async (t) => {
  const leaving = await startSide(t);
  for (const { channel } of [leaving, target]) await channel.assertQueue('left');
  await leaving.send('left', numbered(100));
  const url = await interpose(t, target.endpoints.http, () => leaving.stop());
  const from = leaving.endpoints.amqp;
  await t.rejects(runOne('left', { from, url }), { exitCode: 7, message: /^lost the connection/ });
});

t.test('a source with TLS is trusted only by its authority', async (t) => {
  const { options } = writeTestTls(t.testdir());
  const secure = await startBroker({ logLevel: 'silent', ...options });
  t.teardown(() => secure.stop());
  const { amqp: from, http: fromApi } = secure.endpoints;
  const connection = await amqplib.connect(from, { ca: readFileSync(options.tlsClientCa) });
  const channel = await connection.createChannel();
  for (const each of [channel, target.channel]) await each.assertQueue('secure');
  channel.sendToQueue('secure', Buffer.from('m'));
  await channel.close();
  await connection.close();
  await t.rejects(run({ from, fromApi }), { exitCode: 7, message: /certificate/ });
  t.hasStrict(await run({ from, fromApi, fromCaFile: options.tlsClientCa }), [{ queue: 'secure', moved: 1 }]);
});

t.test('identical messages are neither repeated nor lost', async (t) => {
  await declare('twins');
  await source.send('twins', Array(100).fill('same'));
  await crash(t, 'twins', 1);
  await crash(t, 'twins', 2);
  t.hasStrict(await runOne('twins'), { status: 'drained', target: 100 });
});

t.test('a drain that dies after it has spent a receipt repeats that batch, and says so', async (t) => {
  await declare('spent');
  await source.send('spent', numbered(100));
  const url = await interpose(t, target.endpoints.http, () => true, /receipt$/);
  await t.rejects(runOne('spent', { url }), { exitCode: 7 });
  const stored = await target.depth('spent');
  t.hasStrict(await runOne('spent'), { reasons: [`up to ${stored} may have been stored by an earlier drain too`] });
  t.strictSame(await target.bodies('spent'), [...numbered(stored), ...numbered(100)]);
});

t.test('of two drains that hold identical batches, only one acknowledges for the copy that was stored', async (t) => {
  await declare('raced', { autoDelete: true });
  await source.send('raced', Array(40).fill('same'));
  for (const _ of numbered(40)) await source.channel.get('raced');
  source.channel.nackAll();
  await eventually(async () => (await source.depth('raced')) === 40, 'all to be marked as redelivered');
  const url = await interpose(t, target.endpoints.http, () => runOne('raced'));
  t.match(await runOne('raced', { url }), { status: 'failed', reasons: [/another drain/] });
  await runOne('raced');
  t.strictSame([await source.depth('raced'), await target.depth('raced')], [0, 40]);
});

t.test('a message that is too large stops its queue there, and stays at the source', async (t) => {
  const small = await startSide(t, { amqpMaxMessageSize: 1024 });
  for (const { channel } of [source, small]) await channel.assertQueue('large');
  const large = 'x'.repeat(1025);
  await source.send('large', ['before', large, 'after']);
  const report = await runOne('large', { url: small.endpoints.http, allowVolatile: true });
  t.match(report, { status: 'failed', reasons: [/first message has 1025 bytes, and the limit is 1024;/] });
  t.strictSame([await small.bodies('large'), await source.bodies('large')], [['before'], [large, 'after']]);
});

t.test('twins of a batch that was acknowledged are not taken for it', async (t) => {
  await declare('again');
  const bodies = numbered(9);
  await source.send('again', bodies);
  await crash(t, 'again', 1);
  await source.channel.purgeQueue('again');
  await source.send('again', bodies);
  t.hasStrict(await runOne('again'), { recognised: 0, moved: 9 });
});

t.test('twins that were held behind an acknowledged batch are not taken for it', async (t) => {
  await declare('periodic', {}, { maxLength: 1 });
  await source.send('periodic', ['tick', 'tock', 'tick', 'tock']);
  await target.channel.prefetch(1);
  const { consumerTag } = await target.channel.consume('periodic', () => {});
  await target.send('periodic', ['stuck']);
  t.match(await runOne('periodic'), { moved: 1, reasons: [/is full/] });
  await target.channel.cancel(consumerTag);
  await target.channel.prefetch(0);
  await target.channel.purgeQueue('periodic');
  await source.channel.get('periodic', { noAck: true });
  await target.channel.consume('periodic', () => {}, { noAck: true });
  t.hasStrict(await runOne('periodic', { wait: 30_000 }), { status: 'drained', recognised: 0, moved: 2 });
});

t.test('priorities hold', async (t) => {
  await declare('ranked', { maxPriority: 5 });
  await source.send('ranked', numbered(30, 'low'), { priority: 1 });
  await source.send('ranked', numbered(30, 'high'), { priority: 5 });
  await runOne('ranked');
  await target.send('ranked', ['middle'], { priority: 3 });
  t.strictSame(await target.bodies('ranked'), [...numbered(30, 'high'), 'middle', ...numbered(30, 'low')]);
});

t.test("a joined queue gets its backlog first, and the topic's other readers do not get it", async (t) => {
  await declare('joined', {}, { arguments: { 'x-topic': 'shared' } });
  await target.channel.assertQueue('neighbour', { arguments: { 'x-topic': 'shared' } });
  await target.send('joined', ['new']);
  await source.send('joined', ['old']);
  t.equal((await runOne('joined')).status, 'drained');
  t.strictSame([await target.bodies('joined'), await target.bodies('neighbour')], [['old', 'new'], ['new']]);
});

for (const overflow of ['drop-head', 'reject-publish', 'reject-publish-dlx']) {
  t.test(`a full target drops nothing, and the rest stays at the source: ${overflow}`, async (t) => {
    await declare(overflow, {}, { arguments: { 'x-max-length-bytes': 5, 'x-overflow': overflow } });
    await source.send(overflow, numbered(10));
    t.match(await runOne(overflow), { status: 'failed', moved: 5, left: 5, reasons: [/is full/] });
    t.strictSame([...(await target.bodies(overflow)), ...(await source.bodies(overflow))], numbered(10));
  });
}

t.test('a short queue is filled as its consumer makes room, and is not begun without one', async (t) => {
  await declare('short', {}, { maxLength: 20 });
  await source.send('short', numbered(100));
  t.match(await runOne('short'), { status: 'failed', moved: 0, reasons: [/room for 20 and no consumer/] });
  const got = [];
  await target.channel.consume('short', ({ content }) => got.push(`${content}`), { noAck: true });
  t.equal((await runOne('short', { wait: 30_000 })).status, 'drained');
  await eventually(() => got.length === 100, 'every message');
  t.strictSame(got, numbered(100));
});

t.test('what a retry queue releases during the drain is swept up', async (t) => {
  await declare('a-work');
  await declare('b-retry', { messageTtl: 3_600_000, deadLetterExchange: '', deadLetterRoutingKey: 'a-work' });
  await declare('a-work-first');
  await source.send('a-work-first', ['m']);
  await source.send('b-retry', ['released', 'waiting']);
  const url = await interpose(t, target.endpoints.http, async (batch) => {
    if (batch > 1) return;
    source.channel.reject(await source.channel.get('b-retry'), false);
    await eventually(() => source.depth('a-work'), 'the dead letter');
  });
  t.hasStrict(await run({ url, queue: ['a-work', 'a-work-first', 'b-retry'] }), [
    { status: 'drained', waiting: 0, arrived: 1, moved: 1 },
    { status: 'drained' },
    { status: 'drained', waiting: 2, moved: 1, gone: 1, reasons: ['1 expired at the source meanwhile'] },
  ]);
});

t.test('counts that do not add up fail the queue', async (t) => {
  const cases = {
    'purged-source': [() => source.channel.purgeQueue('purged-source'), /left the source some other way/],
    'purged-target': [() => target.channel.purgeQueue('purged-target'), /the target holds \d+ fewer/],
    'deleted-target': [() => target.channel.deleteQueue('deleted-target'), /404/],
  };
  for (const [queue, [meddle, reason]] of Object.entries(cases)) {
    await declare(queue);
    await source.send(queue, numbered(100));
    const url = await interpose(t, target.endpoints.http, (batch) => batch === 1 && meddle());
    t.match(await runOne(queue, { url }), { status: 'failed', reasons: [reason] }, queue);
  }
});

t.test('publishers that go on end a drain with a failure, unless it follows them', async (t) => {
  await declare('busy');
  await source.send('busy', ['first']);
  const url = await interpose(t, target.endpoints.http, (batch) => source.send('busy', [`${batch}`]));
  t.match(await runOne('busy', { url }), { status: 'failed', left: 1, reasons: [/stop its publishers/] });
  await target.channel.purgeQueue('busy');
  const stop = new AbortController();
  const following = run({ queue: ['busy'], follow: true }, stop.signal);
  await eventually(() => target.depth('busy'), 'what was left');
  await source.send('busy', ['late']);
  await eventually(async () => (await target.depth('busy')) === 2, 'the late message');
  stop.abort();
  t.hasStrict(await following, [{ status: 'drained', moved: 2, arrived: 1 }]);
});

t.test("the source's own list shows what cannot be moved, which is left untouched", async (t) => {
  const [from, to] = [await startSide(t), await startSide(t)];
  const stream = { arguments: { 'x-queue-type': 'stream' } };
  const queues = { consumed: {}, exclusive: { exclusive: true }, missing: {}, stream, transient: { durable: false } };
  for (const [queue, options] of Object.entries(queues)) await from.channel.assertQueue(queue, options);
  for (const queue of Object.keys(queues)) await from.send(queue, ['1', '2']);
  for (const queue of ['consumed', 'stream', 'transient']) await to.channel.assertQueue(queue, queues[queue]);
  await from.channel.prefetch(1);
  await from.channel.consume('consumed', () => {});
  const flags = { from: from.endpoints.amqp, fromApi: from.endpoints.http, url: to.endpoints.http };
  await t.rejects(run(flags), /only in memory/);
  t.match(await run({ ...flags, allowVolatile: true }), [
    { queue: 'consumed', status: 'failed', moved: 0, reasons: [/1 consumer/] },
    { queue: 'exclusive', status: 'skipped' },
    { queue: 'missing', status: 'failed', left: 2, reasons: [/the target has no such queue/] },
    { queue: 'stream', status: 'failed', reasons: [/is not copied/] },
    { queue: 'transient', status: 'drained', moved: 2 },
  ]);
  t.hasStrict(await runOne('consumed', { ...flags, allowVolatile: true, allowConsumers: true }), { moved: 1 });
  t.equal((await runOne('exclusive', { ...flags, allowVolatile: true })).status, 'failed', 'it was asked for by name');
  const reports = await run({ ...flags, allowVolatile: true, leave: ['consumed', 'missing', 'stream'] });
  t.strictSame(
    reports.map(({ status }) => status),
    ['skipped', 'skipped', 'skipped', 'skipped', 'drained'],
  );
});

t.test('messages that are held, delayed or in a new queue fail a drain that would leave them behind', async (t) => {
  const [from, to] = [await startSide(t), await startSide(t)];
  for (const { channel } of [from, to]) {
    await channel.assertQueue('held');
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'direct' } });
  }
  await from.channel.bindQueue('held', 'later', '');
  from.channel.publish('later', '', Buffer.from('m'), { headers: { 'x-delay': 3_600_000 } });
  await from.send('held', ['taken', 'waiting']);
  const taken = await from.channel.get('held');
  const url = await interpose(t, to.endpoints.http, async () => {
    await from.channel.assertQueue('new');
    await from.send('new', ['m']);
  });
  const flags = { from: from.endpoints.amqp, fromApi: from.endpoints.http, url, allowVolatile: true };
  t.match(await run(flags), [
    { queue: 'held', status: 'failed', moved: 1, reasons: [/^1 are unacknowledged/] },
    { queue: 'new', status: 'failed', left: 1 },
    { queue: 'later', status: 'failed', left: 1, reasons: [/delayed exchange/] },
  ]);
  from.channel.ack(taken);
  t.match((await run({ ...flags, fromApi: undefined }))[1], { status: 'failed', reasons: [/were not counted/] });
  t.match(await run({ ...flags, leave: ['new', 'later'] }), [
    { status: 'drained' },
    { status: 'skipped' },
    { status: 'skipped' },
  ]);
});

t.test('a queue is not begun if an interrupted drain could exceed its delivery limit', async (t) => {
  await declare('fragile', { arguments: { ...QUORUM.arguments, 'x-delivery-limit': 0 } });
  await source.send('fragile', numbered(10));
  t.match(await runOne('fragile'), { status: 'failed', left: 10, reasons: [/its delivery limit is 0/] });
  t.hasStrict(await runOne('fragile', { allowLowLimit: true }), { status: 'drained', moved: 10 });
});

t.test('a durable queue is not drained into a transient one, nor a queue into itself', async (t) => {
  await declare('downgraded', {}, { durable: false });
  await source.send('downgraded', ['m']);
  t.match(await runOne('downgraded'), { moved: 0, reasons: [/would not survive a restart/] });
  const own = { url: source.endpoints.http, allowVolatile: true };
  t.match(await runOne('downgraded', own), { moved: 0, left: 1, reasons: [/are one queue/] });
});

t.test('no refusal shows a password', async (t) => {
  const { host } = new URL(source.endpoints.amqp);
  const cases = [
    [`amqp://ann:hunter2@${host}`, 5, /ACCESS.REFUSED/],
    [`amqp://guest:guest@${host}/absent`, 5, /no such virtual host/],
    [`amqp://ann:12/hunter2@${host}`, 2, /percent-encoded/],
    [`ann:hunter2@${host}`, 2, /amqp:\/\//],
  ];
  for (const [from, exitCode, message] of cases) {
    const error = await run({ from }).catch((failure) => failure);
    t.match(error, { exitCode, message });
    t.notMatch(error.message, /hunter2/);
  }
});

t.test('the target refuses a batch that is malformed, or comes from a drain that was replaced', async (t) => {
  await target.channel.assertQueue('guarded');
  const batch = (address, properties) => Buffer.from(`${address}${properties}00000000`, 'hex');
  const post = async (after, body) =>
    (await target.api.request('POST', `/migration/queues/%2F/guarded?after=${after}`, body)).status;
  const good = batch('000000020000', '000000020000');
  const bad = [good.subarray(1), batch('000000020500', '000000020000'), batch('000000020000', '000000022000')];
  for (const body of [...bad, Buffer.concat(Array(1001).fill(good))]) t.equal(await post(0, body), 400);
  t.strictSame([await post(0, good), await post(0, good), await target.depth('guarded')], [200, 409, 1]);
});
