import { crc32 } from '../../storage/checksum/crc32c.ts';

/** The partition for a key. What to do with a record that has no key is the caller's choice. */
export type Partitioner = (key: Buffer, partitionCount: number) => number;

/** The seed is Kafka's, and the multiplier is MurmurHash2's own. */
const MURMUR_SEED = 0x9747b28c;
const MURMUR_MULTIPLIER = 0x5bd1e995;

const scramble = (value: number): number => Math.imul(value, MURMUR_MULTIPLIER);

function murmur2(key: Buffer): number {
  const tailBytes = key.length % 4;
  const tailStart = key.length - tailBytes;
  let hash = MURMUR_SEED ^ key.length;
  for (let position = 0; position < tailStart; position += 4) {
    const word = scramble(key.readInt32LE(position));
    hash = scramble(hash) ^ scramble(word ^ (word >>> 24));
  }
  if (tailBytes > 0) hash = scramble(hash ^ key.readUIntLE(tailStart, tailBytes));
  hash = scramble(hash ^ (hash >>> 13));
  return hash ^ (hash >>> 15);
}

/** Each sends a key where these clients do by default, so that its records stay in order whoever writes them. */
export const PARTITIONERS = {
  /** Java and kafkajs. */
  murmur2: (key, partitionCount): number => (murmur2(key) & 0x7fffffff) % partitionCount,
  /** librdkafka, and the clients built on it. */
  crc32: (key, partitionCount): number => crc32(key) % partitionCount,
} as const satisfies Record<string, Partitioner>;
