import { crc32, crc32c } from '@node-rs/crc32';
import fc from 'fast-check';
import t from 'tap';
import { CASTAGNOLI, portableCrc, ZLIB } from './portable-crc.ts';

t.test('the portable checksums agree with the addon, from any seed', async (t) => {
  const [castagnoli, zlib] = [portableCrc(CASTAGNOLI), portableCrc(ZLIB)];
  t.equal(castagnoli(Buffer.from('123456789')), 0xe3069283);
  const agrees = fc.property(fc.uint8Array({ maxLength: 300 }), fc.nat(2 ** 32 - 1), (array, seed) => {
    const bytes = Buffer.from(array);
    return castagnoli(bytes, seed) === crc32c(bytes, seed) && zlib(bytes) === crc32(bytes);
  });
  fc.assert(agrees, { seed: 1 });
});
