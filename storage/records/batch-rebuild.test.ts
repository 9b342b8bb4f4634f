import { randomBytes } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import fc from 'fast-check';
import t from 'tap';
import { BatchField, Codec, codecOf, maxTimestampOf, stampBatch, writeInt64 } from './batch.ts';
import { buildBatch } from './batch-builder.ts';
import { checksumOf, writeChecksum } from './batch-checksum.ts';
import { filterBatch, recompress } from './batch-rebuild.ts';
import { validateBatch } from './batch-validation.ts';
import { deleteHorizonOf, withDeleteHorizon } from './delete-horizon.ts';
import { buildMarker, isAbortMarker } from './marker.ts';
import { readAnyRecords, readRecords } from './record-reader.ts';
import { parseBatchHeader } from './test-support/batch-header.ts';
import { anyRecords, plainRecord, verdictOn } from './test-support/batches.ts';

const recordsOf = async (batch) =>
  (await readAnyRecords(batch)).map((record) => ({ offset: record.offset, ...plainRecord(record) }));
const record = (value, timestampMs = 1) => ({ timestampMs, key: null, value, headers: [] });

t.test('a batch of any size goes into every codec and comes back the same', async (t) => {
  for (const [name, codec] of Object.entries(Codec)) {
    for (const bytes of [1, 100_000, 600_000]) {
      const batch = buildBatch([record(Buffer.alloc(bytes, randomBytes(50)))]);
      const packed = await recompress(batch, codec);
      t.equal(codecOf(packed), codec);
      t.equal(await verdictOn(packed), 'accepted', `${name}, ${bytes} bytes`);
      t.ok((await recompress(packed, Codec.none)).equals(batch));
    }
  }
});

t.test('a filtered batch keeps its place, its producer and the records that were picked', async (t) => {
  const codecs = fc.constantFrom(...Object.values(Codec));
  const property = fc.asyncProperty(anyRecords, codecs, fc.nat(), async (records, codec, mask) => {
    const plain = buildBatch(records);
    writeInt64(plain, 7, BatchField.producerId);
    writeChecksum(plain);
    const batch = await recompress(plain, codec);
    stampBatch(batch, 100, 3);
    const picks = ({ offset }) => (mask >> (offset - 100)) % 2 === 1;
    const expected = (await recordsOf(batch)).filter(picks);
    const filtered = await filterBatch(batch, picks);
    const header = {
      ...parseBatchHeader(batch),
      attributes: expected.length > 0 ? codec : Codec.none,
      length: filtered.length - 12,
      checksum: checksumOf(filtered),
      recordCount: expected.length,
      maxTimestamp: BigInt(Math.max(-1, ...expected.map((kept) => kept.timestampMs))),
    };
    return isDeepStrictEqual([await recordsOf(filtered), { ...parseBatchHeader(filtered) }], [expected, header]);
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 200 }));
});

t.test('filtering keeps log-append time', async (t) => {
  const batch = buildBatch([record(null, 5), record(null, 6)]);
  validateBatch(batch, { logAppendTimeMs: 900 });
  t.equal(maxTimestampOf(await filterBatch(batch, ({ offset }) => offset === 0)), 900);
});

t.test('a marker with a delete horizon reads as before', async (t) => {
  const marker = buildMarker({ producerId: 4, producerEpoch: 1, committed: false, timestampMs: 1234 });
  t.equal(deleteHorizonOf(marker), undefined);
  t.equal(deleteHorizonOf(withDeleteHorizon(marker, 99_000)), 99_000);
  for (const horizonMs of [0, 99_000, 2 ** 63]) {
    const stamped = withDeleteHorizon(marker, horizonMs);
    t.same(readRecords(stamped).map(plainRecord), readRecords(marker).map(plainRecord));
    t.ok(isAbortMarker(stamped));
    t.equal(parseBatchHeader(stamped).checksum, checksumOf(stamped));
  }
});
