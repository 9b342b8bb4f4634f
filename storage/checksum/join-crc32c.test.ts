import { crc32c } from '@node-rs/crc32';
import fc from 'fast-check';
import t from 'tap';
import { encodeRecord, RecordKind } from '../ledger/local/record.ts';
import { joinCrc32c } from './join-crc32c.ts';

const bytesOf = (length, pattern) => Buffer.alloc(length, pattern);
const pattern = fc.uint8Array({ minLength: 1 });

t.test('joined checksums are that of the whole', async (t) => {
  const agrees = (first, second) =>
    joinCrc32c(crc32c(first), crc32c(second), second.length) === crc32c(Buffer.concat([first, second]));
  const property = fc.property(fc.nat(100), fc.nat(100_000), pattern, (first, second, fill) =>
    agrees(bytesOf(first, fill), bytesOf(second, fill)),
  );
  t.doesNotThrow(() => fc.assert(property, { seed: 1 }));
  for (const length of [0, 1, 255, 256, 65_536, 2 ** 24 + 257]) t.ok(agrees(bytesOf(9, 'a'), bytesOf(length, 'bc')));
});

t.test("a record is the same whether or not its tail's checksum is known", async (t) => {
  const property = fc.property(fc.nat(3000), fc.nat(10_000), fc.nat(100), pattern, (first, last, lead, fill) => {
    const parts = [bytesOf(first, fill), bytesOf(lead + last, fill)];
    const tail = { bytes: last, checksum: crc32c(parts[1].subarray(lead)) };
    const encoded = (known) => Buffer.concat(encodeRecord(RecordKind.Entry, 7, 8, parts, known).parts);
    return encoded(tail).equals(encoded(undefined));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 1, numRuns: 300 }));
});
