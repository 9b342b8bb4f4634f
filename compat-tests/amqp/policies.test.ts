import t, { type Test } from 'tap';
import { uniqueName } from '../support/target.ts';
import { useAmqp } from './test-support/fixture.ts';
import { path } from './test-support/management-client.ts';
import { routes } from './test-support/routes.ts';

const amqp = await useAmqp(t);
const { management } = amqp;

/** The policy's name, as RabbitMQ reports it at once when statistics are left out. */
async function policyOf(kind: 'queues' | 'exchanges', name: string): Promise<string | undefined> {
  return (await management.get(`/${kind}${path`/${'/'}/${name}`}?disable_stats=true`)).policy ?? undefined;
}

const nameOf = (route: string) => route.split('/').at(-1);

async function problemOf(t: Test, kind: string, fields: object): Promise<string> {
  const route = `/${kind}/%2F/${uniqueName('policy')}`;
  t.teardown(() => management.request('DELETE', route));
  const { status, body } = await management.request('PUT', route, { pattern: `^${uniqueName('none')}`, ...fields });
  return status === 400 ? body.reason.replace('Validation failed', '').trim() : 'accepted';
}

t.test('a policy gives exchanges an alternate while it lasts, unless they have their own', async (t) => {
  const { channel, exchange, boundQueue, send, drainAll, returned } = await routes(t, amqp);
  const [byPolicy, own] = [await exchange('fanout'), await exchange('fanout')];
  const queues = [await boundQueue(byPolicy, ''), await boundQueue(own, '')];
  const [older, newer] = [await exchange('direct'), amqp.name(t)];
  const overruling = await exchange('direct', { alternateExchange: own });
  const pattern = `^(${older}|${newer}|${overruling})$`;
  const route = await management.policy(t, { pattern, definition: { 'alternate-exchange': byPolicy } });
  await channel.assertExchange(newer, 'direct');
  await send(older, ['older']);
  await send(newer, ['newer']);
  await send(overruling, ['own']);
  await management.delete(route);
  await send(older, ['after']);
  t.strictSame([...(await drainAll(...queues)), returned], [['older', 'newer'], ['own'], ['after']]);
});

t.test('only the matching policy with the highest priority applies', async (t) => {
  const queue = await amqp.queue(t, await amqp.channel(t));
  const set = (priority: number, pattern: string) =>
    management.policy(t, { pattern, priority, definition: { 'max-length': 10 } });
  const [low, high] = [await set(-1, queue.slice(1)), await set(5, `^(?!amq\\.)${queue}`)];
  await set(9, `^(?!${queue.slice(0, 3)})${queue}`);
  t.equal(await policyOf('queues', queue), nameOf(high));
  await management.delete(high);
  t.equal(await policyOf('queues', queue), nameOf(low));
});

t.test('a policy applies by apply-to, and not to a type of queue that lacks one of its keys', async (t) => {
  const channel = await amqp.channel(t);
  const names = new Map([['exchange', await amqp.exchange(t, channel, 'direct')]]);
  for (const type of ['classic', 'quorum', 'stream']) {
    names.set(type, await amqp.queue(t, channel, { arguments: { 'x-queue-type': type } }));
  }
  const pattern = [...names.values()].join('|');
  const subjects = async (applyTo: string, definition: object = { 'max-length-bytes': 1e9 }) => {
    const route = await management.policy(t, { pattern, 'apply-to': applyTo, definition });
    const found: string[] = [];
    for (const [type, name] of names)
      if (await policyOf(type === 'exchange' ? 'exchanges' : 'queues', name)) found.push(type);
    await management.delete(route);
    return found.join();
  };
  t.equal(await subjects('all'), 'exchange,classic,quorum,stream');
  t.equal(await subjects('exchanges'), 'exchange');
  t.equal(await subjects('queues'), 'classic,quorum,stream');
  t.equal(await subjects('classic_queues'), 'classic');
  t.equal(await subjects('quorum_queues'), 'quorum');
  t.equal(await subjects('streams'), 'stream');
  t.equal(await subjects('queues', { 'max-length': 1, 'max-length-bytes': 1e9 }), 'classic,quorum');
  t.equal(await subjects('queues', { 'max-length': 1, 'delivery-limit': 1 }), 'quorum');
});

t.test("an operator policy lowers a user's limits, and adds its own", async (t) => {
  const queue = await amqp.queue(t, await amqp.channel(t), { arguments: { 'x-queue-type': 'quorum' } });
  const user = { 'max-length': 5, 'message-ttl': 9000, 'delivery-limit': -1, overflow: 'drop-head' };
  const operator = { 'max-length': 7, 'message-ttl': 8000, 'delivery-limit': 3, overflow: 'reject-publish' };
  await management.policy(t, { pattern: queue, definition: { ...user, 'dead-letter-exchange': 'x' } });
  const fields = { pattern: queue, 'apply-to': 'queues', definition: { ...operator, 'max-length-bytes': 100 } };
  await management.operatorPolicy(t, fields);
  const shown = await management.get(`${path`/queues/${'/'}/${queue}`}?disable_stats=true`);
  t.strictSame(shown.effective_policy_definition, {
    ...operator,
    'max-length': 5,
    'dead-letter-exchange': 'x',
    'max-length-bytes': 100,
  });
});

const DEFINITIONS: [object, string][] = [
  [{}, 'no policy provided'],
  [{ 'ha-mode': 'all' }, '[{<<"ha-mode">>,<<"all">>}] are not recognised policy settings'],
  [{ 'alternate-exchange': 1 }, '1 is not a valid alternate exchange name'],
  [{ 'message-ttl': '1' }, '<<"1">> is not a valid message TTL'],
  [{ 'message-ttl': 1.5 }, '1.5 is not a valid message TTL'],
  [{ expires: 0 }, '0 is not a valid queue expiry'],
  [{ 'max-length': null }, 'null is not a valid maximum length'],
  [{ 'max-length-bytes': -1 }, '-1 is not a valid maximum length in bytes'],
  [{ overflow: 'spill' }, '<<"spill">> is not a valid overflow value'],
  [{ 'queue-mode': 'lazy', 'queue-version': 2, 'queue-leader-locator': 'balanced' }, 'accepted'],
];

t.test('an invalid policy is refused with the reason', async (t) => {
  for (const [definition, problem] of DEFINITIONS) t.equal(await problemOf(t, 'policies', { definition }), problem);
  const definition = { 'consumer-timeout': 1 };
  t.match(await problemOf(t, 'policies', { definition, pattern: 'a(' }), /^pattern should be regular expression/);
  t.match(await problemOf(t, 'policies', { definition, 'apply-to': 'x' }), /^apply-to 'x' unrecognised/);
  t.match(await problemOf(t, 'policies', { definition, priority: 'x' }), /^priority should be a number/);
  t.match(await problemOf(t, 'operator-policies', { definition }), /are not recognised policy settings$/);
});
