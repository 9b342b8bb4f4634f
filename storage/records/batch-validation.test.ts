import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { BatchAttribute, BatchField, Codec, maxTimestampOf, recordCountOf, writeInt64 } from './batch.ts';
import { buildBatch } from './batch-builder.ts';
import { writeChecksum } from './batch-checksum.ts';
import { validateBatch } from './batch-validation.ts';
import { MAX_HEADERS_PER_RECORD } from './record.ts';
import { readAnyRecords } from './record-reader.ts';
import { anyRecords, compressed, ENCODINGS, plainRecord, verdictOn, withSection } from './test-support/batches.ts';

const PLAIN = { name: 'plain', codec: Codec.none, compress: (input) => input };
const FIELD_BYTES = { baseOffset: 8, maxTimestamp: 8, producerId: 8, attributes: 2, producerEpoch: 2, magic: 1 };

const batchAt = (...times) =>
  buildBatch(times.map((timestampMs) => ({ timestampMs, key: null, value: Buffer.from('value'), headers: [] })));

function edited(fields, batch = batchAt(20, 30, 10)) {
  for (const [name, value] of Object.entries(fields)) {
    if (FIELD_BYTES[name] === 8) writeInt64(batch, value, BatchField[name]);
    else batch.writeIntBE(value, BatchField[name], FIELD_BYTES[name] ?? 4);
  }
  writeChecksum(batch);
  return batch;
}

t.test('headers', async (t) => {
  const producer = { producerId: 7, producerEpoch: 0, baseSequence: 0 };
  for (const [batch, verdict] of [
    [edited({ producerEpoch: 0, baseSequence: 0 }), /^accepted/],
    [edited({ ...producer, attributes: BatchAttribute.transactional }), /^accepted/],
    [Buffer.alloc(0), /^corrupt: 0 bytes/],
    [batchAt(1).subarray(0, 60), /^corrupt: 60 bytes/],
    [batchAt(1).subarray(0, -1), /^corrupt: .* claims/],
    [edited({ length: -1 }), /^corrupt: .* claims/],
    [batchAt(1).fill(1, 68, 69), /^corrupt: .* checksum/],
    [Buffer.concat([batchAt(1), batchAt(1)]), /^invalid: .* exactly one batch/],
    [edited({ magic: 1 }).subarray(0, 34), /^unsupported-magic/],
    [edited({ attributes: 5 }), /^unsupported-codec/],
    [edited({ attributes: BatchAttribute.control }), /^invalid: .* control/],
    [edited({ attributes: BatchAttribute.logAppendTime }), /^accepted/],
    [edited({ attributes: BatchAttribute.transactional }), /^invalid: .* needs a producer id/],
    [edited({ baseOffset: 1 }), /^invalid: .* base offset/],
    [edited({ recordCount: 0, lastOffsetDelta: -1 }), /^invalid: .* at least one/],
    [edited({ lastOffsetDelta: 3 }), /^invalid: .* spans 4/],
    [edited({ recordCount: 1_000_000, lastOffsetDelta: 999_999 }), /^invalid: .* has 3/],
    [edited({ recordCount: 1_000_001, lastOffsetDelta: 1_000_000 }), /^too-large: .* records/],
    [edited({ recordCount: 2, lastOffsetDelta: 1 }), /^invalid: .* more than the 2/],
    [edited({ ...producer, producerId: -2 }), /^invalid: .* out of range/],
    [edited({ ...producer, producerId: 2 ** 53 }), /^invalid: .* out of range/],
    [edited({ ...producer, producerEpoch: -1 }), /^invalid: .* epoch/],
    [edited({ ...producer, baseSequence: -1 }), /^invalid: .* sequence/],
  ]) {
    t.match(await verdictOn(batch), verdict, `${verdict}`);
  }
});

t.test('records', async (t) => {
  // Length, attributes, timestamp delta, offset delta, key, value, header count, headers.
  for (const [hex, verdict] of [
    ['0c 00 00 00 01 01 00', /^accepted/],
    ['0e 00 00 8000 01 01 00', /^accepted/],
    ['0e 00 00 00 01 01 00', /^invalid: a record claims 7/],
    ['01 00 00 00 01 01 00', /^invalid: a record claims -1/],
    ['0a 00 00 00 01 01 00', /^invalid: .* middle of a field/],
    ['0e 00 00 00 01 01 00 00', /^invalid: .* longer than its fields/],
    ['0c 00 00 02 01 01 00', /^invalid: .* offset delta 1/],
    ['0c 00 00 00 03 01 00', /^invalid: a field claims -2/],
    ['0c 00 00 00 01 04 00', /^invalid: a field claims 2/],
    ['0c 00 00 00 01 01 01', /^invalid: .* -1 headers/],
    ['12 00 00 00 01 01 82a4e803', /^too-large: .* headers/],
    ['10 00 00 00 01 01 02 01 01', /^invalid: .* no name/],
    ['14 00 00 8080808010 01 01 00', /^invalid: .* 32 bits/],
    ['20 00 8080808080808080808000 00 01 01 00', /^invalid: .* 64 bits/],
  ]) {
    t.match(await verdictOn(withSection(batchAt(1), Buffer.from(hex.replaceAll(' ', ''), 'hex'))), verdict, hex);
  }
});

t.test('a record may have as many headers as the limit, and no more', async (t) => {
  const withHeaders = (count) =>
    buildBatch([{ timestampMs: 1, key: null, value: null, headers: Array(count).fill({ name: '', value: null }) }]);
  t.equal(await verdictOn(withHeaders(MAX_HEADERS_PER_RECORD)), 'accepted');
  t.match(await verdictOn(withHeaders(MAX_HEADERS_PER_RECORD + 1)), /^too-large: .* headers on one record/);
});

for (const encoding of [PLAIN, ...ENCODINGS]) {
  t.test(`${encoding.name}: rules`, async (t) => {
    const sent = () => compressed(batchAt(20, 30, 10), encoding);
    const batch = sent();
    const result = validateBatch(batch, { maxTimestampMs: 30 });
    t.equal(result instanceof Promise, encoding !== PLAIN, 'only compression needs a promise');
    await result;
    t.strictSame(batch, sent(), 'stored as sent');

    const wrong = edited({ maxTimestamp: -1 }, sent());
    t.match(await verdictOn(wrong, { maxTimestampMs: 29 }), /^timestamp/);
    await validateBatch(wrong, {});
    t.strictSame(wrong, sent(), 'a wrong largest timestamp is corrected');
    t.match(await verdictOn(sent(), { requireKeys: true }), /^invalid: record 0 has no key/);

    await validateBatch(batch, { logAppendTimeMs: 5, maxTimestampMs: 6 });
    t.equal(maxTimestampOf(batch), 5);
    t.strictSame(
      (await readAnyRecords(batch)).map(({ timestampMs }) => timestampMs),
      [5, 5, 5],
    );
    t.strictSame(batch, edited({}, Buffer.from(batch)), 'with a new checksum');
  });

  t.test(`${encoding.name}: a mutated batch is refused with a reason, or can be read in full`, async (t) => {
    const edits = fc.array(fc.tuple(fc.oneof(fc.nat(90), fc.nat()), fc.nat(255)), { minLength: 1, maxLength: 3 });
    const verdicts = new Set();
    const property = fc.asyncProperty(
      anyRecords,
      edits,
      fc.option(fc.nat(30), { freq: 2 }),
      async (records, changes, cut) => {
        const whole = compressed(buildBatch(records), encoding);
        const batch = withSection(whole, whole.subarray(61, whole.length - (cut ?? 0)), encoding.codec);
        for (const [position, byte] of changes) batch[position % batch.length] = byte;
        writeChecksum(batch);
        const verdict = await verdictOn(batch, { maxDecompressedBytes: 1 << 20 });
        verdicts.add(verdict === 'accepted');
        if (verdict !== 'accepted') return;
        assert.equal((await readAnyRecords(batch)).map(plainRecord).length, recordCountOf(batch));
      },
    );
    await t.resolves(fc.assert(property, { seed: 2, numRuns: 300 }));
    t.equal(verdicts.size, 2, 'both outcomes occurred');
  });
}
