import { BATCH_HEADER_BYTES, BatchField, Codec, codecOf, recordCountOf } from '../../../storage/records/batch.ts';
import { writeChecksum } from '../../../storage/records/batch-checksum.ts';
import { filterBatch } from '../../../storage/records/batch-rebuild.ts';
import { validateBatch } from '../../../storage/records/batch-validation.ts';
import { decompressRecords } from '../../../storage/records/compression/decompress.ts';
import { InvalidBatchError } from '../../../storage/records/invalid-batch-error.ts';
import { readAnyRecords } from '../../../storage/records/record-reader.ts';
import { compressed, ENCODINGS, withSection } from '../../../storage/records/test-support/batches.ts';
import type { Dice } from '../dice.ts';
import { mutateBytes } from '../mutate.ts';
import { sampleBatch } from '../samples/batches.ts';
import type { OpenTarget } from '../target.ts';

/** Changes the records under the codec, the codec's own bytes or the header, and mends the checksum of all but a few. */
async function mutate(sample: Buffer, dice: Dice): Promise<Buffer> {
  const codec = codecOf(sample);
  const layer = dice.below(100);
  if (layer < 3) return mutateBytes(sample, dice);
  if (layer < 20) {
    const batch = Buffer.from(sample);
    mutateBytes(sample.subarray(0, BATCH_HEADER_BYTES), dice).copy(batch, 0, 0, BATCH_HEADER_BYTES);
    if (dice.chance(90)) sample.copy(batch, 0, 0, BatchField.checksum);
    writeChecksum(batch);
    return batch;
  }
  if (layer < 65 || codec === Codec.none) {
    return withSection(sample, mutateBytes(sample.subarray(BATCH_HEADER_BYTES), dice), codec);
  }
  const { compress } = dice.pick(ENCODINGS.filter((encoding) => encoding.codec === codec));
  const records = mutateBytes(await decompressRecords(sample), dice);
  return withSection(sample, records.length === 0 ? records : compress(records), codec);
}

/** What has been accepted is stored, so no reader may then refuse it. */
async function readBack(batch: Buffer): Promise<void> {
  const records = await readAnyRecords(batch);
  if (records.length !== recordCountOf(batch)) throw new Error(`${records.length} records were read`);
  for (const record of records) record.headers();
  if (codecOf(batch) === Codec.none) await readAnyRecords(await filterBatch(batch, ({ offset }) => offset % 2 === 0));
}

export const open: OpenTarget = (dice) => ({
  samples: dice
    .list(100, 100, () => sampleBatch(dice))
    .flatMap((batch) => [batch, batch, ...ENCODINGS.map((encoding) => compressed(batch, encoding))]),
  mutate,
  async parse(input) {
    await validateBatch(input, {});
    await readBack(input).catch((cause) => {
      throw new Error('an accepted batch cannot be read', { cause });
    });
  },
  isRefusal: (error) => error instanceof InvalidBatchError,
});
