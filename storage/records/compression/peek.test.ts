import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import t from 'tap';
import { BATCH_HEADER_BYTES, Codec } from '../batch.ts';
import { ENCODINGS, withSection } from '../test-support/batches.ts';
import { decompressRecords } from './decompress.ts';
import { canPeek, peekRecords, preparePeek } from './peek.ts';

const TEXT = Buffer.from('one record, two records, three records, and then no more records at all. '.repeat(3));
const batchOf = (codec, section) => withSection(Buffer.alloc(BATCH_HEADER_BYTES), section, codec);

for (const { name, codec, compress } of ENCODINGS.filter((encoding) => canPeek(encoding.codec))) {
  await preparePeek(codec);

  t.test(`${name}: a peek shows the content`, async (t) => {
    for (const content of [TEXT, randomBytes(1000), Buffer.alloc(65_536, TEXT), Buffer.alloc(200_000, TEXT)]) {
      t.ok(peekRecords(batchOf(codec, compress(content)))?.equals(content), `${content.length} bytes`);
    }
    t.equal(peekRecords(batchOf(codec, compress(Buffer.alloc(3_000_000)))), undefined, 'unless it is large');
  });

  t.test(`${name}: whatever bit is flipped, a peek shows only what a reader would get`, async (t) => {
    const section = compress(TEXT);
    const outcomes = new Set();
    for (let bit = 0; bit < 8 * section.length; bit++) {
      const batch = batchOf(codec, section);
      batch[BATCH_HEADER_BYTES + (bit >> 3)] ^= 1 << (bit & 7);
      const peeked = peekRecords(batch);
      outcomes.add(peeked === undefined);
      if (peeked) assert.deepEqual(Buffer.from(peeked), await decompressRecords(batch));
    }
    t.ok(outcomes.has(true), 'some were refused');
    t.ok(peekRecords(batchOf(codec, section)).equals(TEXT), 'and left nothing behind');
  });
}

t.test('an lz4 match at distance 0 is refused', async (t) => {
  const frame = (distance) => `04224d186040821d0000004861626364${distance}f005${'41'.repeat(20)}00000000`;
  const peek = (distance) => peekRecords(batchOf(Codec.lz4, Buffer.from(frame(distance), 'hex')));
  t.equal(peek('0400').length, 36);
  t.equal(peek('0000'), undefined);
});
