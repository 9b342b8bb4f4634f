import fc from 'fast-check';
import t from 'tap';
import { FrameSplitter } from './frame-splitter.ts';

class ProtocolError extends Error {
  override name = 'ProtocolError';
}

function prefix(size) {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(size);
  return bytes;
}

t.test('frames come out whole however the stream is cut and whenever they are asked for', async (t) => {
  const sizes = fc.array(fc.integer({ min: 1, max: 3000 }), { minLength: 1 });
  const cuts = fc.array(fc.oneof(fc.integer({ min: 1, max: 3 }), fc.integer({ min: 1, max: 5000 })), {
    minLength: 1,
    maxLength: 3,
  });
  const property = fc.property(sizes, cuts, fc.constantFrom(1, 7, 400), (sizes, cuts, chunksPerAsk) => {
    const frames = sizes.map((size, seed) =>
      Buffer.from(Array.from({ length: size }, (_, index) => (index + seed) % 251)),
    );
    const stream = Buffer.concat(frames.flatMap((frame) => [prefix(frame.length), frame]));
    const splitter = new FrameSplitter(3000, ProtocolError);
    const received = [];
    for (let position = 0, count = 1; position < stream.length; count++) {
      const chunk = stream.subarray(position, position + cuts[count % cuts.length]);
      splitter.push(chunk);
      position += chunk.length;
      if (count % chunksPerAsk !== 0 && position < stream.length) continue;
      for (let frame = splitter.next(); frame; frame = splitter.next()) received.push(frame);
    }
    return (
      !splitter.hasLeftovers &&
      received.length === frames.length &&
      frames.every((frame, i) => frame.equals(received[i]))
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 11, numRuns: 150 }));
});

t.test('a claimed size is not allocated', async (t) => {
  const splitter = new FrameSplitter(2 ** 30, ProtocolError);
  const before = process.memoryUsage().arrayBuffers;
  splitter.push(Buffer.concat([prefix(2 ** 30), Buffer.alloc(10)]));
  t.equal(splitter.next(), undefined);
  t.ok(process.memoryUsage().arrayBuffers - before < 2 ** 20);
});

t.test('a size out of bounds is refused from its prefix alone', async (t) => {
  for (const size of [101, 0, -1]) {
    const splitter = new FrameSplitter(100, ProtocolError);
    splitter.push(prefix(size));
    t.throws(() => splitter.next(), ProtocolError);
  }
});
