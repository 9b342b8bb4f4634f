import t, { type Test } from 'tap';
import { bodies, startFixture } from './test-support/forwarder-fixture.ts';

type Fixture = Awaited<ReturnType<typeof startFixture>>;

/** The fanout `from-TOPIC`, fed by a forwarder, with the plain queue `seen-TOPIC` and a queue joined to each target. */
async function forward({ fanout, define }: Fixture, topic: string, targets: string[]): Promise<void> {
  await fanout(`from-${topic}`, `seen-${topic}`);
  for (const target of targets) await fanout(`from-${topic}`, `in-${target}`, { 'x-topic': target });
  await define(topic, { topic, exchange: `from-${topic}` });
}

/** Records only move along, so two looks with no backlog and the same counts mean that none is moving. */
async function untilStill({ api }: Fixture): Promise<void> {
  let last = '';
  await api.until('/forwarders', (all) => {
    const earlier = last;
    last = JSON.stringify(all);
    return earlier === last && all.every(({ state, backlog }) => state === 'running' && backlog === 0);
  });
}

async function lengths({ admin }: Fixture, ...topics: string[]): Promise<number[]> {
  return Promise.all(topics.map(async (topic) => Number((await admin.fetchTopicOffsets(topic))[0].high)));
}

async function start(t: Test, options = {}): Promise<Fixture> {
  const fixture = await startFixture(t, options);
  for (const topic of ['a', 'b', 'c']) await fixture.createTopic(topic);
  return fixture;
}

t.test('a record stays out of its own topic, and still reaches every other destination', async (t) => {
  const fixture = await start(t);
  await forward(fixture, 'a', ['a', 'b']);
  await fixture.send('a', [{ value: 'm' }]);
  await untilStill(fixture);
  t.strictSame(await lengths(fixture, 'a', 'b'), [1, 1]);
  for (const queue of ['seen-a', 'in-a', 'in-b']) t.strictSame(bodies(await fixture.receive(queue, 1)), ['m'], queue);
});

t.test('a ring of forwarders takes a record round once, across a restart', async (t) => {
  const dataDir = t.testdir();
  const first = await start(t, { dataDir });
  await forward(first, 'a', ['b']);
  await forward(first, 'b', ['c']);
  await forward(first, 'c', ['a', 'b']);
  await first.define('c', { topic: 'c', exchange: 'missing' });
  first.channel.sendToQueue('in-a', Buffer.from('m'), { userId: 'guest', headers: { count: 7 } });
  await first.api.until('/forwarders/%2F/c', ({ backlog }) => backlog === 1);
  await first.broker.stop();

  const second = await startFixture(t, { dataDir });
  await second.define('c', { topic: 'c', exchange: 'from-c' });
  await untilStill(second);
  t.strictSame(await lengths(second, 'a', 'b', 'c'), [1, 1, 1]);
  const [{ properties }] = await second.receive('seen-c', 1);
  t.hasStrict(properties, { userId: 'guest', headers: { count: 7 } });
  t.equal(properties.headers['x-forwarded-from'].split(',').length, 3);
  await second.broker.stop();
});

for (const exchange of ['later', 'to-dying']) {
  t.test(`the trail survives a delay${exchange === 'later' ? '' : ' after dead-lettering'}`, async (t) => {
    const fixture = await start(t);
    const { channel, fanout, define, send, receive } = fixture;
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    for (const topic of ['a', 'b']) {
      await channel.assertQueue(`in-${topic}`, { arguments: { 'x-topic': topic } });
      await channel.bindQueue(`in-${topic}`, 'later', '');
    }
    await fanout('to-dying', 'dying', { 'x-message-ttl': 0, 'x-dead-letter-exchange': 'later' });
    await define('f', { topic: 'a', exchange });
    await send('a', [{ value: 'm', headers: { 'x-delay': '20' } }]);
    const [{ properties }] = await receive('in-b', 1);
    t.match(properties.headers, { 'x-delay': -20, 'x-forwarded-from': /^\w{12}$/ });
    await untilStill(fixture);
    t.strictSame(await lengths(fixture, 'a'), [1]);
  });
}

t.test('a message that a client publishes again, trail and all, is kept', async (t) => {
  const fixture = await start(t);
  await forward(fixture, 'a', ['a']);
  await fixture.send('a', [{ value: 'first' }]);
  const [{ properties }] = await fixture.receive('seen-a', 1);
  fixture.channel.sendToQueue('in-a', Buffer.from('again'), properties);
  await fixture.channel.waitForConfirms();
  await untilStill(fixture);
  t.strictSame(await lengths(fixture, 'a'), [2]);
});
