const rotate = (value: number, bits: number): number => (value << bits) | (value >>> (32 - bits));
const scramble = (word: number): number => Math.imul(rotate(Math.imul(word, 0xcc9e2d51), 15), 0x1b873593);

/** MurmurHash3 in 32 bits with seed 0 and the sign bit cleared, as Pulsar hashes keys. */
export function murmur3(bytes: Buffer): number {
  const tailStart = bytes.length & ~3;
  let hash = 0;
  for (let index = 0; index < tailStart; index += 4) {
    hash = (Math.imul(rotate(hash ^ scramble(bytes.readInt32LE(index)), 13), 5) + 0xe6546b64) | 0;
  }
  if (tailStart < bytes.length) hash ^= scramble(bytes.readUIntLE(tailStart, bytes.length - tailStart));
  hash ^= bytes.length;
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  hash = Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35);
  return (hash ^ (hash >>> 16)) & 0x7fffffff;
}
