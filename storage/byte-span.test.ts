import { deepStrictEqual, strictEqual } from 'node:assert';
import { randomBytes } from 'node:crypto';
import t from 'tap';
import { ByteArea, ByteSpan } from './byte-span.ts';

t.test('a span of any length is copied exactly, and nothing around it is touched', async (t) => {
  const source = new ByteArea(randomBytes(400).subarray(5));
  t.doesNotThrow(() => {
    for (let length = 0; length <= 300; length++) {
      const span = new ByteSpan(source, 3, 3 + length);
      const target = new ByteArea(Buffer.alloc(length + 11, 0xaa).subarray(2));
      strictEqual(span.copyTo(target, 1), 1 + length);
      deepStrictEqual(target.bytes, Buffer.concat([Buffer.of(0xaa), span.view(), Buffer.alloc(8, 0xaa)]));
    }
  });
});

t.test('a difference in any one byte is noticed, and none outside the range', async (t) => {
  const own = new ByteArea(randomBytes(13));
  const verdicts = [...own.bytes].map((byte, index) => {
    const other = Buffer.concat([Buffer.of(0), own.bytes]);
    other[1 + index] = byte ^ 1;
    return own.matches(new ByteArea(other), 2, 1, 12);
  });
  t.same(verdicts, [true, ...Array(11).fill(false), true]);
});
