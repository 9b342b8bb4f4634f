import type { Disk } from '../disk/disk.ts';
import { writeSyncedFile } from '../disk/write-file.ts';
import type { LedgerId, LedgerWriter } from '../ledger/ledger-store.ts';
import type { FileSummary } from '../ledger/local/checkpoint.ts';
import { encodeFileHeader, FILE_HEADER_BYTES, RECORDS_MAGIC } from '../ledger/local/file-header.ts';
import { encodeIndex, summarise } from '../ledger/local/file-index.ts';
import { numberedPath } from '../ledger/local/file-names.ts';
import { encodeRecord, RecordKind } from '../ledger/local/record.ts';
import type { Run } from '../ledger/local/run.ts';

/** Gathers entries in memory, and writes them as one ledger file at each `flush`. */
export class NewLedgerFiles {
  nextNumber: number;
  readonly #disk: Disk;
  readonly #directory: string;
  readonly #storeId: number;
  #runs = new Map<LedgerId, Run>();
  #parts: Buffer[] = [];
  #end = FILE_HEADER_BYTES;

  constructor(disk: Disk, directory: string, storeId: number, firstNumber: number) {
    this.#disk = disk;
    this.#directory = directory;
    this.#storeId = storeId;
    this.nextNumber = firstNumber;
  }

  /** A ledger's entries must come in order, with none left out. */
  add(ledgerId: LedgerId, entry: number, payload: readonly Buffer[]): void {
    const run = this.#runs.get(ledgerId) ?? { ledgerId, firstEntry: entry, slots: [] };
    if (entry !== run.firstEntry + run.slots.length)
      throw new Error(`entry ${entry} of ledger ${ledgerId} is out of turn`);
    const { bytes, parts } = encodeRecord(RecordKind.Entry, ledgerId, entry, payload);
    run.slots.push({ position: this.#end, bytes });
    this.#runs.set(ledgerId, run);
    this.#parts.push(...parts);
    this.#end += bytes;
  }

  writerOf(ledgerId: LedgerId): LedgerWriter {
    let entryCount = 0;
    const done = Promise.resolve();
    const append = (parts: readonly Buffer[]): Promise<void> => {
      this.add(ledgerId, entryCount++, parts);
      return done;
    };
    return { append, sync: () => done, close: () => done };
  }

  /** No summary if there was nothing to write. */
  async flush(): Promise<FileSummary[]> {
    if (this.#runs.size === 0) return [];
    const runs = [...this.#runs.values()].sort((a, b) => a.ledgerId - b.ledgerId);
    const summary = summarise(this.nextNumber++, this.#end, runs);
    const header = encodeFileHeader(RECORDS_MAGIC, { storeId: this.#storeId, generation: 0 });
    const parts = [header, ...this.#parts, await encodeIndex(this.#storeId, summary, runs)];
    [this.#runs, this.#parts, this.#end] = [new Map(), [], FILE_HEADER_BYTES];
    await writeSyncedFile(this.#disk, numberedPath(this.#directory, summary.number, 'ledgers'), parts);
    return [summary];
  }
}
