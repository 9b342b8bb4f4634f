import t from 'tap';
import { MAX_COPY_ROUTING_STEPS } from '../limits.ts';
import { until } from '../test-support/harness.ts';
import { binding, declareExchange, declareQueue, HostsRig, message } from '../test-support/hosts-rig.ts';
import { preconditionFailed } from '../wire/errors.ts';

const names = (items) => items.map(({ name }) => name);
const numbers = (count: number) => Array.from({ length: count }, (_, n) => String(n));

t.test('a binding between exchanges survives a restart if both do, and so does a cascade of deletions', async (t) => {
  const rig = await HostsRig.start(t);
  for (const name of ['a', 'b']) await declareExchange(rig.host, name, 'fanout', {}, { autoDelete: true });
  await declareExchange(rig.host, 'transient', 'fanout', {}, { durable: false });
  await declareQueue(rig.host, 'q');
  for (const name of ['b', 'transient']) await rig.host.bind(binding('a', name, '', 'exchange'));
  await rig.host.bind(binding('b', 'q'));
  await rig.restart();
  t.strictSame(names(rig.host.route('a', message(''))), ['q']);
  t.equal(rig.host.bindings().length, 2);
  await rig.host.deleteQueue(rig.host.queue('q'));
  await rig.restart();
  t.strictSame([rig.host.findExchange('a'), rig.host.findExchange('b')], [undefined, undefined]);
  t.strictSame(
    rig.store.logger.lines.filter(({ level }) => level === 'warn'),
    [],
  );
});

t.test('a chain of 10,000 exchanges routes, and is deleted from its end', async (t) => {
  const { host } = await HostsRig.start(t);
  const chain = numbers(10_000);
  await Promise.all(
    chain.map((name) => declareExchange(host, name, 'fanout', {}, { durable: false, autoDelete: true })),
  );
  await Promise.all(chain.slice(1).map((name, n) => host.bind(binding(chain[n], name, '', 'exchange'))));
  const queue = await declareQueue(host, 'q');
  await host.bind(binding(chain.at(-1), 'q'));
  t.strictSame(names(host.route('0', message(''))), ['q']);
  await host.deleteQueue(queue);
  t.equal(host.findExchange('0'), undefined);
});

t.test('a key hashes to the same queue after a restart', async (t) => {
  const rig = await HostsRig.start(t);
  await declareExchange(rig.host, 'hash', 'x-consistent-hash');
  for (const name of numbers(8)) {
    await declareQueue(rig.host, name);
    for (const weight of ['2', '9', '1']) await rig.host.bind(binding('hash', name, weight));
  }
  const placement = () => numbers(500).map((key) => rig.host.route('hash', message(key))[0].name);
  const before = placement();
  await rig.restart();
  t.strictSame(placement(), before);
  t.equal(new Set(before).size, 8);
  t.equal(before.slice(0, 24).join(''), '116316713304066061230314', 'and in every version');
});

t.test('CC and BCC keys may cost only so much', async (t) => {
  const { host, store } = await HostsRig.start(t);
  await Promise.all(
    numbers(99).flatMap((name) => [declareQueue(host, name), host.bind(binding('amq.topic', name, '#'))]),
  );
  const withKeys = (count: number) => ({ ...message(''), copyKeys: numbers(count) });
  const most = MAX_COPY_ROUTING_STEPS / 100;
  t.equal(host.route('amq.topic', withKeys(most)).length, 99);
  t.throws(() => host.route('amq.topic', withKeys(most + 1)), { replyCode: 406, message: /CC and BCC/ });
  t.equal(host.routeInternally('amq.topic', withKeys(most + 1)).length, 99);
  t.match(store.logger.lines.at(-1), { level: 'warn', message: /not routed by all of its keys/ });
});

t.test('independent additions are stored together, and dependent changes in order', async (t) => {
  const { host, store } = await HostsRig.start(t);
  const held: (() => void)[] = [];
  store.before = () => new Promise((resolve) => held.push(resolve));
  const changes = Promise.allSettled([
    ...numbers(100).map((name) => declareQueue(host, name)),
    declareQueue(host, '0', { 'x-overflow': 'reject-publish' }),
    declareExchange(host, 'e', 'direct'),
    host.bind(binding('e', '0')),
    host.deleteExchange('e', true),
  ]);
  await until(() => held.length === 101);
  t.strictSame(host.queues(), [], 'nothing shows before it is stored');
  store.before = () => undefined;
  for (const release of held) release();
  const refusals = (await changes).flatMap(({ reason }) => reason?.message ?? []);
  t.match(refusals, [/inequivalent arg 'x-overflow'/, /exchange 'e' .* in use/]);
  t.strictSame([refusals.length, host.queues().length, host.bindings().length], [2, 100, 1]);
});

t.test('a guard refuses a change before it is stored', async (t) => {
  const rig = await HostsRig.start(t);
  await declareQueue(rig.host, 'q');
  await rig.host.bind(binding('amq.direct', 'q', 'kept'));
  const seen: string[] = [];
  rig.host.addGuard((change) => {
    seen.push(`${change.kind} ${change.binding?.routingKey ?? names([...change.queues.keys()])}`);
    throw preconditionFailed('guarded');
  });
  await t.rejects(rig.host.bind(binding('amq.direct', 'q', 'new')), /guarded/);
  await t.rejects(rig.host.unbind(binding('amq.direct', 'q', 'kept')), /guarded/);
  await t.rejects(rig.host.policies.put({ name: 'p', pattern: 'q', definition: { expires: 1 } }), /guarded/);
  t.strictSame(seen, ['bind new', 'unbind kept', 'policies q']);
  await rig.restart();
  t.strictSame([rig.host.bindings().map(({ routingKey }) => routingKey), rig.host.policies.list()], [['kept'], []]);
});

t.test('policies survive a restart, a tie goes by name, and a key with no effect is warned of', async (t) => {
  const rig = await HostsRig.start(t);
  await declareQueue(rig.host, 'q');
  for (const name of ['b', 'a', 'c']) {
    await rig.host.policies.put({ name, pattern: '^q$', definition: { 'max-length': 5, 'queue-mode': 'lazy' } });
  }
  await rig.host.operatorPolicies.put({ name: 'cap', pattern: '', definition: { 'max-length': 3 } });
  const warned = rig.store.logger.lines.flatMap(({ fields }) => fields.feature ?? []);
  t.strictSame(warned, ['queue-mode']);
  await rig.restart();
  const definition = new Map(Object.entries({ 'max-length': 3, 'queue-mode': 'lazy' }));
  t.strictSame(rig.host.queue('q').policy, { name: 'a', operatorName: 'cap', definition });
});

t.test('at-least-once dead-lettering is warned of where the overflow mode leaves it no effect', async (t) => {
  const { host, store } = await HostsRig.start(t);
  const warnedOf = () => store.logger.lines.flatMap(({ fields }) => (fields.feature ? fields.queue : []));
  const quorum = { 'x-queue-type': 'quorum', 'x-dead-letter-exchange': '' };
  const definition = { 'dead-letter-strategy': 'at-least-once' };
  await host.policies.put({ name: 'p', pattern: '', applyTo: 'queues', priority: 0, definition });
  await declareQueue(host, 'rejects', { ...quorum, 'x-overflow': 'reject-publish' });
  t.strictSame(warnedOf(), []);
  await declareQueue(host, 'drops', quorum);
  t.strictSame(warnedOf(), ['drops']);
});
