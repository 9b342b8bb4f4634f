import t from 'tap';
import { range } from '../support/target.ts';
import { awaitMessage, deadLetteringTo, offer, QUEUE_TYPES, queueWithGrave } from './test-support/dead-letters.ts';
import { useAmqp } from './test-support/fixture.ts';
import { consume, drain, fill, publish, readyCount, take, untilReady } from './test-support/messages.ts';

const amqp = await useAmqp(t);

const deathsOf = ({ properties }) => properties.headers['x-death'].map(({ time: _time, ...entry }) => entry);

for (const type of QUEUE_TYPES) {
  t.test(`${type}: a rejected message gains its death, loses its expiration and keeps the rest`, async (t) => {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, { 'x-queue-type': type });
    await channel.bindQueue(queue, 'amq.direct', queue);
    const kept = { contentType: 'text/plain', priority: 3, messageId: 'm', deliveryMode: 2 };
    await publish(channel, ['amq.direct', queue], 'body', { ...kept, expiration: 60_000, headers: { mine: 1 } });
    channel.reject(await take(channel, queue), false);

    const dead = await awaitMessage(channel, grave);
    t.hasStrict(dead, { content: Buffer.from('body'), properties: kept });
    t.hasStrict(dead.fields, { exchange: '', routingKey: grave, redelivered: false });
    t.equal(dead.properties.expiration, undefined);
    const { 'x-death': deaths, ...others } = dead.properties.headers;
    const death = { count: 1, reason: 'rejected', queue, exchange: 'amq.direct', 'routing-keys': [queue] };
    t.strictSame(deathsOf(dead), [{ ...death, 'original-expiration': '60000' }]);
    t.equal(deaths[0].time['!'], 'timestamp');
    t.ok(Math.abs(deaths[0].time.value - Date.now() / 1000) < 600, 'in seconds');
    const summary = ['first', 'last'].flatMap((which) =>
      ['exchange', 'queue', 'reason'].map((field) => [`x-${which}-death-${field}`, death[field]]),
    );
    t.strictSame(others, { mine: 1, ...Object.fromEntries(summary) });
  });

  t.test(`${type}: dead letters keep their order`, async (t) => {
    const { channel, queue, grave } = await queueWithGrave(t, amqp, { 'x-queue-type': type });
    const bodies = range(1500).map(String);
    await fill(channel, queue, bodies);
    const [inbox, graveInbox] = [await consume(channel, queue), await consume(channel, grave, { noAck: true })];
    channel.nack(await inbox.at(bodies.length - 1), true, false);
    t.equal((await graveInbox.received(bodies.length)).join(), bodies.join());
  });
}

t.test('x-death has one entry for each queue and reason, newest first, and a retry loop counts up', async (t) => {
  const channel = await amqp.channel(t);
  const [work, wait] = [amqp.name(t), amqp.name(t)];
  await channel.assertQueue(work, { arguments: deadLetteringTo(wait) });
  await channel.assertQueue(wait, { arguments: { ...deadLetteringTo(work), 'x-message-ttl': 1 } });
  await publish(channel, ['', work], 'job', { CC: ['nowhere'] });
  for (const _ of range(3)) channel.reject(await awaitMessage(channel, work), false);

  const message = await awaitMessage(channel, work);
  t.strictSame(deathsOf(message), [
    { count: 3, reason: 'expired', queue: wait, exchange: '', 'routing-keys': [wait] },
    { count: 3, reason: 'rejected', queue: work, exchange: '', 'routing-keys': [work, 'nowhere'] },
  ]);
  t.hasStrict(message.properties.headers, { 'x-first-death-queue': work, 'x-last-death-queue': wait });

  await publish(channel, ['', work], 'again', { headers: message.properties.headers });
  channel.reject(await take(channel, work), false);
  const counts = deathsOf(await awaitMessage(channel, work)).map(({ count }) => count);
  t.strictSame(counts, [1, 1], 'a client that republishes x-death restarts the count');
});

t.test('CC and BCC keys route a dead letter, unless the queue gives it a key of its own', async (t) => {
  const channel = await amqp.channel(t);
  const exchange = await amqp.exchange(t, channel, 'direct');
  const [copied, keyed] = [await amqp.queue(t, channel), await amqp.queue(t, channel)];
  await channel.bindQueue(copied, exchange, 'copy');
  const blind = await amqp.queue(t, channel);
  await channel.bindQueue(blind, exchange, 'blind');
  await channel.bindQueue(keyed, exchange, 'own');
  const options = { CC: ['copy'], BCC: ['blind'], expiration: 0 };

  const plain = await amqp.queue(t, channel, { deadLetterExchange: exchange });
  await publish(channel, ['', plain], 'first', options);
  const first = await awaitMessage(channel, copied);
  t.strictSame([first.fields.routingKey, deathsOf(first)[0]['routing-keys']], [plain, [plain, 'copy']]);
  t.equal((await awaitMessage(channel, blind)).properties.headers.BCC, undefined);

  const rekeying = await amqp.queue(t, channel, { deadLetterExchange: exchange, deadLetterRoutingKey: 'own' });
  await publish(channel, ['', rekeying], 'second', options);
  t.strictSame((await awaitMessage(channel, keyed)).properties.headers.CC, ['copy']);
  t.equal(await readyCount(channel, copied), 0);
});

t.test('a cycle with no rejection in it is cut, for that destination only', async (t) => {
  const channel = await amqp.channel(t);
  const exchange = await amqp.exchange(t, channel, 'fanout');
  const circling = await amqp.queue(t, channel, { deadLetterExchange: exchange, maxLength: 1 });
  const witness = await amqp.queue(t, channel);
  for (const queue of [circling, witness]) await channel.bindQueue(queue, exchange, '');
  await fill(channel, circling, ['pushed out', 'stays']);
  await untilReady(channel, witness, 1);
  channel.reject(await take(channel, circling), false);
  await untilReady(channel, witness, 2);
  t.equal(`${(await awaitMessage(channel, circling)).content}`, 'stays', 'a rejected message does come round');
  t.strictSame(await drain(channel, witness), ['pushed out', 'stays']);
});

t.test('a dead letter is dropped if its exchange is missing or its destination is full', async (t) => {
  const channel = await amqp.channel(t);
  const exchange = amqp.name(t);
  const queue = await amqp.queue(t, channel, { deadLetterExchange: exchange });
  const small = await amqp.queue(t, channel, { maxLength: 1, arguments: { 'x-overflow': 'reject-publish' } });
  const witness = await amqp.queue(t, channel);
  await fill(channel, queue, ['no exchange', 'fits', 'no room']);
  channel.reject(await take(channel, queue), false);
  const [fits, noRoom] = [await take(channel, queue), await take(channel, queue)];
  await channel.assertExchange(exchange, 'fanout', { internal: true });
  for (const each of [small, witness]) await channel.bindQueue(each, exchange, '');
  for (const message of [fits, noRoom]) channel.reject(message, false);
  await untilReady(channel, witness, 2);
  t.strictSame([await drain(channel, witness), await drain(channel, small)], [['fits', 'no room'], ['fits']]);
  t.equal(await readyCount(channel, queue), 0);
});

t.test('a purge dead-letters nothing, and a deletion does not lose what was rejected before it', async (t) => {
  const { channel, queue, grave } = await queueWithGrave(t, amqp, {});
  await offer(channel, queue, ['rejected', 'purged']);
  const message = await take(channel, queue);
  await channel.purgeQueue(queue);
  channel.reject(message, false);
  await channel.deleteQueue(queue);
  await untilReady(channel, grave, 1);
  t.strictSame(await drain(channel, grave), ['rejected']);
});
