import type { DiskFile } from '../../disk/disk.ts';
import type { FileSummary } from './checkpoint.ts';
import { corruption } from './failures.ts';
import { encodeFileHeader, FILE_HEADER_BYTES, RECORDS_MAGIC } from './file-header.ts';
import { encodeIndex, summarise } from './file-index.ts';
import type { JournalFile } from './journal-file.ts';
import { copyRecords, type Move } from './read-records.ts';
import { bytesOf, type RecordFile, type Run } from './run.ts';
import type { Settings } from './settings.ts';

/** Bounds the pause for sorting them. */
const MAX_WINDOW_RECORDS = 16_384;

export interface CopySource {
  readonly file: RecordFile;
  readonly runs: readonly Run[];
}

/** A ledger file to be made. It counts for nothing until a checkpoint lists it. */
export interface NewFile {
  readonly path: string;
  readonly number: number;
  readonly storeId: number;
  /** Stops the store if the sync fails. */
  sync(handle: DiskFile): Promise<void>;
}

/**
 * Makes a sealed journal file a ledger file too, by giving it a second name and an index, so that its entries are
 * written only once. Replay ends at the sealing group, so it stays a valid journal file until the checkpoint. Undefined
 * if the file system cannot do it.
 */
export async function adoptJournalFile(
  settings: Settings,
  source: JournalFile,
  handle: DiskFile,
  target: NewFile,
): Promise<FileSummary | undefined> {
  const runs = [...source.runs.values()].sort((a, b) => a.ledgerId - b.ledgerId);
  if (!(await settings.disk.link(source.path, target.path))) return undefined;
  const summary = summarise(target.number, source.end, runs);
  const index = await encodeIndex(target.storeId, summary, runs);
  await handle.write([index], source.end);
  await handle.truncate(source.end + index.length);
  await target.sync(handle);
  return summary;
}

/** Copies runs into a new file, each ledger's entries together. `sources` must be neighbours, oldest first. */
export async function writeLedgerFile(
  settings: Settings,
  sources: readonly CopySource[],
  target: NewFile,
): Promise<FileSummary> {
  const handle = await settings.disk.open(target.path, 'create');
  try {
    await handle.write([encodeFileHeader(RECORDS_MAGIC, { storeId: target.storeId, generation: 0 })], 0);
    const { runs, dataEnd } = await copyRuns(sources, handle, settings.copyBytes);
    const summary = summarise(target.number, dataEnd, runs);
    await handle.write([await encodeIndex(target.storeId, summary, runs)], dataEnd);
    await target.sync(handle);
    return summary;
  } finally {
    await handle.close();
  }
}

async function copyRuns(
  sources: readonly CopySource[],
  target: DiskFile,
  copyBytes: number,
): Promise<{ runs: Run[]; dataEnd: number }> {
  // The sort is stable, so a ledger's runs stay oldest first.
  const pieces = sources
    .flatMap(({ file, runs }) => runs.map((run) => ({ file, run })))
    .sort((a, b) => a.run.ledgerId - b.run.ledgerId);
  const totalBytes = pieces.reduce((sum, { run }) => sum + bytesOf(run.slots), 0);
  const window = new CopyWindow(target, Math.min(copyBytes, totalBytes));
  const runs: Run[] = [];
  for (const { file, run } of pieces) {
    let merged = runs.at(-1);
    if (merged?.ledgerId !== run.ledgerId) {
      merged = { ledgerId: run.ledgerId, firstEntry: run.firstEntry, slots: [] };
      runs.push(merged);
    }
    if (merged.firstEntry + merged.slots.length !== run.firstEntry) {
      throw corruption(file.path, 0, `ledger ${run.ledgerId} does not go on from the file before`);
    }
    for (const { position, bytes } of run.slots) {
      if (!window.hasRoom(bytes)) await window.flush();
      merged.slots.push({ position: window.add(file, position, bytes), bytes });
    }
  }
  return { runs, dataEnd: await window.flush() };
}

/** Gathers the next stretch of the new file from wherever its records lie, and writes it in one call. */
class CopyWindow {
  readonly #target: DiskFile;
  readonly #buffer: Buffer;
  readonly #moves = new Map<RecordFile, Move[]>();
  #position = FILE_HEADER_BYTES;
  #filledBytes = 0;
  #recordCount = 0;

  constructor(target: DiskFile, capacityBytes: number) {
    this.#target = target;
    this.#buffer = Buffer.allocUnsafeSlow(capacityBytes);
  }

  hasRoom(bytes: number): boolean {
    if (this.#recordCount >= MAX_WINDOW_RECORDS) return false;
    return this.#recordCount === 0 || this.#filledBytes + bytes <= this.#buffer.length;
  }

  /** Returns the record's position in the new file. */
  add(source: RecordFile, position: number, bytes: number): number {
    const targetOffset = this.#filledBytes;
    const moves = this.#moves.get(source) ?? [];
    moves.push({ position, bytes, targetOffset });
    this.#moves.set(source, moves);
    this.#filledBytes += bytes;
    this.#recordCount++;
    return this.#position + targetOffset;
  }

  /** Resolves to the end of what has been written. */
  async flush(): Promise<number> {
    const bytes = this.#filledBytes;
    const buffer = bytes > this.#buffer.length ? Buffer.allocUnsafeSlow(bytes) : this.#buffer.subarray(0, bytes);
    for (const [source, moves] of this.#moves) await copyRecords(source, moves, buffer);
    await this.#target.write([buffer], this.#position);
    this.#moves.clear();
    this.#filledBytes = 0;
    this.#recordCount = 0;
    this.#position += bytes;
    return this.#position;
  }
}
