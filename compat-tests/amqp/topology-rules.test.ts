import t from 'tap';
import { useAmqp } from './test-support/fixture.ts';
import { consume } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';
import { routes } from './test-support/routes.ts';

const amqp = await useAmqp(t);

t.test("a redeclare must agree on a queue's known arguments, but not on the width of an integer", async (t) => {
  const { connection, channel } = await routes(t, amqp);
  const queue = await amqp.queue(t, channel, { arguments: { 'x-message-ttl': 100 } });
  const redeclare = (ttl: unknown) =>
    refusal(connection, (other) => other.assertQueue(queue, { arguments: { 'x-message-ttl': ttl } }));
  for (const width of ['int8', 'int16', 'int32', 'int64'])
    t.equal(await redeclare({ '!': width, value: 100 }), 'accepted');
  t.match(await redeclare(101), /^406 .*inequivalent arg 'x-message-ttl' .* received '101' but current is '100'$/);
  t.match(await redeclare(undefined), /^406 .*inequivalent arg 'x-message-ttl' .* received none/);
  const asQuorum = refusal(connection, (other) =>
    other.assertQueue(queue, { arguments: { 'x-queue-type': 'quorum' } }),
  );
  t.match(await asQuorum, /^406 .*inequivalent arg 'x-message-ttl'/, 'the type is named last');
});

t.test("a redeclare passes over another queue type's argument, and a classic type that is spelt out", async (t) => {
  const { connection, channel } = await routes(t, amqp);
  const quorum = { 'x-queue-type': 'quorum' };
  for (const [first, second] of [
    [{}, { 'x-delivery-limit': 1 }],
    [{}, { 'x-max-age': '1D' }],
    [{}, { 'x-queue-type': 'classic' }],
    [{ 'x-queue-type': 'classic' }, {}],
    [quorum, { ...quorum, 'x-max-priority': 5 }],
  ]) {
    const queue = await amqp.queue(t, channel, { arguments: first });
    t.equal(await refusal(connection, (other) => other.assertQueue(queue, { arguments: second })), 'accepted');
  }
});

t.test('generated names have their prefixes', async (t) => {
  const { channel, boundQueue } = await routes(t, amqp);
  const queue = await boundQueue('');
  t.match(queue, /^amq\.gen-[\w-]{22}$/);
  t.match((await consume(channel, queue)).consumerTag, /^amq\.ctag-[\w-]{22}$/);
});

t.test('a CC or BCC header must be an array, whose items count only if they are text', async (t) => {
  const { connection, exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const direct = await exchange('direct');
  const queues = [await boundQueue(direct, '7'), await boundQueue(direct, 'text')];
  await send(direct, ['m'], { headers: { CC: [7, 'text'] } });
  t.strictSame(await drainAll(...queues), [[], ['m']]);
  for (const name of ['CC', 'BCC']) {
    const closed = await refusal(connection, (other) =>
      other.publish(direct, '', Buffer.alloc(0), { headers: { [name]: 'text' } }),
    );
    t.match(closed, `406 basic.publish: PRECONDITION_FAILED - invalid message: {unacceptable_type_in_header,"${name}"`);
  }
});

t.test('one full queue that rejects publishes earns a nack, and the other queues keep their copies', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const fanout = await exchange('fanout');
  const small = await amqp.queue(t, channel, { arguments: { 'x-max-length': 1, 'x-overflow': 'reject-publish' } });
  await channel.bindQueue(small, fanout, '');
  const roomy = await boundQueue(fanout, '');
  await send(fanout, ['first']);
  await t.rejects(send(fanout, ['second']), /nacked/);
  t.strictSame(await drainAll(small, roomy), [['first'], ['first', 'second']]);
});
