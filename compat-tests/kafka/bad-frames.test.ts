import t from 'tap';
import { int32 } from '../support/raw-socket.ts';
import { Code } from './test-support/error-codes.ts';
import { useKafka } from './test-support/fixture.ts';
import { encodeRequest, produceFields, values } from './test-support/wire.ts';

const kafka = await useKafka(t);

const framed = (hex: string) => {
  const payload = Buffer.from(hex.replaceAll(' ', ''), 'hex');
  return Buffer.concat([int32(payload.length), payload]);
};

/** A request starts with its key, version, correlation id and client id, which is null (ffff) in most of these. */
const BAD_FRAMES = {
  'a size of 2 GiB, with nothing after it': int32(2 ** 31 - 1),
  'a size one above the limit of 100 MiB': int32(100 * 1024 * 1024 + 1),
  'a negative size': int32(-1),
  'an empty frame': framed(''),
  'an HTTP request': Buffer.from('GET / HTTP/1.1\r\n\r\n'),
  'half a header': framed('0003 0001 00'),
  'a client id longer than its frame': framed('0003 0001 00000001 7fff 61'),
  'an unknown key': framed('7000 0000 00000001 ffff'),
  'an unknown version': framed('0003 0063 00000001 ffff 00 00 00 00'),
  'a missing body': framed('0003 0001 00000001 ffff'),
  'an array that claims two billion items': framed('0003 0001 00000001 ffff 7fffffff'),
  'a string longer than its frame': framed('0003 0001 00000001 ffff 00000001 0100 61'),
  'a null where a string is required': framed('0003 0001 00000001 ffff 00000001 ffff'),
  'a varint that never ends': framed('0003 0009 00000001 ffff 00 ffffffffffffffffffff'),
  'a tagged field longer than its frame': framed('0003 0009 00000001 ffff 01 00 ffffff7f'),
};

t.test('a bad frame ends its own connection, unanswered, and no other', async (t) => {
  const [topic, bystander] = [await kafka.topic(t), await kafka.wire(t)];
  for (const [fault, bytes] of Object.entries(BAD_FRAMES)) {
    const { socket } = await kafka.wire(t);
    socket.write(bytes);
    await t.resolveMatch(
      socket.closed().then((unread) => ({ unreadBytes: unread.length })),
      { unreadBytes: 0 },
      fault,
    );
    await bystander.produce(topic, [fault]);
  }
  t.strictSame(values(await bystander.fetch(topic)), Object.keys(BAD_FRAMES));
});

t.test('a request cut off by a disconnect stores nothing, and what came before it is kept', async (t) => {
  const [topic, wire, bystander] = [await kafka.topic(t), await kafka.wire(t), await kafka.wire(t)];
  await wire.produce(topic, ['whole']);
  wire.socket.write((await encodeRequest('produce', produceFields(topic, ['cut off']))).subarray(0, -1));
  wire.socket.end();
  t.equal((await wire.socket.closed()).length, 0);
  await bystander.produce(topic, ['later']);
  t.strictSame(values(await bystander.fetch(topic)), ['whole', 'later']);
});

t.test('a client that stalls inside a frame holds up nobody', async (t) => {
  const topic = await kafka.topic(t);
  const [stalled, bystander] = [await kafka.leaderWire(t, topic), await kafka.wire(t)];
  const request = await encodeRequest('produce', produceFields(topic, ['slow']));
  stalled.socket.write(request.subarray(0, 30));
  t.equal((await bystander.produce(topic, ['quick'])).errorCode, Code.None);
  await stalled.socket.trickle(request.subarray(30));
  await stalled.readReply('produce');
  t.strictSame(values(await bystander.fetch(topic)), ['quick', 'slow']);
});

t.test('a request sent a byte at a time is understood', async (t) => {
  const wire = await kafka.wire(t);
  await wire.socket.trickle(await encodeRequest('apiVersions', {}));
  t.equal((await wire.readReply('apiVersions')).errorCode, Code.None);
});
