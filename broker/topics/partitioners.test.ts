import fc from 'fast-check';
import kafkajs from 'kafkajs';
import t from 'tap';
import { PARTITIONERS } from './partitioners.ts';

t.test('murmur2 agrees with kafkajs', async (t) => {
  const theirs = kafkajs.Partitioners.DefaultPartitioner();
  const property = fc.property(fc.uint8Array({ maxLength: 40 }), fc.integer({ min: 1, max: 200 }), (bytes, count) => {
    const key = Buffer.from(bytes);
    const partitionMetadata = Array.from({ length: count }, (_, partitionId) => ({ partitionId, leader: 1 }));
    return PARTITIONERS.murmur2(key, count) === theirs({ topic: 'a', partitionMetadata, message: { key } });
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 500 }));
});

t.test('crc32 is the unsigned checksum of zlib, as librdkafka takes it', async (t) => {
  const standardCheckValue = 0xcbf43926;
  for (const count of [1, 7, 10_000]) {
    t.equal(PARTITIONERS.crc32(Buffer.from('123456789'), count), standardCheckValue % count);
  }
});

t.test('both agree with where librdkafka put these keys among 1,009 partitions', async (t) => {
  const keys = ['a', 'ab', 'abc', 'abcd', 'order-12345', 'ключ', '日本語のキー', 'x'.repeat(255)];
  const places = (partitioner) => keys.map((key) => partitioner(Buffer.from(key), 1009));
  t.strictSame(places(PARTITIONERS.crc32), [137, 747, 34, 308, 69, 403, 673, 501], 'its default');
  t.strictSame(places(PARTITIONERS.murmur2), [496, 419, 370, 735, 334, 316, 88, 482], 'murmur2_random');
});
