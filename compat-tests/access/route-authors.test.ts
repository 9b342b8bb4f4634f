import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { Layout } from '../../protocols/amqp/reach/layout.ts';
import type { BrokerOptions } from '../../src/config/broker-options.ts';
import { refusal } from '../amqp/test-support/refusals.ts';
import { everywhere, startGuarded, topicAcl } from './test-support/guarded-broker.ts';

type Request = readonly [method: string, path: string, body?: object];

const queue = (name: string, args = {}): Request => ['PUT', `/queues/%2F/${name}`, { durable: true, arguments: args }];
const exchange = (name: string, args = {}): Request => [
  'PUT',
  `/exchanges/%2F/${name}`,
  { type: 'fanout', durable: true, arguments: args },
];
const bind = (source: string, target: string, key = ''): Request => [
  'POST',
  `/bindings/%2F/e/${source}/${target}`,
  { routing_key: key },
];
const policy = (name: string, pattern: string, definition: object, priority = 0): Request => [
  'PUT',
  `/policies/%2F/${name}`,
  { pattern, definition, priority },
];
const forward = (to: string, key?: string): Request => [
  'PUT',
  '/parameters/forwarder/%2F/f',
  { value: { topic: 'secret', exchange: to, 'routing-key': key } },
];

const SECRET = { 'x-topic': 'secret' };
const OWN = { 'x-topic': 'own' };
const OWN_STREAM = queue('own', { ...OWN, 'x-queue-type': 'stream' });
const DYING = { 'message-ttl': 0, 'dead-letter-exchange': '', 'dead-letter-routing-key': 'own' };
const DENIAL = topicAcl('deny', 'eve', 'all', 'secret');

/** `eve` may do everything but use the topic `secret`. */
async function start(t: Test, options?: BrokerOptions) {
  const broker = await startGuarded(t, options);
  await broker.setUser('eve', { tags: ['policymaker'], ...everywhere('.*') });
  await broker.view.acls.add(DENIAL);
  const ask = async (user: string, [method, path, body]: Request): Promise<string> => {
    const answer = await broker.api(user).request(method, path, body);
    return answer.status < 300 ? 'accepted' : answer.body.reason;
  };
  const make = async (user: string, ...requests: Request[]): Promise<void> => {
    for (const request of requests) t.equal(await ask(user, request), 'accepted', `${user}: ${request[1]}`);
  };
  return { broker, ask, make };
}

interface Trap {
  readonly before?: Request[];
  readonly byEve: Request[];
  readonly after?: Request[];
  /** The administrator's change that would complete the route. */
  readonly last: Request;
  readonly hop: string;
}

const TRAPS: Record<string, Trap> = {
  'a policy for a future queue': {
    before: [OWN_STREAM],
    byEve: [policy('p', '^later$', DYING)],
    last: queue('later', SECRET),
    hop: "policy 'p'",
  },
  'a binding, and a later forwarder': {
    before: [queue('own', OWN)],
    byEve: [bind('amq.fanout', 'q/own')],
    last: forward('amq.fanout'),
    hop: "the binding from exchange 'amq.fanout' to queue 'own'",
  },
  'a binding, and a later binding': {
    before: [queue('own', OWN), exchange('out'), forward('out')],
    byEve: [bind('amq.fanout', 'q/own')],
    last: bind('out', 'e/amq.fanout'),
    hop: "the binding from exchange 'amq.fanout' to queue 'own'",
  },
  'an alternate exchange': {
    before: [queue('own', OWN), bind('amq.fanout', 'q/own')],
    byEve: [exchange('out', { 'alternate-exchange': 'amq.fanout' })],
    last: forward('out'),
    hop: "exchange 'out'",
  },
  'a policy for a future exchange': {
    before: [queue('own', OWN), bind('amq.fanout', 'q/own'), forward('out')],
    byEve: [policy('p', '^out$', { 'alternate-exchange': 'amq.fanout' })],
    last: exchange('out'),
    hop: "policy 'p'",
  },
  'a dead-letter argument, and a later policy': {
    before: [OWN_STREAM],
    byEve: [queue('q', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'own' })],
    last: policy('join', '^q$', { topic: 'secret' }),
    hop: "queue 'q'",
  },
  'only the key of dead letters': {
    before: [OWN_STREAM],
    byEve: [policy('p', '^q$', { 'dead-letter-routing-key': 'own' })],
    last: queue('q', { ...SECRET, 'x-dead-letter-exchange': '' }),
    hop: "policy 'p'",
  },
  'a joined queue': {
    byEve: [queue('own', OWN)],
    after: [forward('amq.direct', 'k'), bind('amq.direct', 'q/own', 'other')],
    last: bind('amq.direct', 'q/own', 'k'),
    hop: "queue 'own'",
  },
  'a policy that joins a future queue': {
    before: [forward('', 'q')],
    byEve: [policy('p', '^q$', { topic: 'own' })],
    last: queue('q'),
    hop: "policy 'p'",
  },
  'a policy that joins a future queue to the first topic': {
    before: [OWN_STREAM],
    byEve: [policy('p', '^q$', { topic: 'secret' })],
    last: queue('q', { 'x-dead-letter-exchange': '', 'x-dead-letter-routing-key': 'own' }),
    hop: "policy 'p'",
  },
  'a policy that another hides': {
    before: [OWN_STREAM, policy('top', '^q$', { 'max-length': 9 }, 1), queue('q', SECRET)],
    byEve: [policy('p', '^q$', DYING)],
    last: ['DELETE', '/policies/%2F/top'],
    hop: "policy 'p'",
  },
};

for (const [name, { before = [], byEve, after = [], last, hop }] of Object.entries(TRAPS)) {
  t.test(
    `nobody may complete a route between topics over what was left by a user who lacks the first: ${name}`,
    async (t) => {
      const { broker, ask, make } = await start(t);
      await make('admin', ...before);
      await make('eve', ...byEve);
      await make('admin', ...after);
      t.match(
        await ask('admin', last),
        `user 'eve' may not read topic 'secret', and made ${hop}, which would carry it to topic 'own'`,
      );
      await broker.view.acls.remove(DENIAL);
      await make('admin', last);
    },
  );
}

t.test('nor over what was left by a user who may not write the second', async (t) => {
  const { ask, make } = await start(t);
  await make('admin', queue('q'), [
    'PUT',
    '/parameters/forwarder/%2F/f',
    { value: { topic: 'own', exchange: 'amq.fanout' } },
  ]);
  await make('eve', bind('amq.fanout', 'q/q'));
  t.match(
    await ask('admin', policy('join', '^q$', { topic: 'secret' })),
    /user 'eve' may not write topic 'secret', and made the binding .* which would carry topic 'own' to it/,
  );
});

t.test('an administrator can take a policy over, and a right that is lost later blocks no other change', async (t) => {
  const { broker, ask, make } = await start(t);
  await make('admin', OWN_STREAM, queue('q', { 'x-topic': 'public' }));
  await make('eve', policy('p', '^(q|later)$', DYING));
  await make('admin', policy('p', '^(q|later)$', DYING), queue('later', SECRET));

  await make('eve', bind('amq.fanout', 'q/own'));
  await make('admin', ['DELETE', '/queues/%2F/later']);
  await broker.view.acls.remove(DENIAL);
  await make('admin', forward('amq.fanout'));
  await broker.view.acls.add(DENIAL);
  t.equal(await ask('admin', bind('amq.direct', 'q/own')), 'accepted');
});

t.test('of two changes at once that make such a route together, one is refused', async (t) => {
  const { broker, make } = await start(t);
  await make('admin', exchange('out'), exchange('middle'), forward('out'), queue('own', OWN));
  await make('eve', exchange('last', { 'alternate-exchange': 'amq.fanout' }));
  await make('admin', bind('amq.fanout', 'q/own'));
  const bindings = [
    { source: 'out', destination: 'middle' },
    { source: 'middle', destination: 'last' },
  ].map((ends) => ({ ...ends, destination_type: 'exchange', routing_key: '', arguments: {} }));
  t.match((await broker.api().request('POST', '/definitions/%2F', { bindings })).body.reason, /made exchange 'last'/);
});

t.test('what was made over AMQP keeps its author through a restart, and exports do not show it', async (t) => {
  const dataDir = await mkdtemp(join(tmpdir(), 'route-authors-'));
  const first = await start(t, { dataDir });
  const channel = await (await first.broker.amqp('eve')).createChannel();
  await first.make('admin', OWN_STREAM, bind('amq.topic', 'q/own', '#'));
  await channel.bindQueue('own', 'amq.fanout', '');
  await channel.bindExchange('amq.topic', 'amq.direct', '');
  await channel.assertExchange('out', 'fanout', { alternateExchange: 'amq.topic' });
  await channel.assertQueue('q', { deadLetterExchange: 'amq.topic' });
  await first.make('eve', policy('p', '^later$', DYING));
  await channel.close();
  await first.broker.stop();

  const { broker, ask } = await start(t, { dataDir });
  t.teardown(() => broker.stop().then(() => rm(dataDir, { recursive: true })));
  for (const request of [forward('amq.fanout'), forward('amq.direct'), forward('out'), forward('', 'q')])
    t.match(await ask('admin', request), /user 'eve' may not read/);
  t.match(
    await refusal(await broker.amqp(), (c) => c.assertQueue('later', { arguments: SECRET })),
    /PRECONDITION.*made policy 'p'/,
  );
  t.notMatch(JSON.stringify((await broker.api().request('GET', '/definitions/%2F')).body), /"eve"|author/);
});

const DEAD_LETTERS = { 'x-dead-letter-exchange': 'amq.fanout' };
const CROWDS: [name: string, user: string, topic: string, args: (index: number) => object][] = [
  ['nothing has an author', 'admin', 'secret', (index) => ({ 'x-topic': `t${index}` })],
  ['no author lacks a topic', 'eve', 'public', (index) => ({ 'x-topic': `t${index}` })],
  ['the queue leads to no topic', 'eve', 'secret', () => DEAD_LETTERS],
];

for (const [name, user, topic, args] of CROWDS) {
  t.test(`a new queue is checked without a look at each queue that a forwarder feeds, if ${name}`, async (t) => {
    const { make } = await start(t);
    await make(user, queue('own', OWN));
    await make('admin', ['PUT', '/parameters/forwarder/%2F/f', { value: { topic, exchange: 'amq.topic' } }]);
    const looks = t.capture(Layout.prototype, 'findQueue', Layout.prototype.findQueue);
    const counts: number[] = [];
    for (let index = 0; index < 10; index++) {
      await make('admin', queue(`q${index}`, args(index)), bind('amq.topic', `q/q${index}`));
      counts.push(looks().length);
    }
    t.equal(counts.at(-1), counts[0]);
  });
}
