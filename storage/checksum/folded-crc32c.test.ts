import { execFileSync } from 'node:child_process';
import { createCipheriv } from 'node:crypto';
import { crc32c as reference } from '@node-rs/crc32';
import fc from 'fast-check';
import t from 'tap';
import { crc32c } from './crc32c.ts';
import { foldedCrc32c, MIN_FOLDED_BYTES } from './folded-crc32c.ts';

const noise = createCipheriv('aes-128-ctr', Buffer.alloc(16), Buffer.alloc(16)).update(Buffer.alloc(300_000));

t.test('folding leaves the plain checksum only a short remainder', async (t) => {
  let seenBytes = 0;
  const folded = foldedCrc32c((bytes, seed) => {
    seenBytes += bytes.length;
    return reference(bytes, seed);
  });
  t.equal(folded(noise), reference(noise));
  t.ok(seenBytes < noise.length / 10);
});

t.test('it agrees with the addon at every length around each change of method', async (t) => {
  const lengths = [100, MIN_FOLDED_BYTES, 20 * 1024, 40 * 1024].flatMap((edge) =>
    Array.from({ length: 200 }, (_, step) => edge - 100 + step),
  );
  const disagrees = (length) => crc32c(noise.subarray(0, length)) !== reference(noise.subarray(0, length));
  t.same(lengths.filter(disagrees), []);
});

t.test('it agrees for any position, length and seed, whatever came before', async (t) => {
  const agrees = fc.property(fc.nat(1000), fc.nat(200_000), fc.nat(2 ** 32 - 1), (start, length, seed) => {
    const bytes = noise.subarray(start, start + length);
    return crc32c(bytes, seed) === reference(bytes, seed);
  });
  t.doesNotThrow(() => fc.assert(agrees, { seed: 1, numRuns: 1000 }));
});

t.test('it agrees where there is no WebAssembly', async (t) => {
  const program = `
    const { crc32c } = await import(${JSON.stringify(new URL('./crc32c.ts', import.meta.url))});
    delete globalThis.WebAssembly;
    console.log(crc32c(Buffer.alloc(50_000, 'abc')));`;
  const printed = execFileSync(process.execPath, ['--import=tsx', '--input-type=module', '--eval', program]);
  t.equal(Number(printed), reference(Buffer.alloc(50_000, 'abc')));
});
