import t from 'tap';
import { useAmqp } from './test-support/fixture.ts';
import { take } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';
import { routes } from './test-support/routes.ts';

const amqp = await useAmqp(t);

t.test("a message follows exchange bindings, by each exchange's own rule, until they are removed", async (t) => {
  const { channel, exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const [first, second] = [await exchange('topic'), await exchange('direct', { internal: true })];
  const queue = await boundQueue(second, 'a.1', 'b.1');
  await channel.bindExchange(second, first, 'a.*');
  await send(first, ['a.1', 'a.2', 'b.1']);
  t.hasStrict((await take(channel, queue)).fields, { exchange: first, routingKey: 'a.1', messageCount: 0 });
  await channel.unbindExchange(second, first, 'a.*');
  await send(first, ['a.1']);
  t.strictSame(await drainAll(queue), [[]]);
});

t.test('a queue gets one copy however many ways and cycles lead to it', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const all = [await exchange('fanout'), await exchange('fanout'), await exchange('fanout')];
  const queue = await boundQueue('');
  for (const source of all) {
    await channel.bindQueue(queue, source, '');
    for (const destination of all) await channel.bindExchange(destination, source, '');
  }
  await send(all[0], ['once']);
  t.strictSame(await drainAll(queue), [['once']]);
});

t.test('CC and BCC keys apply at every exchange on the way', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const [first, second] = [await exchange('direct'), await exchange('direct')];
  await channel.bindExchange(second, first, 'cc');
  const queues = [await boundQueue(second, 'to'), await boundQueue(second, 'bcc'), await boundQueue(second, 'other')];
  await send(first, ['to'], { CC: ['cc'], BCC: ['bcc'] });
  t.strictSame(await drainAll(...queues), [['to'], ['to'], []]);
});

t.test('a mandatory message that reaches only exchanges comes back', async (t) => {
  const { channel, exchange, send, returned } = await routes(t, amqp);
  const [first, second] = [await exchange('fanout'), await exchange('fanout')];
  await channel.bindExchange(second, first, '');
  await send(first, ['lost']);
  t.strictSame(returned, ['lost']);
});

t.test('both ends must exist and neither may be the default exchange, but any unbind is accepted', async (t) => {
  const { connection, exchange } = await routes(t, amqp);
  const [real, missing] = [await exchange('fanout'), amqp.name(t)];
  const notFound = `404 exchange.bind: NOT_FOUND - no exchange '${missing}' in vhost '/'`;
  const refused = '403 exchange.bind: ACCESS_REFUSED - operation not permitted on the default exchange';
  t.equal(await refusal(connection, (channel) => channel.bindExchange(real, missing, '')), notFound);
  t.equal(await refusal(connection, (channel) => channel.bindExchange(missing, real, '')), notFound);
  t.equal(await refusal(connection, (channel) => channel.bindExchange(real, '', '')), refused);
  t.equal(await refusal(connection, (channel) => channel.bindExchange('', real, '')), refused);
  t.equal(await refusal(connection, (channel) => channel.unbindExchange(missing, real, '')), 'accepted');
  t.equal(await refusal(connection, (channel) => channel.unbindExchange(real, missing, '')), 'accepted');
});

t.test('only bindings from an exchange make it used, and a delete takes those to it as well', async (t) => {
  const { connection, channel, exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const [source, destination] = [await exchange('fanout'), await exchange('fanout')];
  await channel.bindExchange(destination, source, '');
  t.match(await refusal(connection, (other) => other.deleteExchange(source, { ifUnused: true })), /^406 .* in use$/);
  await channel.deleteExchange(destination, { ifUnused: true });
  await channel.assertExchange(destination, 'fanout');
  const queue = await boundQueue(destination, '');
  await send(source, ['x']);
  t.strictSame(await drainAll(queue), [[]]);
});

t.test('auto-delete runs back along a chain, as far as an exchange with another binding', async (t) => {
  const { channel, exchange, boundQueue } = await routes(t, amqp);
  const chain: string[] = [];
  for (let link = 0; link < 4; link++) chain.push(await exchange('fanout', { autoDelete: true }));
  for (let link = 1; link < 4; link++) await channel.bindExchange(chain[link], chain[link - 1], '');
  await boundQueue(chain[0], '');
  await channel.deleteQueue(await boundQueue(chain[3], ''));
  await amqp.untilDeleted('exchange', chain[1]);
  t.strictSame(await Promise.all(chain.map((name) => amqp.exists('exchange', name))), [true, false, false, false]);
});

t.test('an unbind deletes an auto-delete source but not its destination, and ends a cycle', async (t) => {
  const { channel, exchange } = await routes(t, amqp);
  const pair = async () => [
    await exchange('fanout', { autoDelete: true }),
    await exchange('fanout', { autoDelete: true }),
  ];
  const [[source, destination], [a, b]] = [await pair(), await pair()];
  await channel.bindExchange(destination, source, '');
  await channel.unbindExchange(destination, source, '');
  await channel.bindExchange(a, b, '');
  await channel.bindExchange(b, a, '');
  await channel.unbindExchange(a, b, '');
  const exist = await Promise.all([source, destination, a, b].map((name) => amqp.exists('exchange', name)));
  t.strictSame(exist, [false, true, false, false]);
});
