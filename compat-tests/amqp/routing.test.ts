import t, { type Test } from 'tap';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { drain, publish, take } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const amqp = await useAmqp(t);

async function setUp(t: Test, type: string) {
  const connection = await amqp.connect(t);
  const channel = await openChannel(connection);
  const exchange = await amqp.exchange(t, channel, type);
  const boundQueue = async (keys: string[], bindingArguments = {}) => {
    const { queue } = await channel.assertQueue('', { exclusive: true, durable: false });
    for (const key of keys) await channel.bindQueue(queue, exchange, key, bindingArguments);
    return queue;
  };
  /** Publishes one message for each key, with the key as its body. */
  const publishKeys = async (...keys: string[]) => {
    for (const key of keys) await publish(channel, [exchange, key], key);
  };
  return { connection, channel, exchange, boundQueue, publishKeys };
}

t.test('a direct exchange matches whole keys, with no wildcards', async (t) => {
  const { channel, boundQueue, publishKeys } = await setUp(t, 'direct');
  const queues = [await boundQueue(['a', '']), await boundQueue(['a', '__proto__']), await boundQueue(['#'])];
  await publishKeys('a', 'A', 'a.b', '', '#', '__proto__', 'constructor');
  t.strictSame(await Promise.all(queues.map((queue) => drain(channel, queue))), [['a', ''], ['a', '__proto__'], ['#']]);
});

t.test('a fanout exchange gives every queue one copy of its own', async (t) => {
  const { channel, boundQueue, publishKeys } = await setUp(t, 'fanout');
  const queues = [await boundQueue(['']), await boundQueue(['x', 'y'])];
  await publishKeys('a', 'x');
  for (const queue of queues) t.strictSame(await drain(channel, queue), ['a', 'x']);
});

t.test('binding twice makes one binding, and unbinding what is not bound is no error', async (t) => {
  const { channel, exchange, boundQueue, publishKeys } = await setUp(t, 'direct');
  const queue = await boundQueue(['a', 'a', 'b']);
  await publishKeys('a');
  await channel.unbindQueue(queue, exchange, 'a');
  await channel.unbindQueue(queue, exchange, 'a');
  await publishKeys('a', 'b');
  t.strictSame(await drain(channel, queue), ['a', 'b']);
});

t.test('bindings that differ in their arguments are separate, whatever the order of the keys', async (t) => {
  const { channel, exchange, boundQueue, publishKeys } = await setUp(t, 'direct');
  const queue = await boundQueue(['key']);
  await channel.bindQueue(queue, exchange, 'key', { a: 1, b: 2 });
  await channel.unbindQueue(queue, exchange, 'key');
  await publishKeys('key');
  await channel.unbindQueue(queue, exchange, 'key', { b: 2, a: 1 });
  await publishKeys('key');
  t.strictSame(await drain(channel, queue), ['key']);
});

const TOPIC_KEYS = ['', 'a', 'b', 'a.', '.a', 'a.b', 'a.a', 'a..b', 'a.b.c', 'a.x.y.b', 'ab'];
const TOPIC_MATCHES = {
  '': [''],
  '#': TOPIC_KEYS,
  '#.#': TOPIC_KEYS,
  '*': ['a', 'b', 'ab'],
  '*.*': ['a.', '.a', 'a.b', 'a.a'],
  '*.#': TOPIC_KEYS.slice(1),
  'a.b': ['a.b'],
  'a.*': ['a.', 'a.b', 'a.a'],
  'a.#': ['a', 'a.', 'a.b', 'a.a', 'a..b', 'a.b.c', 'a.x.y.b'],
  '#.b': ['b', 'a.b', 'a..b', 'a.x.y.b'],
  'a.#.b': ['a.b', 'a..b', 'a.x.y.b'],
  'a.*.b': ['a..b'],
  '#.b.#': ['b', 'a.b', 'a..b', 'a.b.c', 'a.x.y.b'],
  'a*': [],
};

t.test('a topic exchange matches words', async (t) => {
  const { channel, boundQueue, publishKeys } = await setUp(t, 'topic');
  const bindings = [];
  for (const [pattern, expected] of Object.entries(TOPIC_MATCHES)) {
    bindings.push({ pattern, expected, queue: await boundQueue([pattern]) });
  }
  await publishKeys(...TOPIC_KEYS);
  for (const { pattern, expected, queue } of bindings)
    t.strictSame(await drain(channel, queue), expected, `"${pattern}"`);
});

t.test('overlapping topic bindings give one copy, and removing one leaves the rest', async (t) => {
  const { channel, exchange, boundQueue, publishKeys } = await setUp(t, 'topic');
  const queue = await boundQueue(['a.*', '*.b', 'a.*.c']);
  await publishKeys('a.b');
  await channel.unbindQueue(queue, exchange, 'a.*');
  await publishKeys('a.x', 'x.b', 'a.x.c');
  t.strictSame(await drain(channel, queue), ['a.b', 'x.b', 'a.x.c']);
});

const HEADER_MESSAGES = {
  none: undefined,
  a: { a: 1 },
  both: { a: 1, b: 'two', extra: true },
  wide: { a: { '!': 'int64', value: 1 } },
  text: { a: '1' },
  x: { 'x-kind': 'k' },
  'a and x': { a: 1, 'x-kind': 'k' },
};
const HEADER_MATCHES: [object, string[]][] = [
  [{ a: 1, b: 'two' }, ['both']],
  [{ 'x-match': 'all', a: 1 }, ['a', 'both', 'wide', 'a and x']],
  [{ 'x-match': 'any', a: '1', b: 'two' }, ['both', 'text']],
  [{ 'x-match': 'all' }, Object.keys(HEADER_MESSAGES)],
  [{ 'x-match': 'any' }, []],
  [{ 'x-match': 'all', b: null }, ['both']],
  [{ 'x-match': 'all', b: 'two', 'x-kind': 'k' }, ['both']],
  [{ 'x-match': 'any', b: 'two', 'x-kind': 'k' }, ['both']],
  [{ 'x-match': 'all-with-x', a: 1, 'x-kind': 'k' }, ['a and x']],
  [{ 'x-match': 'any-with-x', b: 'two', 'x-kind': 'k' }, ['both', 'x', 'a and x']],
];

t.test('a headers exchange matches headers and ignores the key', async (t) => {
  const { channel, exchange, boundQueue } = await setUp(t, 'headers');
  const bindings = [];
  for (const [match, expected] of HEADER_MATCHES)
    bindings.push({ match, expected, queue: await boundQueue(['x'], match) });
  for (const [name, headers] of Object.entries(HEADER_MESSAGES))
    await publish(channel, [exchange, 'y'], name, { headers });
  for (const { match, expected, queue } of bindings)
    t.strictSame(await drain(channel, queue), expected, JSON.stringify(match));
});

t.test('an unknown x-match is refused', async (t) => {
  const { connection, exchange, boundQueue } = await setUp(t, 'headers');
  const queue = await boundQueue([]);
  for (const value of ['most', 7]) {
    const text = await refusal(connection, (channel) => channel.bindQueue(queue, exchange, '', { 'x-match': value }));
    t.match(text, /^406 queue\.bind: PRECONDITION_FAILED - Invalid x-match field/);
  }
});

for (const type of ['direct', 'topic']) {
  t.test(`CC and BCC add keys on a ${type} exchange, and BCC is not delivered`, async (t) => {
    const { channel, exchange, boundQueue } = await setUp(t, type);
    const queues = [await boundQueue(['to', 'cc']), await boundQueue(['cc']), await boundQueue(['bcc'])];
    await publish(channel, [exchange, 'to'], 'memo', { headers: { CC: ['cc'], BCC: ['bcc'], other: 1 } });
    for (const queue of queues) {
      const { fields, properties } = await take(channel, queue);
      t.hasStrict(fields, { exchange, routingKey: 'to', messageCount: 0 });
      t.strictSame(properties.headers, { CC: ['cc'], other: 1 });
    }
  });
}

t.test('CC names more queues on the default exchange', async (t) => {
  const { channel, boundQueue } = await setUp(t, 'direct');
  const [to, copied] = [await boundQueue([]), await boundQueue([])];
  await publish(channel, ['', to], 'memo', { CC: [copied, to] });
  t.strictSame([await drain(channel, to), await drain(channel, copied)], [['memo'], ['memo']]);
});
