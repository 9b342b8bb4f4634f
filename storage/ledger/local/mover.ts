import { setImmediate } from 'node:timers/promises';
import type { DiskReserve } from '../../disk/disk-reserve.ts';
import { isStorageError } from '../../errors.ts';
import { type Checkpoint, type FileSummary, writeCheckpoint } from './checkpoint.ts';
import { numberedPath } from './file-names.ts';
import type { Journal } from './journal.ts';
import type { JournalFile } from './journal-file.ts';
import type { JournalFiles } from './journal-files.ts';
import { LedgerFile, type LedgerFileContext } from './ledger-file.ts';
import { adoptJournalFile, type CopySource, type NewFile, writeLedgerFile } from './ledger-file-writer.ts';
import type { LedgerIds } from './ledger-ids.ts';
import type { LedgerReader } from './ledger-reader.ts';
import { bytesToCopy, chooseRewrite, shouldAdopt } from './reclaim-policy.ts';
import type { Settings } from './settings.ts';

/** Lookups in cached pages do no I/O, so a mass deletion would otherwise hold up the event loop. */
const LOOKUPS_PER_TURN = 512;
/** Appends that outrun the disk wait for one flush, so it is kept short. */
const MAX_FILES_PER_FLUSH = 2;

export interface StoreParts {
  readonly settings: Settings;
  readonly context: LedgerFileContext;
  readonly journalFiles: JournalFiles;
  readonly journal: Journal;
  readonly reader: LedgerReader;
  readonly ids: LedgerIds;
  readonly reserve: DiskReserve;
}

/**
 * Moves entries out of the journal and out of sparse files. Every move has the same steps: write and sync the new files,
 * replace the checkpoint, send new reads to the new files, wait for the older reads, and remove the old files. The
 * caller runs one method at a time. A move that fails with `FULL` has changed nothing.
 */
export class Mover {
  readonly #parts: StoreParts;
  /** With a disk that draws on the reserve. */
  readonly #writing: Settings;
  #nextFileNumber: number;
  /** New files that no checkpoint lists yet. */
  #draftPaths: string[] = [];

  constructor(parts: StoreParts, checkpoint: Checkpoint) {
    this.#parts = parts;
    this.#writing = { ...parts.settings, disk: parts.reserve.freeingDisk };
    this.#nextFileNumber = checkpoint.nextFileNumber;
  }

  /** Turns the oldest sealed journal files into ledger files. False if there were none. */
  async flush(quiet: boolean): Promise<boolean> {
    const { journal, journalFiles, reader } = this.#parts;
    const sealed = journalFiles.all.slice(0, -1).slice(0, MAX_FILES_PER_FLUSH);
    if (sealed.length === 0) return false;
    // The checkpoint will name the file that follows these, and stand in for the deletions that they record.
    await journal.syncWritten(journalFiles.all[sealed.length]);
    await this.#markDeletions();

    const created: LedgerFile[] = [];
    const adopted = new Set<JournalFile>();
    for (const file of sealed) {
      if (file.runs.size === 0) continue;
      const { summary, isAdopted } = await this.#adoptOrCopy(file, quiet);
      if (isAdopted) adopted.add(file);
      created.push(this.#ledgerFile(summary));
    }
    await this.#commit([...reader.ledgerFiles, ...created], sealed);
    for (const file of sealed) {
      // An adopted file is now a ledger file under its other name, and must never be written again.
      await (quiet || adopted.has(file) ? journalFiles.discard(file) : journalFiles.keepAsSpare(file));
    }
    return true;
  }

  /** Removes the files that hold only deleted ledgers, or else rewrites some sparse or small ones. False if none. */
  async reclaim(quiet: boolean): Promise<boolean> {
    const { reader, reserve, settings } = this.#parts;
    await this.#markDeletions();
    const files = reader.ledgerFiles;
    const empty = files.filter((file) => file.summary.liveBytes === 0);
    if (empty.length > 0) {
      const others = files.filter((file) => file.summary.liveBytes > 0);
      await this.#commit(others, []);
      await this.#remove(empty);
      return true;
    }
    if (chooseRewrite(files, quiet, settings, Number.POSITIVE_INFINITY).length === 0) return false;
    const roomBytes = await reserve.roomToMove(settings.ledgerDirectory, settings.ledgerDirectory);
    const chosen = chooseRewrite(files, quiet, settings, roomBytes);
    if (chosen.length > 0) await this.#rewrite(chosen);
    return chosen.length > 0;
  }

  /** After a move failed before its checkpoint could take effect. */
  async removeDrafts(): Promise<void> {
    for (const path of this.#draftPaths.splice(0)) await this.#parts.settings.disk.remove(path);
  }

  /** Adopting takes room only for the index, so it is also the way when there is little. */
  async #adoptOrCopy(file: JournalFile, quiet: boolean): Promise<{ summary: FileSummary; isAdopted: boolean }> {
    const { reserve, settings } = this.#parts;
    const copyBytes = bytesToCopy(file.liveBytes, file.runs.size, file.recordCount);
    const copyFits = copyBytes <= (await reserve.roomToMove(settings.journalDirectory, settings.ledgerDirectory));
    if (!copyFits || reserve.shortage !== undefined || shouldAdopt(file, quiet, settings)) {
      const handle = reserve.freeingFile(file.path, file.handle);
      const summary = await adoptJournalFile(this.#writing, file, handle, this.#newFile());
      if (summary !== undefined) return { summary, isAdopted: true };
    }
    if (!copyFits) throw reserve.noteFull(`no room for ${copyBytes} bytes in ${settings.ledgerDirectory}`);
    const sources = [{ file, runs: [...file.runs.values()] }];
    return { summary: await writeLedgerFile(this.#writing, sources, this.#newFile()), isAdopted: false };
  }

  async #rewrite(chosen: readonly LedgerFile[]): Promise<void> {
    const { reader } = this.#parts;
    let merged: LedgerFile;
    try {
      const sources: CopySource[] = [];
      for (const file of chosen) sources.push({ file, runs: await file.readLiveRuns() });
      merged = this.#ledgerFile(await writeLedgerFile(this.#writing, sources, this.#newFile()));
    } catch (error) {
      if (isStorageError(error, 'CORRUPT')) for (const file of chosen) file.damaged = true;
      throw error;
    }
    const start = reader.ledgerFiles.findIndex((file) => chosen.includes(file));
    await this.#commit(reader.ledgerFiles.toSpliced(start, chosen.length, merged), []);
    await this.#remove(chosen);
  }

  async #markDeletions(): Promise<void> {
    const { journalFiles, reader, settings } = this.#parts;
    const ids = [...journalFiles.deletedIds].sort((a, b) => a - b);
    if (ids.length === 0) return;
    let lookups = 0;
    for (const file of reader.ledgerFiles) {
      for (const ledgerId of ids.filter((id) => file.mayHold(id))) {
        if (++lookups % LOOKUPS_PER_TURN === 0) await setImmediate();
        try {
          await file.markDeleted(ledgerId);
        } catch (error) {
          // A read of this ledger meets the same damage, so it cannot come back. All else can go on.
          if (!isStorageError(error, 'CORRUPT')) throw error;
          settings.logger.error({ err: error, ledgerId }, 'Cannot reclaim the space of a deleted ledger');
        }
      }
    }
    for (const id of ids) journalFiles.deletedIds.delete(id);
  }

  async #commit(files: readonly LedgerFile[], flushed: readonly JournalFile[]): Promise<void> {
    const { settings, context, journal, journalFiles, reader, ids } = this.#parts;
    if (journal.failure !== undefined) throw journal.failure;
    const checkpoint = {
      storeId: context.storeId,
      journalGeneration: (journalFiles.all[flushed.length] ?? journalFiles.active).generation,
      idLimit: ids.limit,
      nextFileNumber: this.#nextFileNumber,
      files: files.map((file) => file.summary),
    };
    const drafts = this.#draftPaths.splice(0);
    try {
      await writeCheckpoint(this.#writing.disk, settings.ledgerDirectory, checkpoint);
    } catch (error) {
      // Unless it never got its name, either checkpoint may be the one on disk, so the files of both must stay.
      if (!isStorageError(error, 'FULL')) throw journal.stop(error);
      this.#draftPaths = drafts;
      throw error;
    }
    reader.ledgerFiles = files;
    journalFiles.detach(flushed);
    journal.resume();
    await reader.readsFinished();
  }

  async #remove(files: readonly LedgerFile[]): Promise<void> {
    for (const { path, summary } of files) {
      this.#parts.context.pages.forget(summary.number);
      await this.#parts.context.pool.release(path);
      await this.#parts.journalFiles.hold.remove(path);
    }
  }

  #newFile(): NewFile {
    const number = this.#nextFileNumber++;
    const path = this.#pathOf(number);
    this.#draftPaths.push(path);
    return { path, number, storeId: this.#parts.context.storeId, sync: (handle) => this.#orStop(handle.sync()) };
  }

  async #orStop(work: Promise<void>): Promise<void> {
    try {
      await work;
    } catch (error) {
      throw this.#parts.journal.stop(error);
    }
  }

  #ledgerFile(summary: FileSummary): LedgerFile {
    return new LedgerFile(this.#pathOf(summary.number), summary, this.#parts.context);
  }

  #pathOf(number: number): string {
    return numberedPath(this.#parts.settings.ledgerDirectory, number, 'ledgers');
  }
}
