import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { FrameReader } from './frame-reader.ts';
import { FrameWriter } from './frame-writer.ts';

/** Takes at most `quota` frames at a time, as a connection that pauses does. */
class Collector {
  readonly frames: [number, string][] = [];
  quota = Number.POSITIVE_INFINITY;

  get wantsFrames() {
    return this.quota > 0;
  }

  onFrame(_type: number, channel: number, buffer: Buffer, start: number, end: number) {
    this.quota--;
    this.frames.push([channel, buffer.toString('hex', start, end)]);
  }
}

t.test('frames come out whole however the stream is split and wherever reading pauses', async (t) => {
  const frames = fc.array(fc.tuple(fc.nat(65535), fc.uint8Array({ maxLength: 300, size: 'max' })));
  const steps = fc.array(fc.tuple(fc.oneof(fc.nat(9), fc.nat(700)), fc.nat(2)), { maxLength: 60, size: 'max' });
  const property = fc.property(frames, steps, (sent, splits) => {
    const [writer, reader, sink] = [new FrameWriter(), new FrameReader(), new Collector()];
    for (const [channel, payload] of sent) writer.method(channel, Buffer.from(payload));
    let rest = Buffer.concat(writer.take());
    for (const [bytes, quota] of [...splits, [rest.length, sent.length + 1] as const]) {
      reader.push(rest.subarray(0, bytes));
      rest = rest.subarray(bytes);
      sink.quota = quota;
      reader.read(sink);
    }
    deepStrictEqual(
      sink.frames,
      sent.map(([channel, payload]) => [channel, Buffer.from(payload).toString('hex')]),
    );
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 206, numRuns: 300 }));
});

t.test('an oversized frame is refused on its head alone, at any split', async (t) => {
  const head = Buffer.from('030001ffffffff', 'hex');
  for (let split = 0; split < head.length; split++) {
    const [reader, sink] = [new FrameReader(), new Collector()];
    reader.push(head.subarray(0, split));
    reader.read(sink);
    reader.push(head.subarray(split));
    t.throws(() => reader.read(sink), /frame_too_large,4294967295/);
  }
});
