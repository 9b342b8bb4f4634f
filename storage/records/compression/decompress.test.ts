import { randomBytes } from 'node:crypto';
import { createRequire } from 'node:module';
import { inflateSync } from 'node:zlib';
import t from 'tap';
import { BATCH_HEADER_BYTES, Codec } from '../batch.ts';
import { ENCODINGS, withSection, xerial } from '../test-support/batches.ts';
import { compressRecords } from './compress.ts';
import { decompressRecords, MAX_RUNNING_DECOMPRESSIONS } from './decompress.ts';

const zstd = createRequire(import.meta.url)('@foxglove/wasm-zstd');
const CONTENT = Buffer.from('0123456789abcdef'.repeat(12_500));
/** `lz4 -B4 -BD -BX --content-size` of CONTENT, deflated to keep it short: four linked blocks with checksums. */
const LINKED_LZ4 = inflateSync(
  Buffer.from(
    'eNpjUfKViHFw4GVmAIE70owMDP8ZDQyNjE1MzcwtLBOTklNS0wQY/o9wcCMAHBDB9+LmjAbRaBBRHkQaDEQEkSpEPU+BTAgod7bviz8LAKrGOFM=',
    'base64',
  ),
);
/** The same without `-BD`, so with independent blocks. */
const CHECKED_LZ4 = inflateSync(
  Buffer.from(
    'eNpjUfKVqHFw4GVmAIEd0owMDP8ZDQyNjE1MzcwtLBOTklNS0wQY/o9wcCMAHBDB9+LmjAbRaBBRHkQaDEQEkSpEPU+BTAgod7bviz8LAJ1+OE8=',
    'base64',
  ),
);
/** `zstd` of CONTENT from a pipe, so with no declared size, as Java sends it. */
const STREAMED_ZSTD = Buffer.from('KLUv/QRYxAAAgDAxMjM0NTY3ODlhYmNkZWYBANr/J59LTQAACDABADwNORACDPROFQ==', 'base64');

const batchOf = (codec, section) => withSection(Buffer.alloc(BATCH_HEADER_BYTES), section, codec);
const decompress = (codec, section, maxBytes) => decompressRecords(batchOf(codec, section), maxBytes);

async function checkBounds(t, codec, section, content) {
  t.ok(content.equals(await decompress(codec, section)), 'read back');
  t.ok(content.equals(await decompress(codec, section, content.length)), 'fits a limit of its own size');
  await t.rejects(decompress(codec, section, content.length - 1), { reason: 'too-large' });
  await t.rejects(decompress(codec, section.subarray(0, -1)), { reason: 'corrupt' });
}

for (const { name, codec, compress } of ENCODINGS) {
  t.test(name, async (t) => {
    for (const content of [Buffer.from('small'), CONTENT, randomBytes(300_000), Buffer.alloc(5_000_000)]) {
      await checkBounds(t, codec, compress(content), content);
    }
    await t.rejects(decompress(codec, Buffer.alloc(0)), { reason: 'corrupt' });
    await t.rejects(decompress(codec, Buffer.from('this was never compressed')), { reason: 'corrupt' });
  });
}

t.test('lz4 with linked blocks is refused, as Kafka refuses it', async (t) => {
  await t.rejects(decompress(Codec.lz4, LINKED_LZ4), { reason: 'corrupt', message: /linked blocks/ });
});

t.test('lz4 with several blocks, checksums and a content size', async (t) => {
  await checkBounds(t, Codec.lz4, CHECKED_LZ4, CONTENT);
  for (const checksumAt of [14, CHECKED_LZ4.length - 9, CHECKED_LZ4.length - 1]) {
    const damaged = Buffer.from(CHECKED_LZ4);
    damaged[checksumAt] ^= 1;
    await t.rejects(decompress(Codec.lz4, damaged), { reason: 'corrupt' }, `the checksum at ${checksumAt} counts`);
  }
});

t.test('zstd with no declared size, alone and repeated around a skippable frame', async (t) => {
  await checkBounds(t, Codec.zstd, STREAMED_ZSTD, CONTENT);
  const frames = Buffer.concat([STREAMED_ZSTD, Buffer.from('512a4d1801000000ff', 'hex'), STREAMED_ZSTD]);
  await checkBounds(t, Codec.zstd, frames, Buffer.concat([CONTENT, CONTENT]));
  await t.rejects(decompress(Codec.zstd, Buffer.from(STREAMED_ZSTD).fill(0xf8, 5, 6)), { message: /window/ });
});

t.test('snappy streams in a row', (t) =>
  checkBounds(t, Codec.snappy, Buffer.concat([xerial(CONTENT), xerial(CONTENT)]), Buffer.concat([CONTENT, CONTENT])),
);

t.test('a snappy block that lies about its size', async (t) => {
  for (const hex of ['ffffffff0f0061', '01046161', '030061']) {
    await t.rejects(decompress(Codec.snappy, Buffer.from(hex, 'hex')), { reason: 'corrupt' }, hex);
  }
});

t.test('only a few run at once, and failures free their places', async (t) => {
  const gzip = ENCODINGS[0].compress;
  const finished = [];
  const slow = batchOf(Codec.gzip, gzip(randomBytes(500_000)));
  const running = Array.from({ length: MAX_RUNNING_DECOMPRESSIONS }, () => slow);
  const batches = [...running, ...Array(5).fill(batchOf(Codec.gzip, Buffer.from('bad')))];
  await Promise.allSettled(batches.map((batch) => decompressRecords(batch).finally(() => finished.push(batch))));
  t.ok(finished[0] === slow, 'those that fail at once had to wait for a place');
  t.equal((await decompressRecords(slow)).length, 500_000);
});

t.test('a large zstd batch is decompressed off the main thread', async (t) => {
  const { codec, compress } = ENCODINGS.at(-1);
  const content = Buffer.alloc(20_000_000, 'large');
  const section = compress(content);
  const inline = t.capture(zstd, 'decompress', zstd.decompress);
  t.ok(content.equals(await decompress(codec, section)));
  const streamed = Buffer.concat(Array(100).fill(STREAMED_ZSTD));
  await checkBounds(t, codec, streamed, Buffer.concat(Array(100).fill(CONTENT)));
  await t.rejects(decompress(codec, streamed.fill(0, streamed.length - 4)), { reason: 'corrupt' });
  t.equal(inline.calls.length, 0);
});

t.test('a large zstd batch is compressed off the main thread', async (t) => {
  const { codec } = ENCODINGS.at(-1);
  const content = Buffer.alloc(3_000_000, 'large');
  const inline = t.capture(zstd, 'compress', zstd.compress);
  t.ok(content.equals(await decompress(codec, await compressRecords(content, codec))));
  t.equal(inline.calls.length, 0);
});
