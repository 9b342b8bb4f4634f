import { deepStrictEqual } from 'node:assert';
import t from 'tap';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { binding, declareExchange, declareQueue, drain, HostsRig, publish } from '../test-support/hosts-rig.ts';
import type { VirtualHost } from './virtual-host.ts';

const KINDS = ['exchanges', 'queues', 'bindings', 'policies', 'operator-policies', 'delays'];

async function furnish(host: VirtualHost) {
  await declareExchange(host, 'later', 'x-delayed-message', { 'x-delayed-type': 'fanout' });
  await declareQueue(host, 'q');
  await host.bind(binding('later', 'q'));
  await host.policies.put({ name: 'p', pattern: '', definition: { 'max-length': 9 } });
  await host.operatorPolicies.put({ name: 'p', pattern: '', definition: { 'max-length': 8 } });
  await publish(host, 'later', 'now');
  await publish(host, 'later', 'tomorrow', { 'x-delay': '86400000' });
}

t.test('a host and its details survive a restart, and a second create changes only what it names', async (t) => {
  const rig = await HostsRig.start(t);
  await rig.hosts.create('a/b', { description: 'first', tags: ['x'] });
  await rig.hosts.create('a/b', { description: 'second' });
  await rig.restart();
  t.strictSame(rig.hosts.get('a/b').details, { description: 'second', tags: ['x'], defaultQueueType: 'classic' });
  await t.rejects(rig.hosts.create(''), { replyCode: 406 });
  await t.rejects(rig.hosts.create('c', { defaultQueueType: 'lifo' }), { replyCode: 406 });
});

t.test("a host's default type goes to new queues that can have it", async (t) => {
  const { hosts, host } = await HostsRig.start(t);
  await declareQueue(host, 'older');
  await hosts.create('/', { defaultQueueType: 'quorum' });
  const { queue: transient } = await host.declareQueue({ name: 't', durable: false, arguments: new Map() });
  const queues = [await declareQueue(host, 'older'), await declareQueue(host, 'new'), await declareQueue(host, 'new')];
  t.strictSame(
    [transient, ...queues].map(({ type }) => type),
    ['classic', 'classic', 'quorum', 'quorum'],
  );
});

t.test('a deleted host refuses changes, and one of the same name starts empty', async (t) => {
  const { hosts } = await HostsRig.start(t);
  const host = await hosts.create('doomed');
  await furnish(host);
  const told: string[] = [];
  hosts.addResident({ erase: async ({ name }) => void told.push(name) });
  t.strictSame([await hosts.delete('doomed'), await hosts.delete('doomed'), told], [true, false, ['doomed']]);
  await t.rejects(declareQueue(host, 'late'), { replyCode: 404 });
  const again = await hosts.create('doomed');
  t.strictSame([again.queues(), again.bindings(), again.policies.list()], [[], [], []]);
});

t.test('a power cut during a deletion leaves the whole host or nothing of it', async (t) => {
  const rig = await HostsRig.start(t);
  const outcomes = new Set<string>();
  for (let operations = 0, wasCut = true; wasCut; operations++) {
    await furnish(await rig.hosts.create('doomed'));
    wasCut = await rig.cutPowerAfter(operations, () => rig.hosts.delete('doomed'));
    const host = rig.hosts.get('doomed');
    outcomes.add(host ? 'kept' : 'erased');
    if (host) {
      deepStrictEqual([await drain(host, 'q'), await host.exchange('later').delayedCount()], [['now'], 1]);
      await rig.hosts.delete('doomed');
    }
    await rig.restart();
    const parents = [...KINDS.map((kind) => metadataKey('amqp', kind, 'doomed')), 'amqp/deleted-vhosts', 'logs'];
    const left = (await Promise.all(parents.map((parent) => rig.keys(parent)))).flat();
    deepStrictEqual(
      left.filter((key) => !key.startsWith('logs/state-')),
      [],
    );
  }
  t.strictSame([...outcomes], ['kept', 'erased']);
});
