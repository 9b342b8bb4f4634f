import type { DiskFile } from '../../disk/disk.ts';
import { firstIndexWhere } from '../../sorted.ts';
import type { LedgerId } from '../ledger-store.ts';
import type { FileSummary } from './checkpoint.ts';
import { corruption } from './failures.ts';
import { decodeFileHeader, FILE_HEADER_BYTES, RECORDS_MAGIC } from './file-header.ts';
import {
  checkPage,
  decodeRunRow,
  decodeSlot,
  ledgerIdAt,
  RUN_ROW_BYTES,
  type RunRow,
  type Table,
  tablesOf,
} from './file-index.ts';
import type { FilePool } from './file-pool.ts';
import type { PageCache } from './page-cache.ts';
import type { RecordFile, Run, Slot } from './run.ts';

export interface LedgerFileContext {
  readonly storeId: number;
  readonly pool: FilePool;
  readonly pages: PageCache;
}

/** An immutable file with runs of many ledgers. Nothing of it is read until one of them is wanted. */
export class LedgerFile implements RecordFile {
  readonly path: string;
  readonly summary: FileSummary;
  /** A rewrite found it damaged, and is not tried again. */
  damaged = false;
  readonly #context: LedgerFileContext;
  #headerChecked = false;

  constructor(path: string, summary: FileSummary, context: LedgerFileContext) {
    this.path = path;
    this.summary = summary;
    this.#context = context;
  }

  read(target: Buffer, position: number): Promise<number> {
    return this.withHandle((handle) => handle.read(target, position));
  }

  withHandle<T>(use: (handle: DiskFile) => Promise<T>): Promise<T> {
    return this.#context.pool.withHandle(this.path, use);
  }

  mayHold(id: LedgerId): boolean {
    return this.summary.idRanges.some((range) => range[0] <= id && id <= range[1]);
  }

  /** Undefined if the file has nothing of this ledger, or it is deleted. */
  async findRun(id: LedgerId): Promise<RunRow | undefined> {
    const table = tablesOf(this.summary).runs;
    for (let low = 0, high = table.pageCount - 1; low <= high; ) {
      const page = (low + high) >>> 1;
      const found = this.#page(table, page);
      const rows = found instanceof Promise ? await found : found;
      const rowCount = rows.length / RUN_ROW_BYTES;
      if (id < ledgerIdAt(rows, 0)) high = page - 1;
      else if (id > ledgerIdAt(rows, rowCount - 1)) low = page + 1;
      else {
        const index = firstIndexWhere(0, rowCount, (row) => ledgerIdAt(rows, row) >= id);
        const run = decodeRunRow(rows, index, page * table.rowsPerPage);
        return run.ledgerId === id && !this.#isDeleted(run) ? run : undefined;
      }
    }
    return undefined;
  }

  /** Up to `count` slots from `firstSlot` on, ending with the page that reaches `maxBytes`. */
  async readSlots(firstSlot: number, count: number, maxBytes: number): Promise<Slot[]> {
    const table = tablesOf(this.summary).slots;
    if (firstSlot + Math.max(count, 1) > this.summary.slotCount) {
      throw corruption(this.path, this.summary.dataEnd, 'a run names slots that the index does not have');
    }
    const slots: Slot[] = [];
    let bytes = 0;
    do {
      const row = firstSlot + slots.length;
      const rows = await this.#page(table, Math.floor(row / table.rowsPerPage));
      for (let index = row % table.rowsPerPage; index < table.rowsPerPage && slots.length < count; index++) {
        const slot = decodeSlot(rows, index);
        if (slot.position + slot.bytes > this.summary.dataEnd || slot.position < (slots.at(-1)?.position ?? 0)) {
          throw corruption(this.path, table.rowPosition(firstSlot + slots.length), 'a slot is out of place');
        }
        slots.push(slot);
        bytes += slot.bytes;
      }
    } while (slots.length < count && bytes < maxBytes);
    return slots;
  }

  async readLiveRuns(): Promise<Run[]> {
    const table = tablesOf(this.summary).runs;
    const runs: Run[] = [];
    for (let page = 0; page < table.pageCount; page++) {
      const rows = await this.#page(table, page);
      for (let index = 0; index < rows.length / RUN_ROW_BYTES; index++) {
        const run = decodeRunRow(rows, index, page * table.rowsPerPage);
        if (this.#isDeleted(run)) continue;
        const slots = await this.readSlots(run.firstSlot, run.entryCount, Number.POSITIVE_INFINITY);
        runs.push({ ledgerId: run.ledgerId, firstEntry: run.firstEntry, slots });
      }
    }
    return runs;
  }

  /** In memory. The next checkpoint stores the mark, and until then the journal has the deletion. */
  async markDeleted(id: LedgerId): Promise<void> {
    const run = await this.findRun(id);
    if (run === undefined) return;
    const { summary } = this;
    if (summary.deletedRuns.length === 0) summary.deletedRuns = Buffer.alloc(Math.ceil(summary.runCount / 8));
    summary.deletedRuns.writeUInt8(summary.deletedRuns.readUInt8(run.row >>> 3) | (1 << (run.row & 7)), run.row >>> 3);
    summary.liveBytes -= run.bytes;
  }

  #isDeleted({ row }: RunRow): boolean {
    return ((this.summary.deletedRuns[row >>> 3] ?? 0) & (1 << (row & 7))) !== 0;
  }

  /** Not a promise if the page is cached. */
  #page(table: Table, index: number): Buffer | Promise<Buffer> {
    const slot = table.page(index);
    const { pages } = this.#context;
    const { number } = this.summary;
    return pages.find(number, slot.position) ?? pages.add(number, slot.position, this.#loadPage(slot));
  }

  async #loadPage({ position, bytes }: Slot): Promise<Buffer> {
    if (!this.#headerChecked) await this.#checkHeader();
    const page = Buffer.allocUnsafeSlow(bytes);
    const whole = (await this.read(page, position)) === bytes;
    const rows = whole ? checkPage(page, this.#context.storeId, this.summary.number, position) : undefined;
    if (rows === undefined) throw corruption(this.path, position, 'an index page is short or fails its checksum');
    return rows;
  }

  async #checkHeader(): Promise<void> {
    const bytes = Buffer.alloc(FILE_HEADER_BYTES);
    await this.read(bytes, 0);
    if (decodeFileHeader(RECORDS_MAGIC, bytes, this.path)?.storeId !== this.#context.storeId) {
      throw corruption(this.path, 0, 'the header is not that of a ledger file of this store');
    }
    this.#headerChecked = true;
  }
}
