import fc from 'fast-check';
import t from 'tap';
import { ProtocolError } from '../wire/protocol-error.ts';
import { FrameReceiver } from './frame-receiver.ts';

const MAX_BYTES = 3 * 1024 * 1024;

function framed(body, size = body.length) {
  const prefix = Buffer.alloc(4);
  prefix.writeInt32BE(size);
  return Buffer.concat([prefix, body]);
}

t.test('frames come out whole and in order, however the stream is cut and whenever they are taken', async (t) => {
  const size = fc.oneof(
    { weight: 30, arbitrary: fc.integer({ min: 1, max: 20 }) },
    { weight: 1, arbitrary: fc.integer({ min: 1, max: 60_000 }) },
  );
  const step = fc.record({ bytes: fc.oneof(size, fc.constant(5000)), takes: fc.nat(3) });
  const holds = fc.property(
    fc.array(size, { maxLength: 300, size: 'max' }),
    fc.array(step, { minLength: 1 }),
    (sizes, steps) => {
      const bodies = sizes.map((bytes, index) => Buffer.alloc(bytes, `${index},`));
      const stream = Buffer.concat(bodies.map((body) => framed(body)));
      const receiver = new FrameReceiver(MAX_BYTES);
      const frames = [];
      for (let position = 0, index = 0; position < stream.length; index++) {
        const { bytes, takes } = steps[index % steps.length];
        const chunk = Buffer.from(stream.subarray(position, position + bytes));
        receiver.push(chunk);
        chunk.fill(0xff);
        position += bytes;
        for (let taken = 0; taken < takes; taken++) frames.push(receiver.next());
      }
      while (receiver.bufferedBytes > 0) frames.push(receiver.next() ?? t.bailout('bytes are stuck'));
      const received = frames.filter(Boolean);
      return received.length === bodies.length && received.every(({ bytes }, index) => bytes.equals(bodies[index]));
    },
  );
  t.doesNotThrow(() => fc.assert(holds, { seed: 1, numRuns: 60 }));
});

t.test('a bad size is refused after the frames before it', async (t) => {
  for (const size of [0, -1, MAX_BYTES + 1]) {
    const receiver = new FrameReceiver(MAX_BYTES);
    receiver.push(Buffer.concat([framed(Buffer.from('good')), framed(Buffer.from('bad'), size)]));
    t.equal(receiver.next().bytes.toString(), 'good');
    t.throws(() => receiver.next(), ProtocolError);
  }
});

t.test('an announced size claims no memory until bytes follow', async (t) => {
  const before = process.memoryUsage().arrayBuffers;
  const receivers = Array.from({ length: 100 }, () => new FrameReceiver(MAX_BYTES));
  for (const receiver of receivers) receiver.push(framed(Buffer.alloc(100), MAX_BYTES));
  t.ok(process.memoryUsage().arrayBuffers - before < MAX_BYTES);
  t.equal(receivers[0].bufferedBytes, 104);
});
