import { once } from 'node:events';
import t, { type Test } from 'tap';
import { deferred } from '../../../storage/deferred.ts';
import type { Fault, InterceptedRequest } from '../../interceptor.ts';
import { send, take } from '../test-support/cluster-rig.ts';
import { connect, startHandler, until } from '../test-support/harness.ts';

async function start(t: Test) {
  const seen: InterceptedRequest[] = [];
  const planned: { type: string; fault: Fault | undefined }[] = [];
  const interceptor = (request: InterceptedRequest) => {
    seen.push(request);
    return planned[0]?.type === request.type ? planned.shift()?.fault : undefined;
  };
  const rig = await startHandler(t, {}, { interceptor });
  const client = await connect(rig.url);
  await client.channel.assertQueue('q');
  const closed = new Promise<Error>((resolve) => client.connection.once('close', resolve));
  const plan = (type: string, ...faults: (Fault | undefined)[]) =>
    planned.push(...faults.map((fault) => ({ type, fault })));
  return { ...rig, ...client, client, closed, seen, plan, stored: async () => take(await connect(rig.url), 'q') };
}

t.test('the interceptor sees each method with what it concerns', async (t) => {
  const { channel, client, seen, running } = await start(t);
  await channel.assertQueue('joined', { arguments: { 'x-topic': 'orders' } });
  for (const queue of ['q', 'joined']) await channel.bindQueue(queue, 'amq.fanout', '');
  channel.publish('amq.fanout', '', Buffer.from('a'));
  await channel.waitForConfirms();
  await take(client, 'joined', 1);
  await channel.get('q');
  channel.nackAll();
  await channel.prefetch(1);
  const last = (type: string) => seen.findLast((request) => request.type === type);
  t.same(last('basic.publish'), {
    protocol: 'amqp',
    type: 'basic.publish',
    queues: ['q', 'joined'],
    topics: ['orders'],
    exchange: 'amq.fanout',
  });
  t.strictSame(
    [last('queue.declare')?.topics, last('basic.ack')?.queues, last('basic.nack')?.queues],
    [['orders'], ['joined'], ['q']],
  );
  t.same(
    seen.slice(0, 4).map(({ type }) => type),
    ['connection.start-ok', 'connection.tune-ok', 'connection.open', 'channel.open'],
  );
  const controls = await running.testControls();
  for (const { type, queues, exchange } of seen) {
    const subjects = controls.subjectsOf(type);
    t.ok(controls.requestTypes.includes(type), type);
    t.same(
      [subjects.includes('queue'), subjects.includes('exchange')],
      [queues.length > 0, exchange !== undefined],
      type,
    );
  }
});

t.test('a soft code closes the channel and a hard one the connection, and nothing is done', async (t) => {
  const { channel, connection, closed, plan, url } = await start(t);
  plan('queue.declare', { kind: 'error', code: 'access-refused' });
  await t.rejects(channel.assertQueue('new'), { code: 403, classId: 50, methodId: 10 });
  const second = (await connection.createChannel()).on('error', () => {});
  await t.rejects(second.checkQueue('new'), { code: 404 });
  plan('channel.open', { kind: 'error', code: 541 });
  await t.rejects(connection.createChannel());
  t.match(await closed, { code: 541 });
  plan('connection.start-ok', { kind: 'error', code: 403 });
  await t.rejects(connect(url), /403/);
  plan('connection.open', { kind: 'disconnect' });
  await t.rejects(connect(url), /closed abruptly/);
});

for (const [kind, expected] of [
  ['disconnect', ['a']],
  ['drop-reply', ['a', 'b']],
] as const) {
  t.test(`${kind} confirms the earlier messages, and loses the later ones`, async (t) => {
    const { client, closed, plan, stored } = await start(t);
    plan('basic.publish', undefined, { kind });
    t.same(await Promise.all(['a', 'b', 'c'].map((body) => send(client, 'q', body))), [true, false, false]);
    t.match(await closed, { message: 'Unexpected close' });
    t.same(await stored(), expected);
  });
}

t.test('a cut acknowledgement leaves its message, and a dropped reply does not undo a declaration', async (t) => {
  const { channel, client, closed, plan, stored, url } = await start(t);
  await send(client, 'q', 'a');
  plan('basic.ack', { kind: 'disconnect' });
  channel.ack(await channel.get('q'));
  await closed;
  t.same(await stored(), ['a']);
  plan('queue.declare', { kind: 'drop-reply' });
  await t.rejects((await connect(url)).channel.assertQueue('made'));
  t.match(await (await connect(url)).channel.checkQueue('made'), { queue: 'made' });
});

t.test('a nack is for its own message, which is not stored', async (t) => {
  const { client, plan, stored } = await start(t);
  plan('basic.publish', undefined, { kind: 'nack' });
  t.same(await Promise.all(['a', 'b', 'c'].map((body) => send(client, 'q', body))), [true, false, true]);
  t.same(await stored(), ['a', 'c']);
});

t.test('a block is announced, and holds back every channel of the connection', async (t) => {
  const { client, connection, plan, stored } = await start(t);
  const other = { ...client, channel: await connection.createConfirmChannel() };
  const end = deferred();
  plan('basic.publish', { kind: 'block', reason: 'low on memory', until: end.promise });
  const first = send(client, 'q', 'a');
  t.same(await once(connection, 'blocked'), ['low on memory']);
  const second = send(other, 'q', 'b');
  t.same(await stored(), []);
  end.resolve();
  await once(connection, 'unblocked');
  t.same(await Promise.all([first, second]), [true, true]);
  t.same(await stored(), ['a', 'b']);
});

t.test('a delay is asked for once, and one that never ends does not hold up a stop', async (t) => {
  const { client, plan, seen, stored, running, closed } = await start(t);
  const publishes = () => seen.filter(({ type }) => type === 'basic.publish').length;
  const end = deferred();
  plan('basic.publish', { kind: 'delay', until: end.promise }, { kind: 'delay', until: new Promise(() => {}) });
  const first = send(client, 'q', 'a');
  void send(client, 'q', 'b');
  t.same([await stored(), publishes()], [[], 1]);
  end.resolve();
  t.ok(await first);
  await until(() => publishes() === 2);
  await running.stop();
  t.match(await closed, { code: 320 });
});

t.test('a fault that cannot be played is refused', async (t) => {
  const { refusalOf } = await (await start(t)).running.testControls();
  t.equal(refusalOf('basic.publish', { kind: 'error', code: 404 }), undefined);
  t.match(refusalOf('basic.publish', { kind: 'error', code: 'LOST' }), /no reply code LOST.*NOT_FOUND \(404\)/);
  t.match(refusalOf('basic.ack', { kind: 'nack' }), /only to basic.publish/);
  t.match(refusalOf('basic.deliver', { kind: 'delay' }), /send no basic.deliver/);
});
