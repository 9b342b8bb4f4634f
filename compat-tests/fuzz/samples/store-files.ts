import { basename, dirname } from 'node:path';
import { crc32c } from '../../../storage/checksum/crc32c.ts';
import type { Disk, DiskFile } from '../../../storage/disk/disk.ts';
import { decodeCheckpoint, type FileSummary } from '../../../storage/ledger/local/checkpoint.ts';
import { checksumSeed, FILE_HEADER_BYTES } from '../../../storage/ledger/local/file-header.ts';
import { tablesOf } from '../../../storage/ledger/local/file-index.ts';
import { digestOf, GROUP_HEADER_BYTES, GROUP_MARKER } from '../../../storage/ledger/local/group.ts';
import { RECORD_HEADER_BYTES, type RecordHeader } from '../../../storage/ledger/local/record.ts';
import { SimulatedMachine } from '../../../storage/ledger/test-support/simulated-machine.ts';
import type { Dice } from '../dice.ts';

const STORE_ID = 1;
export const LEDGER_IDS = [1, 2, 3];

/** Only reads. What a recovery writes is let pass and forgotten, so that one set of files serves every input. */
export function diskOf(files: ReadonlyMap<string, Buffer>): Disk {
  const nothing = async () => {};
  const handleOf = (bytes: Buffer): DiskFile => ({
    size: async () => bytes.length,
    read: async (target, position) => (position < bytes.length ? bytes.copy(target, 0, position) : 0),
    ...{ write: nothing, truncate: nothing, sync: nothing, close: nothing },
  });
  return {
    ...{ makeDirectory: nothing, syncDirectory: nothing, rename: nothing, remove: nothing, link: async () => false },
    space: async () => ({ device: 1, freeBytes: 2 ** 40 }),
    list: async (directory) => [...files.keys()].flatMap((path) => (dirname(path) === directory ? basename(path) : [])),
    async open(path, mode) {
      const bytes = mode === 'create' ? Buffer.alloc(0) : files.get(path);
      if (!bytes) throw Object.assign(new Error(`${path} is missing`), { code: 'ENOENT' });
      return handleOf(bytes);
    },
  };
}

/** What the real store makes of a few entries: a checkpoint, one ledger file and a journal, with a deletion in each. */
export async function sampleStore(dice: Dice, isAdopted: boolean): Promise<Map<string, Buffer>> {
  const machine = new SimulatedMachine({ fileRecords: 9, adoptStretchBytes: isAdopted ? 1 : 1 << 20 }, STORE_ID);
  const store = await machine.open();
  const writers = [];
  for (const _ of LEDGER_IDS) writers.push(await store.create(await store.allocateId()));
  const append = (count: number) =>
    Promise.all(dice.list(count, count, (index) => writers[index % 2].append([dice.bytes(dice.below(24))], 'fsync')));
  await writers[2].append([dice.bytes(8)], 'fsync');
  await append(7);
  await machine.settle();
  await store.delete(LEDGER_IDS[2]);
  await append(3);
  await store.close();

  const [disk, files] = [machine.disk.connect(), new Map<string, Buffer>()];
  for (const directory of ['/ledgers', '/journal']) {
    for (const name of (await disk.list(directory)).filter((each) => each !== 'reserve')) {
      const file = await disk.open(`${directory}/${name}`, 'read');
      const bytes = Buffer.alloc(await file.size());
      await file.read(bytes, 0);
      files.set(`${directory}/${name}`, bytes);
    }
  }
  return files;
}

function mendAt(bytes: Buffer, at: number, start: number, end: number, seed = 0): void {
  if (Math.max(end, at + 4) <= bytes.length) bytes.writeUInt32BE(crc32c(bytes.subarray(start, end), seed), at);
}

/** Follows the lengths as they now are. Returns the records' checksums. */
function mendRecords(bytes: Buffer, start: number, end: number): RecordHeader[] {
  const records: RecordHeader[] = [];
  for (let at = start; at + RECORD_HEADER_BYTES <= Math.min(end, bytes.length); ) {
    if (GROUP_MARKER.compare(bytes, at, at + 4) === 0) {
      at += GROUP_HEADER_BYTES;
      continue;
    }
    const next = at + RECORD_HEADER_BYTES + bytes.readUInt32BE(at + 4);
    mendAt(bytes, at, at + 4, next);
    records.push({ checksum: bytes.readUInt32BE(at) } as RecordHeader);
    at = next;
  }
  return records;
}

function mendJournal(bytes: Buffer, generation: number): void {
  for (let at = FILE_HEADER_BYTES; at + GROUP_HEADER_BYTES <= bytes.length; ) {
    const body = at + GROUP_HEADER_BYTES;
    const next = body + bytes.readUInt32BE(at + 12);
    bytes.writeUInt32BE(digestOf(mendRecords(bytes, body, next)), at + 16);
    mendAt(bytes, at + 4, at + 8, body, checksumSeed(STORE_ID, generation));
    at = next;
  }
}

function mendLedgerFile(bytes: Buffer, summary: FileSummary): void {
  mendRecords(bytes, FILE_HEADER_BYTES, summary.dataEnd);
  for (const table of Object.values(tablesOf(summary))) {
    const { position, bytes: size } = table.page(0);
    mendAt(bytes, position + size - 4, position, position + size - 4, checksumSeed(STORE_ID, summary.number, position));
  }
}

/** Makes the checksums of a changed file match again, so that the change reaches the code behind them. */
export function mendFile(path: string, bytes: Buffer, files: ReadonlyMap<string, Buffer>): void {
  mendAt(bytes, FILE_HEADER_BYTES - 4, 0, FILE_HEADER_BYTES - 4);
  if (path.endsWith('.journal')) mendJournal(bytes, Number.parseInt(basename(path), 10));
  else if (path.endsWith('.ledgers')) {
    mendLedgerFile(bytes, decodeCheckpoint(files.get('/ledgers/checkpoint') as Buffer, '').files[0]);
  } else if (bytes.length > FILE_HEADER_BYTES + 4) mendAt(bytes, bytes.length - 4, FILE_HEADER_BYTES, bytes.length - 4);
}
