import { once } from 'node:events';
import { connect, createServer } from 'node:net';
import t from 'tap';
import {
  amqpFor,
  BRIEF,
  brokerFor,
  consumerFor,
  expiringInto,
  PATIENT,
  producerFor,
  textsOf,
} from './test-support/clients.ts';

const portOf = ({ endpoints }) => Number(endpoints.kafka.split(':')[1]);

for (const store of ['memory', 'disk']) {
  t.test(`a crash keeps what is durable in ${store}, and loses the rest`, async (t) => {
    const broker = await brokerFor(t, store === 'disk' ? { dataDir: t.testdir() } : {});
    const { channel, closed, send } = await amqpFor(t, broker);
    await channel.assertQueue('kept');
    await channel.assertQueue('transient', { durable: false });
    await channel.assertQueue('later', expiringInto('kept', 3_600_000));
    await Promise.all([send('kept', 'held'), send('kept', 'unseen'), send('transient', 'lost'), send('later', 'late')]);
    await channel.get('kept');
    const producer = await producerFor(t, broker);
    await producer.send({ topic: 't', messages: [{ value: 'before' }] });
    await broker.clock.advance('30m');

    await broker.crash();
    t.match((await closed).message, /Unexpected close|ECONNRESET/, 'no goodbye');
    await t.rejects(once(connect(portOf(broker), '127.0.0.1'), 'connect'), { code: 'ECONNREFUSED' });
    t.equal((await fetch(`${broker.endpoints.http}/healthz`)).status, 503);
    await t.rejects(broker.topic('t').messages(), { code: 'crashed' });
    await t.rejects(broker.topic('t').waitForMessages(1, BRIEF), { code: 'timeout', message: /has crashed/ });
    const sent = producer.send({ topic: 't', messages: [{ value: 'across' }] });
    await broker.restart();

    await sent;
    t.same(textsOf(await broker.topic('t').messages()), ['before', 'across']);
    await t.rejects(broker.queue('transient').messages(), { code: 'not_found' });
    await broker.clock.advance('30m');
    t.same(textsOf(await broker.queue('kept').messages()), ['held', 'unseen', 'late']);
    const again = await amqpFor(t, broker);
    await again.channel.get('kept');
    t.ok((await again.channel.get('kept')).fields.redelivered, 'only a clean stop records that it was never seen');
    t.equal((await fetch(`${broker.endpoints.http}/readyz`)).status, 200);
  });

  t.test(`crashes under load lose nothing acknowledged in ${store}`, async (t) => {
    const broker = await brokerFor(t, store === 'disk' ? { dataDir: t.testdir() } : {});
    await broker.queue('q').create();
    const confirmed = [];
    for (let round = 0; round < 5; round++) {
      const { send, closed } = await amqpFor(t, broker);
      const publish = async (lane) => {
        for (let index = 0; ; index++) {
          await send('q', `${round}.${lane}.${index}`);
          confirmed.push(`${round}.${lane}.${index}`);
        }
      };
      const lanes = Promise.allSettled([0, 1, 2].map(publish));
      await broker.queue('q').waitForMessages(confirmed.length + 30, PATIENT);
      await broker.restart();
      await Promise.all([lanes, closed]);
    }
    const stored = new Set(textsOf(await broker.queue('q').messages()));
    t.ok(confirmed.length >= 100);
    t.same(
      confirmed.filter((text) => !stored.has(text)),
      [],
    );
  });
}

t.test('a consumer gets over a crash at its commit', async (t) => {
  const broker = await brokerFor(t);
  await broker.topic('t').seed(['one']);
  const crash = await broker.fault({ effect: 'crash', request: 'OffsetCommit' });
  const { closed } = await amqpFor(t, broker);
  const seen = await consumerFor(t, broker, 'g', { topic: 't', fromBeginning: true });
  await closed;
  // kafkajs commits again only with its next record.
  await broker.topic('t').seed(['two']);
  await broker.group('g').waitUntilCaughtUp(PATIENT);
  t.equal(await crash.fired(), 1);
  t.same([...new Set(seen.values)], ['one', 'two']);
});

t.test('the other HTTP routes are down with the broker, and come back with it', async (t) => {
  const broker = await brokerFor(t);
  const headers = { authorization: `Basic ${btoa('guest:guest')}` };
  const statuses = () =>
    Promise.all(
      ['/api/overview', '/v1/topics', '/metrics'].map(
        async (path) => (await fetch(broker.endpoints.http + path, { headers })).status,
      ),
    );
  t.same(await statuses(), [200, 200, 200]);
  await broker.crash();
  t.same(await statuses(), [503, 503, 503]);
  await broker.restart();
  t.same(await statuses(), [200, 200, 200]);
});

t.test('a restart that finds its port taken says so, and can be tried again', async (t) => {
  const broker = await brokerFor(t);
  await broker.topic('t').seed(['one']);
  await broker.crash();
  const squatter = createServer().listen(portOf(broker), '127.0.0.1');
  await once(squatter, 'listening');
  await t.rejects(broker.restart(), { code: 'unavailable', message: /the port is taken/ });
  await new Promise((resolve) => squatter.close(resolve));
  await broker.restart();
  t.same(textsOf(await broker.topic('t').messages()), ['one']);
});
