// LMDB's file, as `storage verify` walks it. A broker leaves that file to the library.
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { isStorageError } from '../../../storage/errors.ts';
import { Findings } from '../../../storage/inspect/findings.ts';
import { readCatalog } from '../../../storage/inspect/log-catalog.ts';
import { scanMetadata } from '../../../storage/inspect/metadata-scan.ts';
import { encodeEntry, entryKey } from '../../../storage/metadata/lmdb/layout.ts';
import { writeDatabase } from '../../../storage/metadata/lmdb/write-database.ts';
import { mutateBytes } from '../mutate.ts';
import { diskOf } from '../samples/store-files.ts';
import type { OpenTarget } from '../target.ts';

/** A change is made within one such stretch, so that the pages after it stay where they are. */
const STRETCH_BYTES = 64;

/** Long keys and one long value give it branch, leaf and overflow pages. */
async function sampleDatabase(): Promise<Buffer> {
  const values = {
    'logs/a': { startOffset: 0, closedEndOffset: 0, epochs: [[0, 0]] },
    'unowned-ledgers/2': 2,
    long: 'v'.repeat(4200),
    ...Object.fromEntries(['b', 'c', 'd'].map((letter) => [letter.repeat(1400), letter])),
  };
  const directory = await mkdtemp(join(tmpdir(), 'headrace-fuzz-'));
  try {
    const stored = (value: unknown) =>
      encodeEntry({ value: Buffer.from(JSON.stringify(value)), version: 1, ephemeral: false });
    await writeDatabase(
      directory,
      Object.entries(values).map(([key, value]) => [entryKey(key), stored(value)] as const),
    );
    return await readFile(join(directory, 'data.mdb'));
  } finally {
    await rm(directory, { recursive: true, force: true });
  }
}

export const open: OpenTarget = async () => {
  const sample = await sampleDatabase();
  const stretchAt = (at: number) => sample.subarray(at, at + STRETCH_BYTES);
  const starts = Array.from({ length: sample.length / STRETCH_BYTES }, (_, index) => index * STRETCH_BYTES);
  const telling = starts.filter((at) => new Set(stretchAt(at)).size > 1);
  return {
    samples: [sample],
    mutate(_, dice) {
      if (dice.chance(2)) return mutateBytes(sample, dice);
      const [input, at] = [Buffer.from(sample), dice.pick(telling)];
      mutateBytes(stretchAt(at), dice).copy(input, at, 0, STRETCH_BYTES);
      return input;
    },
    async parse(input) {
      const findings = new Findings();
      readCatalog(await scanMetadata(diskOf(new Map([['data.mdb', input]])), 'data.mdb', findings), () => {});
      return findings.damage.count === 0;
    },
    isRefusal: (error) => isStorageError(error, 'NEWER_FORMAT'),
  };
};
