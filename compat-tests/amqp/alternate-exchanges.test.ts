import t from 'tap';
import { useAmqp } from './test-support/fixture.ts';
import { take } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';
import { routes } from './test-support/routes.ts';

const amqp = await useAmqp(t);

t.test('what matches no binding goes to the alternate exchange unchanged, and counts as routed', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll, returned } = await routes(t, amqp);
  const alternateExchange = await exchange('fanout', { internal: true });
  const main = await exchange('direct', { alternateExchange });
  const [wanted, rest] = [await boundQueue(main, 'a'), await boundQueue(alternateExchange, '')];
  await send(main, ['a', 'b']);
  t.hasStrict((await take(channel, rest)).fields, { exchange: main, routingKey: 'b', messageCount: 0 });
  t.strictSame(await drainAll(wanted), [['a']]);
  t.strictSame(returned, []);
});

t.test('alternates chain, and a cycle of them ends in a return', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll, returned } = await routes(t, amqp);
  const first = amqp.name(t);
  const third = await exchange('direct', { alternateExchange: first });
  const second = await exchange('direct', { alternateExchange: third });
  await channel.assertExchange(first, 'direct', { alternateExchange: second });
  const queues = [await boundQueue(second, 'a'), await boundQueue(third, 'a', 'b')];
  await send(first, ['a', 'b', 'c']);
  t.strictSame(await drainAll(...queues), [['a'], ['b']]);
  t.strictSame(returned, ['c']);
});

t.test('a missing alternate is passed over until it is declared', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll, returned } = await routes(t, amqp);
  const alternateExchange = amqp.name(t);
  const main = await exchange('direct', { alternateExchange });
  await send(main, ['early']);
  await channel.assertExchange(alternateExchange, 'fanout');
  const queue = await boundQueue(alternateExchange, '');
  await send(main, ['late']);
  t.strictSame([returned, ...(await drainAll(queue))], [['early'], ['late']]);
});

t.test('one matching key among CC and BCC is enough, and the alternate sees them all', async (t) => {
  const { exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const alternateExchange = await exchange('direct');
  const main = await exchange('direct', { alternateExchange });
  const queues = [await boundQueue(main, 'known'), await boundQueue(alternateExchange, 'copied', 'hidden')];
  await send(main, ['copied'], { CC: ['known'] });
  await send(main, ['unmatched'], { BCC: ['hidden'] });
  t.strictSame(await drainAll(...queues), [['copied'], ['unmatched']]);
});

t.test('each exchange decides by its own bindings, wherever they lead', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll, returned } = await routes(t, amqp);
  const [outerRest, innerRest] = [await exchange('fanout'), await exchange('direct')];
  const outer = await exchange('topic', { alternateExchange: outerRest });
  const inner = await exchange('direct', { alternateExchange: innerRest });
  await channel.bindExchange(inner, outer, '#');
  const queues = [await boundQueue(outerRest, ''), await boundQueue(outer, 'a'), await boundQueue(innerRest, 'a')];
  await send(outer, ['a', 'dead end']);
  t.strictSame(await drainAll(...queues), [[], ['a'], ['a']]);
  t.strictSame(returned, ['dead end']);
});

t.test('the default exchange cannot serve as the alternate', async (t) => {
  const { exchange, boundQueue, send, drainAll } = await routes(t, amqp);
  const main = await exchange('direct', { arguments: { 'alternate-exchange': '' } });
  const queue = await boundQueue('');
  await send(main, [queue]);
  t.strictSame(await drainAll(queue), [[]]);
});

t.test('the argument must be text, and a redeclare must repeat it', async (t) => {
  const { connection, exchange } = await routes(t, amqp);
  const main = await exchange('direct', { alternateExchange: 'one' });
  const declare = (name: string, value?: unknown) =>
    refusal(connection, (channel) =>
      channel.assertExchange(name, 'direct', { arguments: { 'alternate-exchange': value } }),
    );
  t.equal(await declare(main, 'one'), 'accepted');
  t.match(
    await declare(main, 'two'),
    /^406 .*inequivalent arg 'alternate-exchange' .* received 'two' but current is 'one'/,
  );
  t.match(await declare(main), /^406 .*inequivalent arg 'alternate-exchange' .* received none/);
  t.match(await declare(amqp.name(t), 7), /^406 .*invalid type 'byte' for arg 'alternate-exchange'/);
});
