import { randomBytes } from 'node:crypto';
import t, { type Test } from 'tap';
import { documentedDifference } from '../support/target.ts';
import { useAmqp } from './test-support/fixture.ts';
import { LOGIN } from './test-support/login.ts';
import { drain, fill, publish, take } from './test-support/messages.ts';
import {
  contentHeader,
  FRAME_OVERHEAD_BYTES,
  FrameType,
  frame,
  headersProperty,
  method,
  type OpenOptions,
  publishFrames,
  tableEntry,
} from './test-support/raw-client.ts';

const SMALLEST_FRAME_MAX = 8192;
const amqp = await useAmqp(t);

async function setUp(t: Test, options: OpenOptions = {}) {
  const channel = await amqp.channel(t);
  return { channel, queue: await amqp.queue(t, channel), client: await amqp.raw(t, options) };
}

for (const deliveryMode of [1, 2]) {
  t.test(`every property comes back as sent, in delivery mode ${deliveryMode}`, async (t) => {
    const { channel, queue } = await setUp(t);
    const properties = {
      contentType: 'application/json',
      contentEncoding: 'gzip',
      headers: { text: 'größe', list: [1, 'two', { three: null }], table: { bytes: Buffer.of(0, 255), yes: true } },
      deliveryMode,
      priority: 7,
      correlationId: 'correlation',
      replyTo: 'replies',
      expiration: '600000',
      messageId: '',
      timestamp: 1_700_000_000,
      type: 'order.placed',
      userId: LOGIN.username,
      appId: 'shop',
    };
    const content = randomBytes(1000);
    await publish(channel, ['', queue], content, properties);
    const message = await take(channel, queue);
    t.strictSame({ ...message.properties }, { ...properties, clusterId: undefined });
    t.strictSame(message.content, content);
  });
}

t.test('absent properties stay absent', async (t) => {
  const { queue, client } = await setUp(t);
  client.socket.write(...publishFrames(1, queue, 'bare'));
  t.equal((await client.get(queue)).properties.toString('hex'), '0000');
});

/** In the order of their keys, which is the order in which RabbitMQ returns them. */
const EVERY_FIELD_TYPE = [
  tableEntry('a', 't', '01'),
  tableEntry('b', 'b', 'ff'),
  tableEntry('c', 'B', 'ff'),
  tableEntry('d', 's', '8000'),
  tableEntry('e', 'u', 'ffff'),
  tableEntry('f', 'I', '00000001'),
  tableEntry('g', 'i', 'ffffffff'),
  tableEntry('h', 'l', '8000000000000001'),
  tableEntry('i', 'f', '3fc00000'),
  tableEntry('j', 'd', '400921fb54442d18'),
  tableEntry('k', 'D', '02000004d2'),
  tableEntry('l', 'S', '00000002fffe'),
  tableEntry('m', 'x', '0000000200ff'),
  tableEntry('n', 'A', '00000006620175000256'),
  tableEntry('o', 'T', '000000006553f100'),
  tableEntry('p', 'F', '00000008017a420101617400'),
  tableEntry('q', 'V', ''),
];

t.test('each field type keeps its tag and its bytes', async (t) => {
  const { queue, client } = await setUp(t);
  const properties = headersProperty(...EVERY_FIELD_TYPE);
  client.socket.write(...publishFrames(1, queue, 'typed', properties));
  t.equal((await client.get(queue)).properties.toString('hex'), properties.toString('hex'));
});

t.test('removing BCC leaves the other fields their tags and bytes', async (t) => {
  const { queue, client } = await setUp(t);
  const blindCopy = tableEntry('BCC', 'A', '00000006530000000178');
  client.socket.write(...publishFrames(1, queue, 'typed', headersProperty(blindCopy, ...EVERY_FIELD_TYPE)));
  t.equal((await client.get(queue)).properties.toString('hex'), headersProperty(...EVERY_FIELD_TYPE).toString('hex'));
});

t.test("the specification's L comes back as l", async (t) => {
  const { queue, client } = await setUp(t);
  const tagged = (tag: string) => headersProperty(tableEntry('a', tag, '0000000000000001'));
  client.socket.write(...publishFrames(1, queue, 'typed', tagged('L')));
  t.strictSame((await client.get(queue)).properties, tagged('l'));
});

t.test('the order of headers, which RabbitMQ sorts and Headrace keeps', async (t) => {
  const { channel, queue } = await setUp(t);
  await publish(channel, ['', queue], 'ordered', { headers: { b: 1, a: 2 } });
  const expected = documentedDifference({ headrace: ['b', 'a'], reference: ['a', 'b'] });
  t.strictSame(Object.keys((await take(channel, queue)).properties.headers ?? {}), expected);
});

t.test('a NaN in a header, which ends a connection to RabbitMQ and Headrace keeps', async (t) => {
  const { queue, client } = await setUp(t);
  const properties = headersProperty(tableEntry('a', 'd', '7ff8000000000000'));
  client.socket.write(...publishFrames(1, queue, 'typed', properties));
  await documentedDifference({
    headrace: async () => t.strictSame((await client.get(queue)).properties, properties),
    reference: async () => t.match(await client.connectionRefusal(), /^541 \S+: INTERNAL_ERROR/),
  })();
});

t.test('a field type that the broker does not know ends the connection and stores nothing', async (t) => {
  const { channel, queue, client } = await setUp(t);
  client.socket.write(...publishFrames(1, queue, 'lost', headersProperty(tableEntry('a', 'U', '0001'))));
  t.match(await client.connectionRefusal(), /^541 \S+: INTERNAL_ERROR/);
  await fill(channel, queue, ['later']);
  t.strictSame(await drain(channel, queue), ['later']);
});

t.test('an empty body has no body frame', async (t) => {
  const { queue, client } = await setUp(t);
  client.socket.write(method(1, 'BasicPublish', { routingKey: queue }), contentHeader(1, 0));
  t.strictSame((await client.get(queue)).bodyFrames, []);
  await t.resolves(client.call('BasicQos'), 'the next frame is the next reply');
});

t.test("a body is cut to the receiver's frame-max, framing included", async (t) => {
  const { channel, queue, client } = await setUp(t, { tuneOk: { frameMax: SMALLEST_FRAME_MAX } });
  const room = SMALLEST_FRAME_MAX - FRAME_OVERHEAD_BYTES;
  const content = randomBytes(2 * room + 1);
  await publish(channel, ['', queue], content);
  const { bodyFrames } = await client.get(queue);
  t.strictSame(
    bodyFrames.map(({ length }) => length),
    [room, room, 1],
  );
  t.ok(Buffer.concat(bodyFrames).equals(content));
});

t.test('an incoming payload may be as long as frame-max, and body frames may be uneven', async (t) => {
  const { queue, client } = await setUp(t, { tuneOk: { frameMax: SMALLEST_FRAME_MAX } });
  const parts = [1, SMALLEST_FRAME_MAX, 100].map((length) => randomBytes(length));
  const content = Buffer.concat(parts);
  const bodyFrames = parts.map((part) => frame(FrameType.Body, 1, part));
  client.socket.write(
    method(1, 'BasicPublish', { routingKey: queue }),
    contentHeader(1, content.length),
    ...bodyFrames,
  );
  t.ok(Buffer.concat((await client.get(queue)).bodyFrames).equals(content));
});

t.test('a content header must fit one frame', async (t) => {
  const { queue, client } = await setUp(t, { tuneOk: { frameMax: SMALLEST_FRAME_MAX } });
  const long = tableEntry('a', 'S', `00002000${'61'.repeat(0x2000)}`);
  client.socket.write(...publishFrames(1, queue, 'lost', headersProperty(long)));
  t.match(await client.connectionRefusal(), /^501 \S+: FRAME_ERROR - /);
});

t.test('a body may come a byte at a time', async (t) => {
  const { queue, client } = await setUp(t);
  const body = Buffer.from(Array.from({ length: 5000 }, (_, index) => index % 251));
  const [publish] = publishFrames(1, queue, '');
  const parts = [...body].map((byte) => frame(FrameType.Body, 1, Buffer.of(byte)));
  client.socket.write(Buffer.concat([publish, contentHeader(1, body.length), ...parts]));
  t.strictSame(Buffer.concat((await client.get(queue)).bodyFrames), body);
});
