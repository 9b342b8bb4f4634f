import type { BufferLoan } from '../../buffer-loan.ts';
import { StorageError } from '../../errors.ts';
import type { LedgerId, ReadRange } from '../ledger-store.ts';
import type { JournalFiles } from './journal-files.ts';
import type { LedgerFile } from './ledger-file.ts';
import { readEntries } from './read-records.ts';
import type { ReadThread } from './read-thread.ts';
import { RECORD_HEADER_BYTES } from './record.ts';
import type { RecordFile, Slot } from './run.ts';

/** Bounds the time that one read keeps the event loop busy. */
const MAX_READ_ENTRIES = 4096;

/** Finds and reads entries, wherever they are at the moment. */
export class LedgerReader {
  /** In the checkpoint's order. Replaced, never changed, and in the same step as journal files are detached. */
  ledgerFiles: readonly LedgerFile[];
  readonly #journalFiles: JournalFiles;
  readonly #thread: ReadThread;
  readonly #underWay = new Set<Promise<unknown>>();

  constructor(journalFiles: JournalFiles, ledgerFiles: readonly LedgerFile[], thread: ReadThread) {
    this.#thread = thread;
    this.#journalFiles = journalFiles;
    this.ledgerFiles = ledgerFiles;
  }

  read(id: LedgerId, range: ReadRange): Promise<Buffer[]> {
    return this.#track(this.#read(id, range));
  }

  countEntries(id: LedgerId): Promise<number> {
    return this.#track(this.#countEntries(id));
  }

  /** Resolves once the reads that have begun by now are over, after which replaced files can go. */
  async readsFinished(): Promise<void> {
    await Promise.allSettled(this.#underWay);
  }

  async close(): Promise<void> {
    await this.readsFinished();
    await this.#thread.stop();
  }

  async #track<T>(work: Promise<T>): Promise<T> {
    this.#underWay.add(work);
    try {
      return await work;
    } finally {
      this.#underWay.delete(work);
    }
  }

  async #read(id: LedgerId, range: ReadRange): Promise<Buffer[]> {
    const { firstEntry, maxBytes, loan } = range;
    const count = Math.min(range.lastEntry - firstEntry + 1, MAX_READ_ENTRIES);
    if (!(firstEntry >= 0 && count >= 1)) throw new RangeError(`No entries from ${firstEntry} to ${range.lastEntry}`);
    let exists = false;
    for (const file of this.#journalFiles.all) {
      const run = file.runs.get(id);
      if (run === undefined) continue;
      exists = true;
      const skipped = firstEntry - run.firstEntry;
      if (skipped < 0 || skipped >= run.slots.length) continue;
      return this.#readEntries(file, id, firstEntry, upTo(maxBytes, run.slots.slice(skipped, skipped + count)), loan);
    }

    // A binary search, in which a candidate may turn out to hold nothing of the ledger.
    for (let candidates = this.#candidates(id); ; ) {
      const middle = candidates.length >>> 1;
      const file = candidates[middle];
      if (file === undefined) break;
      const run = await file.findRun(id);
      exists ||= run !== undefined;
      if (run === undefined) candidates.splice(middle, 1);
      else if (firstEntry < run.firstEntry) candidates = candidates.slice(0, middle);
      else if (firstEntry >= run.firstEntry + run.entryCount) candidates = candidates.slice(middle + 1);
      else {
        const skipped = firstEntry - run.firstEntry;
        const slots = await file.readSlots(
          run.firstSlot + skipped,
          Math.min(count, run.entryCount - skipped),
          maxBytes,
        );
        return this.#readEntries(file, id, firstEntry, upTo(maxBytes, slots), loan);
      }
    }
    if (exists) throw new RangeError(`Ledger ${id} has no entry ${firstEntry}`);
    throw new StorageError('NO_SUCH_LEDGER', `Ledger ${id} does not exist`);
  }

  async #readEntries(
    file: RecordFile,
    id: LedgerId,
    firstEntry: number,
    slots: readonly Slot[],
    loan: BufferLoan | undefined,
  ): Promise<Buffer[]> {
    const entries = loan && (await this.#thread.read(file, id, firstEntry, slots, loan));
    return entries ?? readEntries(file, id, firstEntry, slots, loan);
  }

  async #countEntries(id: LedgerId): Promise<number> {
    const tail = this.#journalFiles.all.findLast((file) => file.runs.has(id))?.runs.get(id);
    if (tail !== undefined) return tail.firstEntry + tail.slots.length;
    for (const file of this.#candidates(id).reverse()) {
      const run = await file.findRun(id);
      if (run !== undefined) return run.firstEntry + run.entryCount;
    }
    return 0;
  }

  #candidates(id: LedgerId): LedgerFile[] {
    return this.#journalFiles.deletedIds.has(id) ? [] : this.ledgerFiles.filter((file) => file.mayHold(id));
  }
}

/** Up to and including the slot whose payload reaches `maxBytes`. */
function upTo(maxBytes: number, slots: Slot[]): Slot[] {
  let bytes = 0;
  const last = slots.findIndex((slot) => {
    bytes += slot.bytes - RECORD_HEADER_BYTES;
    return bytes >= maxBytes;
  });
  return last < 0 ? slots : slots.slice(0, last + 1);
}
