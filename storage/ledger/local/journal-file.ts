import type { DiskFile } from '../../disk/disk.ts';
import type { LedgerId } from '../ledger-store.ts';
import { checksumSeed, FILE_HEADER_BYTES } from './file-header.ts';
import { GROUP_HEADER_BYTES } from './group.ts';
import { type RecordHeader, RecordKind } from './record.ts';
import { bytesOf, type RecordFile, type Run } from './run.ts';

/** An open journal file, and the index of the entries in it. */
export class JournalFile implements RecordFile {
  readonly path: string;
  readonly handle: DiskFile;
  readonly generation: number;
  readonly seed: number;
  /** Of the ledgers that are not deleted. */
  readonly runs = new Map<LedgerId, Run>();
  /** The end of the last whole group. */
  end = FILE_HEADER_BYTES;
  recordCount = 0;
  liveBytes = 0;
  deletedBytes = 0;
  /** How often an entry followed one of another ledger. */
  stretchCount = 0;
  sealed = false;
  /** It had an earlier generation, so it may take more disk than `end` says. */
  reused = false;
  #lastLedgerId = 0;

  constructor(path: string, handle: DiskFile, storeId: number, generation: number) {
    this.path = path;
    this.handle = handle;
    this.generation = generation;
    this.seed = checksumSeed(storeId, generation);
  }

  read(target: Buffer, position: number): Promise<number> {
    return this.handle.read(target, position);
  }

  withHandle<T>(use: (handle: DiskFile) => Promise<T>): Promise<T> {
    return use(this.handle);
  }

  /** Takes note of the group that lies at `end`. Writing and replay both come through here. */
  addGroup(records: readonly RecordHeader[], sealsFile: boolean): void {
    this.end += GROUP_HEADER_BYTES;
    for (const record of records) {
      if (record.kind === RecordKind.Entry) this.#addEntry(record);
      this.end += record.bytes;
    }
    this.recordCount += records.length;
    this.sealed = sealsFile;
  }

  dropLedger(id: LedgerId): void {
    const bytes = bytesOf(this.runs.get(id)?.slots ?? []);
    this.runs.delete(id);
    this.liveBytes -= bytes;
    this.deletedBytes += bytes;
  }

  #addEntry({ ledgerId, entry, bytes }: RecordHeader): void {
    const slot = { position: this.end, bytes };
    const run = this.runs.get(ledgerId);
    if (run === undefined) this.runs.set(ledgerId, { ledgerId, firstEntry: entry, slots: [slot] });
    else run.slots.push(slot);
    this.liveBytes += bytes;
    if (ledgerId !== this.#lastLedgerId) this.stretchCount++;
    this.#lastLedgerId = ledgerId;
  }
}
