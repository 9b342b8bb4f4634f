import t from 'tap';
import { int32 } from '../support/raw-socket.ts';
import { useAmqp } from './test-support/fixture.ts';
import { drain, fill, take, untilReady } from './test-support/messages.ts';
import { contentHeader, FrameType, frame, method, publishFrames } from './test-support/raw-client.ts';

const { Method, Body, Heartbeat } = FrameType;
const FRAME_ERROR = /^501 \S+: FRAME_ERROR - /;
const UNEXPECTED_FRAME = /^505 \S+: UNEXPECTED_FRAME - /;
const amqp = await useAmqp(t);

// RabbitMQ waits three seconds before it drops a client that has not logged in, so these tests overlap.
t.jobs = 4;

const hex = (text: string) => Buffer.from(text.replaceAll(' ', ''), 'hex');
const frameHeaderClaiming = (channel: number, size: number) =>
  Buffer.concat([Buffer.of(Method, 0, channel), int32(size)]);

/** Each is given the frames of a good publish of four bytes. */
const FAULTS: [string, (good: [Buffer, Buffer, Buffer]) => Buffer[], RegExp][] = [
  ['a size of 2 GiB, with nothing after it', () => [frameHeaderClaiming(1, 2 ** 31 - 1)], FRAME_ERROR],
  ['a size of 4 GiB, with nothing after it', () => [frameHeaderClaiming(1, -1)], FRAME_ERROR],
  [
    'a body frame above frame-max',
    ([publish]) => [publish, contentHeader(1, 131073), frame(Body, 1, Buffer.alloc(131073))],
    FRAME_ERROR,
  ],
  ['a bad end byte', ([publish, header]) => [publish, header, frame(Body, 1, Buffer.from('lost'), 0)], FRAME_ERROR],
  ['an unknown frame type', () => [frame(7, 1, Buffer.alloc(0))], FRAME_ERROR],
  ['a method frame too short for its ids', () => [frame(Method, 1, hex('003c'))], FRAME_ERROR],
  ['a method without its arguments', () => [frame(Method, 1, hex('003c 0028'))], FRAME_ERROR],
  ['a string longer than its frame', () => [frame(Method, 1, hex('003c 0028 0000 ff 61'))], FRAME_ERROR],
  ['a table longer than its frame', () => [frame(Method, 1, hex('0032 000a 0000 00 00 7fffffff'))], FRAME_ERROR],
  ['a heartbeat on a channel', () => [frame(Heartbeat, 1, Buffer.alloc(0))], UNEXPECTED_FRAME],
  ['a header with no publish', ([, header]) => [header], UNEXPECTED_FRAME],
  ['a body with no publish', ([, , body]) => [body], UNEXPECTED_FRAME],
  ['a body before the header', ([publish, , body]) => [publish, body], UNEXPECTED_FRAME],
  ['two headers', ([publish, header]) => [publish, header, header], UNEXPECTED_FRAME],
  ['a method in place of the header', ([publish]) => [publish, method(1, 'BasicQos')], UNEXPECTED_FRAME],
  ['a method in place of the body', ([publish, header]) => [publish, header, method(1, 'BasicQos')], UNEXPECTED_FRAME],
];

t.test('a bad frame before the login ends the connection', async (t) => {
  const attempts = [frameHeaderClaiming(0, 2 ** 31 - 1), frame(Method, 0, hex('000a 000b ffffffff'))].map(
    async (bytes) => {
      const client = await amqp.rawSocket(t);
      await client.start();
      client.socket.write(bytes);
      await t.resolves(client.socket.closed());
    },
  );
  await Promise.all(attempts);
});

t.test('a bad frame ends its own connection and no other, and stores nothing', async (t) => {
  const bystander = await amqp.channel(t);
  const queue = await amqp.queue(t, bystander);
  for (const [fault, frames, expected] of FAULTS) {
    const client = await amqp.raw(t);
    client.socket.write(...frames(publishFrames(1, queue, 'lost')));
    t.match(await client.connectionRefusal().catch(String), expected, fault);
    await fill(bystander, queue, [fault]);
  }
  t.strictSame(
    await drain(bystander, queue),
    FAULTS.map(([fault]) => fault),
  );
});

t.test('the socket is closed after the closing handshake', async (t) => {
  const client = await amqp.raw(t);
  client.socket.write(contentHeader(1, 0));
  await client.connectionRefusal();
  t.equal((await client.socket.closed()).length, 0);
});

t.test('what a connection held goes back to the queue when a bad frame ends it', async (t) => {
  const [bystander, client] = [await amqp.channel(t), await amqp.raw(t)];
  const queue = await amqp.queue(t, bystander);
  await fill(bystander, queue, ['held']);
  await client.call('BasicGet', { queue });
  client.socket.write(frame(Heartbeat, 0, Buffer.alloc(0), 0));
  await untilReady(bystander, queue, 1);
  t.equal((await take(bystander, queue)).fields.redelivered, true);
});

t.test('a publish cut off by a disconnect stores nothing, and what came before it is kept', async (t) => {
  const [bystander, client] = [await amqp.channel(t), await amqp.raw(t)];
  const queue = await amqp.queue(t, bystander);
  await client.call('ConfirmSelect');
  client.socket.write(...publishFrames(1, queue, 'whole'));
  await client.expect('BasicAck');
  client.socket.write(Buffer.concat(publishFrames(1, queue, 'cut off')).subarray(0, -1));
  client.socket.end();
  await client.socket.closed();
  await fill(bystander, queue, ['later']);
  t.strictSame(await drain(bystander, queue), ['whole', 'later']);
});

t.test('a client that stalls inside a frame holds up nobody', async (t) => {
  const [bystander, client] = [await amqp.channel(t), await amqp.raw(t)];
  const queue = await amqp.queue(t, bystander);
  const bytes = Buffer.concat(publishFrames(1, queue, 'slow'));
  client.socket.write(bytes.subarray(0, 20));
  await fill(bystander, queue, ['quick']);
  await client.socket.trickle(bytes.subarray(20));
  await untilReady(bystander, queue, 2);
  t.strictSame(await drain(bystander, queue), ['quick', 'slow']);
});
