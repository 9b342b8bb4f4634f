import t from 'tap';
import { createRouter } from './routing.ts';

const PARTITION_COUNTS = [3, 16, 9973];

/** What the router of org.apache.pulsar:pulsar-client 4.2.4 chose, with JavaStringHash and with Murmur3_32Hash. */
const JAVA_CHOICES = [
  ['', [0, 0, 0], [0, 0, 0]],
  ['a', [1, 1, 97], [2, 2, 6737]],
  ['ab', [0, 1, 3105], [0, 15, 7730]],
  ['abc', [0, 2, 6597], [0, 10, 5131]],
  ['abcd', [1, 2, 5147], [0, 10, 7295]],
  ['order-12345', [1, 4, 9208], [2, 6, 7382]],
  // Its Java hash is the lowest 32-bit integer.
  ['polygenelubricants', [0, 0, 0], [0, 0, 4766]],
  ['café', [0, 1, 4156], [0, 8, 8747]],
  ['日本語', [2, 7, 2116], [1, 7, 3979]],
  ['😀 smile', [2, 11, 3209], [0, 11, 7085]],
  ['the quick brown fox jumps over the lazy dog', [1, 3, 15], [1, 15, 9042]],
  [Buffer.of(0, 255, 128, 7), [1, 10, 3767], [2, 13, 9881]],
] as const;

t.test("keys go where Pulsar's Java client sends them", async (t) => {
  for (const [key, javaString, murmur3] of JAVA_CHOICES) {
    const choices = (route) => PARTITION_COUNTS.map((count) => route(key, count));
    t.strictSame(choices(createRouter()), javaString);
    t.strictSame(choices(createRouter('singlePartition', 'murmur3')), murmur3);
  }
});

t.test('a router of your own must choose a partition that exists', async (t) => {
  const route = createRouter((key) => Number(key));
  t.equal(route('2', 3), 2);
  t.throws(() => route('3', 3), { code: 'InvalidArgument' });
});
