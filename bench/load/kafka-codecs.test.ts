import t from 'tap';
import { validateBatch } from '../../storage/records/batch-validation.ts';
import { readAnyRecords } from '../../storage/records/record-reader.ts';
import { compressedBatches } from './kafka-codecs.ts';
import { BATCH_BYTES } from './kafka-wire.ts';

for (const [codec, documentedRatio] of [
  ['lz4', 3],
  ['zstd', 5],
]) {
  t.test(`${codec} batches are full of distinct JSON events`, async (t) => {
    const source = await compressedBatches(codec, 1024);
    const batch = source.next();
    await validateBatch(batch, {});
    const values = (await readAnyRecords(batch)).map(({ value }) => value);
    t.same(new Set(values.map(({ length }) => length)), new Set([1024]));
    t.equal(new Set(values.map((value) => JSON.parse(value).eventId)).size, source.recordCount);
    t.ok(batch.length > 0.9 * BATCH_BYTES && batch.length <= BATCH_BYTES, `${batch.length} bytes`);
    t.equal(Math.round((1024 * values.length) / batch.length), documentedRatio, `${values.length} records`);
  });
}
