import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { BATCH_HEADER_BYTES } from './batch.ts';
import { buildBatch } from './batch-builder.ts';
import { skimRecords } from './record-skim.ts';
import { checkEachField, checkRecords } from './record-validation.ts';

const field = fc.uint8Array({ maxLength: 3 }).map((array) => Buffer.from(array));
/** Small, so that a changed byte is likely to be a length. */
const smallRecords = fc.array(
  fc.record({
    timestampMs: fc.nat(500_000),
    key: fc.option(field),
    value: fc.option(field),
    headers: fc.array(fc.record({ name: fc.string({ maxLength: 2 }), value: fc.option(field) }), { maxLength: 2 }),
  }),
  { minLength: 1, maxLength: 3 },
);
const sectionOf = (records) => buildBatch(records).subarray(BATCH_HEADER_BYTES);
const record = (timestampMs, valueBytes) => ({ timestampMs, key: null, value: Buffer.alloc(valueBytes), headers: [] });

t.test('whatever one byte is changed to, a skim vouches only for what the full check accepts', async (t) => {
  let vouched = 0;
  const property = fc.property(smallRecords, fc.boolean(), (records, requireKeys) => {
    const section = sectionOf(records);
    const agrees = (bytes) => {
      const skimmed = skimRecords(bytes, 0, records.length, requireKeys);
      if (skimmed === undefined) return;
      vouched++;
      assert.equal(skimmed, checkEachField(bytes, 0, records.length, requireKeys));
    };
    assert.equal(skimRecords(section, 0, records.length, false), checkEachField(section, 0, records.length, false));
    for (const [position, sent] of section.entries()) {
      agrees(section.subarray(0, position));
      for (let byte = 0; byte < 256; byte++) agrees(section.fill(byte, position, position + 1));
      section[position] = sent;
    }
  });
  fc.assert(property, { seed: 1, numRuns: 100 });
  t.ok(vouched > 10_000);
});

t.test('varints of two and three bytes are skimmed', async (t) => {
  const records = Array.from({ length: 9000 }, (_, index) => record(index, index === 5 ? 9000 : index % 100));
  t.equal(skimRecords(sectionOf(records), 0, records.length, false), 8999);
});

t.test('longer varints are left to the full check', async (t) => {
  for (const [last, largestDeltaMs] of [
    [record(2 ** 20, 1), 2 ** 20],
    [record(7, 2 ** 20), 7],
  ]) {
    const section = sectionOf([record(0, 1), last]);
    t.equal(skimRecords(section, 0, 2, false), undefined);
    t.equal(checkRecords(section, 0, 2, false), largestDeltaMs);
  }
});
