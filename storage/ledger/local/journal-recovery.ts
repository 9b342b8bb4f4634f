import type { DiskFile } from '../../disk/disk.ts';
import type { DiskReserve } from '../../disk/disk-reserve.ts';
import type { Checkpoint } from './checkpoint.ts';
import { corruption } from './failures.ts';
import { checksumSeed, decodeFileHeader, FILE_HEADER_BYTES, RECORDS_MAGIC } from './file-header.ts';
import { fileNumbers } from './file-names.ts';
import {
  decodeGroupBody,
  decodeGroupHeader,
  GROUP_HEADER_BYTES,
  GROUP_MARKER,
  isBefore,
  type JournalPoint,
} from './group.ts';
import type { JournalFile } from './journal-file.ts';
import type { JournalFiles } from './journal-files.ts';
import { RecordKind } from './record.ts';
import type { Settings } from './settings.ts';

const CHUNK_BYTES = 1024 * 1024;

/** Reads a file from front to back in large pieces. What it returns is valid until the next call. */
class ChunkReader {
  readonly #handle: DiskFile;
  #buffer = Buffer.alloc(0);
  #fileBytes: number | undefined;
  #start = 0;
  #end = 0;

  constructor(handle: DiskFile) {
    this.#handle = handle;
  }

  /** Short at the end of the file. */
  async read(position: number, bytes: number): Promise<Buffer> {
    if (position < this.#start || position + bytes > this.#end) {
      // A length that was read from the file is not trusted with more memory than the file could fill.
      this.#fileBytes ??= await this.#handle.size();
      const bufferBytes = Math.min(Math.max(bytes, CHUNK_BYTES), this.#fileBytes);
      if (bufferBytes > this.#buffer.length) this.#buffer = Buffer.allocUnsafeSlow(bufferBytes);
      this.#start = position;
      this.#end = position + (await this.#handle.read(this.#buffer, position));
    }
    return this.#buffer.subarray(position - this.#start, Math.min(position + bytes, this.#end) - this.#start);
  }
}

/**
 * Replays the journal from the checkpoint into `files`, and leaves it on disk. Resolves to the
 * highest ledger id that may have been handed out.
 *
 * The replay stops at the first thing that is missing or damaged. If the checkpoint or any group says that the journal
 * was synced beyond that point, this is corruption, and nothing is changed. If not, it is a torn tail, and is cut.
 * Every step can be repeated, so a crash in here is one more crash.
 */
export async function recoverJournal(
  settings: Settings,
  checkpoint: Checkpoint,
  files: JournalFiles,
  reserve: DiskReserve,
): Promise<number> {
  const generations = fileNumbers(await settings.disk.list(settings.journalDirectory), 'journal');
  const recovery = new Recovery(settings, checkpoint, files);
  const stop = await recovery.replay(generations);
  for (const generation of generations) {
    if (generation >= stop.generation) await recovery.findSyncedPoint(generation, stop);
  }
  if (isBefore(stop, recovery.synced)) {
    throw corruption(files.pathOf(stop.generation), stop.position, 'data that had been synced is missing or changed');
  }
  await recovery.cutTail(generations, stop);
  await recovery.makeDurable(reserve);
  return recovery.idLimit;
}

class Recovery {
  /** The furthest point that is known to have been synced. */
  synced: JournalPoint;
  idLimit: number;
  readonly #settings: Settings;
  readonly #checkpoint: Checkpoint;
  readonly #files: JournalFiles;

  constructor(settings: Settings, checkpoint: Checkpoint, files: JournalFiles) {
    this.#settings = settings;
    this.#checkpoint = checkpoint;
    this.#files = files;
    // A checkpoint is written only after the header of the file that it names is on disk.
    this.synced = { generation: checkpoint.journalGeneration, position: FILE_HEADER_BYTES };
    this.idLimit = checkpoint.idLimit;
  }

  /** Resolves to the point where the unbroken stream of groups stops. */
  async replay(generations: readonly number[]): Promise<JournalPoint> {
    for (let generation = this.#checkpoint.journalGeneration; ; generation++) {
      if (!generations.includes(generation)) return { generation, position: 0 };
      const file = await this.#files.openExisting(generation);
      const reader = new ChunkReader(file.handle);
      const header = decodeFileHeader(RECORDS_MAGIC, await reader.read(0, FILE_HEADER_BYTES), file.path);
      if (header?.generation !== generation || header.storeId !== this.#checkpoint.storeId) {
        this.#files.detach([file]);
        await file.handle.close();
        return { generation, position: 0 };
      }
      while (!file.sealed) {
        if (!(await this.#replayGroup(file, reader))) return { generation, position: file.end };
      }
    }
  }

  /** Searches a file, beyond `stop`, for group headers that survived. */
  async findSyncedPoint(generation: number, stop: JournalPoint): Promise<void> {
    const seed = checksumSeed(this.#checkpoint.storeId, generation);
    const handle = await this.#settings.disk.open(this.#files.pathOf(generation), 'read');
    try {
      const reader = new ChunkReader(handle);
      // Chunks overlap, so that no header is split between two.
      for (
        let start = generation === stop.generation ? stop.position : 0;
        ;
        start += CHUNK_BYTES - GROUP_HEADER_BYTES
      ) {
        const chunk = await reader.read(start, CHUNK_BYTES);
        for (let at = chunk.indexOf(GROUP_MARKER); at >= 0; at = chunk.indexOf(GROUP_MARKER, at + 1)) {
          this.#noteSynced(decodeGroupHeader(chunk.subarray(at), start + at, seed)?.synced);
        }
        if (chunk.length < CHUNK_BYTES) return;
      }
    } finally {
      await handle.close();
    }
  }

  /** Removes what lies beyond `stop`, so that it cannot join on to new groups, and files that the checkpoint covers. */
  async cutTail(generations: readonly number[], stop: JournalPoint): Promise<void> {
    const { disk, logger } = this.#settings;
    const replayed = new Set(this.#files.all.map((file) => file.generation));
    const unused = generations.filter((generation) => !replayed.has(generation));
    for (const generation of unused) await disk.remove(this.#files.pathOf(generation));

    const last = this.#files.active;
    const extraBytes = last.sealed ? 0 : (await last.handle.size()) - last.end;
    if (extraBytes > 0) await last.handle.truncate(last.end);
    if (extraBytes > 0 || unused.some((generation) => generation >= stop.generation)) {
      const fields = { file: this.#files.pathOf(stop.generation), position: stop.position };
      logger.info(fields, 'Cut the journal after its last whole group');
    }
  }

  /** After `kill -9` the replay may have read what is only in the page cache, and it is about to be relied on. */
  async makeDurable(reserve: DiskReserve): Promise<void> {
    for (const file of this.#files.all) await this.#writeUnsyncedAgain(file, reserve);
    for (const file of this.#files.all) await file.handle.sync();
    await this.#settings.disk.syncDirectory(this.#settings.journalDirectory);
  }

  /** After a failed sync Linux keeps the pages but counts them as clean, so syncing again would not write them. */
  async #writeUnsyncedAgain(file: JournalFile, reserve: DiskReserve): Promise<void> {
    if (file.generation < this.synced.generation) return;
    const reader = new ChunkReader(file.handle);
    const from = file.generation === this.synced.generation ? this.synced.position : 0;
    // On a file system that copies on write, even this takes space.
    const handle = reserve.freeingFile(file.path, file.handle);
    for (let position = from; position < file.end; position += CHUNK_BYTES) {
      await handle.write([await reader.read(position, Math.min(CHUNK_BYTES, file.end - position))], position);
    }
  }

  async #replayGroup(file: JournalFile, reader: ChunkReader): Promise<boolean> {
    const header = decodeGroupHeader(await reader.read(file.end, GROUP_HEADER_BYTES), file.end, file.seed);
    if (header === undefined) return false;
    const records = decodeGroupBody(await reader.read(file.end + GROUP_HEADER_BYTES, header.bodyBytes), header);
    if (records === undefined) return false;
    this.#noteSynced(header.synced);
    file.addGroup(records, header.sealsFile);
    for (const { kind, ledgerId } of records) {
      if (kind === RecordKind.Delete) this.#files.applyDelete(ledgerId);
      if (kind === RecordKind.ReserveIds) this.idLimit = Math.max(this.idLimit, ledgerId);
    }
    return true;
  }

  #noteSynced(point: JournalPoint | undefined): void {
    if (point !== undefined && isBefore(this.synced, point)) this.synced = point;
  }
}
