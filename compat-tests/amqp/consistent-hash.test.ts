import t from 'tap';
import { useAmqp } from './test-support/fixture.ts';
import { readyCount } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';
import { routes } from './test-support/routes.ts';

const TYPE = 'x-consistent-hash';
const amqp = await useAmqp(t);
const keys = (count: number) => Array.from({ length: count }, (_, n) => `key-${n}`);

t.test('each message goes to one queue, in proportion to the weights', async (t) => {
  const { channel, exchange, boundQueue, send } = await routes(t, amqp);
  const hash = await exchange(TYPE);
  // The second binding of a queue adds nothing to its weight.
  const [light, heavy] = [await boundQueue(hash, '1', '50'), await boundQueue(hash, '3')];
  await send(hash, keys(1000), { CC: ['a', 'b', 'c'] });
  const counts = [await readyCount(channel, light), await readyCount(channel, heavy)];
  t.equal(counts[0] + counts[1], 1000);
  t.ok(counts[0] > 170 && counts[0] < 330, `${counts[0]} of 1000 at a quarter of the weight`);
});

t.test('a key keeps its queue, or moves to one that is added', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const hash = await exchange(TYPE);
  const queues = [await boundQueue(hash, '1'), await boundQueue(hash, '1'), await boundQueue(hash, '1')];
  await send(hash, keys(200));
  const before = await drainAll(...queues);
  const added = await boundQueue(hash, '1');
  await send(hash, keys(200));
  const [moved, ...after] = await drainAll(added, ...queues);
  t.strictSame(
    after,
    before.map((held) => held.filter((key) => !moved.includes(key))),
  );
  t.ok(moved.length > 15 && moved.length < 90, `${moved.length} of 200 moved`);
  await channel.deleteQueue(added);
  await send(hash, keys(200));
  t.strictSame(await drainAll(...queues), before);
});

const HASHED: [object, (n: number) => object][] = [
  [{ 'hash-header': 'user' }, (n) => ({ headers: { user: `user-${n}` } })],
  [{ 'hash-property': 'message_id' }, (n) => ({ messageId: `id-${n}` })],
  [{ 'hash-property': 'correlation_id' }, (n) => ({ correlationId: `id-${n}` })],
  [{ 'hash-property': 'timestamp' }, (n) => ({ timestamp: 1_700_000_000 + n })],
];

for (const [table, optionsOf] of HASHED) {
  t.test(`${JSON.stringify(table)} takes the place of the routing key`, async (t) => {
    const { channel, exchange, boundQueue, send } = await routes(t, amqp);
    const hash = await exchange(TYPE, { arguments: table });
    const queues = [await boundQueue(hash, '1'), await boundQueue(hash, '1')];
    const purge = () => Promise.all(queues.map(async (queue) => (await channel.purgeQueue(queue)).messageCount));
    await send(hash, keys(40), optionsOf(0));
    t.strictSame((await purge()).sort(), [0, 40]);
    await send(hash, keys(40));
    t.strictSame((await purge()).sort(), [0, 40], 'messages that lack it stay together');
    await Promise.all(keys(40).map((_key, n) => send(hash, ['same'], optionsOf(n))));
    t.notOk((await purge()).includes(0));
  });
}

t.test('an exchange can be a destination, and with none a mandatory message comes back', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll, returned } = await routes(t, amqp);
  const [hash, next] = [await exchange(TYPE), await exchange('fanout')];
  const queue = await boundQueue(next, '');
  await send(hash, ['early']);
  await channel.bindExchange(next, hash, '2');
  await send(hash, ['late']);
  t.strictSame([returned, ...(await drainAll(queue))], [['early'], ['late']]);
});

t.test('bad weights and arguments are refused', async (t) => {
  const { connection, exchange, boundQueue } = await routes(t, amqp);
  const [hash, queue] = [await exchange(TYPE), await boundQueue('')];
  const bind = (key: string) => refusal(connection, (channel) => channel.bindQueue(queue, hash, key));
  const declare = (table: object) =>
    refusal(connection, (channel) => channel.assertExchange(amqp.name(t), TYPE, { arguments: table }));
  const [bindRefused, declareRefused] = ['queue.bind', 'exchange.declare'].map(
    (m) => `406 ${m}: PRECONDITION_FAILED -`,
  );
  t.equal(await bind('1.5'), `${bindRefused} The binding key must be an integer: <<"1.5">>`);
  t.equal(await bind(''), `${bindRefused} The binding key must be an integer: <<>>`);
  t.equal(await bind('0'), `${bindRefused} The binding key must be greater than 0`);
  t.equal(await declare({ 'hash-property': 'type' }), `${declareRefused} Unsupported property: type`);
  t.equal(
    await declare({ 'hash-header': 'a', 'hash-property': 'message_id' }),
    `${declareRefused} hash-header and hash-property are mutually exclusive`,
  );
});
