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
