import { setImmediate as nextTurn } from 'node:timers/promises';
import { crc32c } from '../../checksum/crc32c.ts';
import { readUint32, readUint48 } from '../../integers.ts';
import type { LedgerId } from '../ledger-store.ts';
import type { FileSummary } from './checkpoint.ts';
import { checksumSeed } from './file-header.ts';
import { bytesOf, type Run, type Slot } from './run.ts';

export const RUN_ROW_BYTES = 24;
export const SLOT_ROW_BYTES = 8;

/** A page is this many bytes of rows, or fewer at the end of a table, and then their checksum. */
const PAGE_ROW_BYTES = 4080;
const PAGE_CHECKSUM_BYTES = 4;
export const PAGE_BYTES = PAGE_ROW_BYTES + PAGE_CHECKSUM_BYTES;

const MAX_ID_RANGES = 8;
/** An index is encoded too seldom for its code to be optimised, so a full one takes several milliseconds. */
const SLOTS_PER_TURN = 2048;

export interface RunRow {
  /** Its place in the table. */
  readonly row: number;
  readonly ledgerId: LedgerId;
  readonly firstEntry: number;
  readonly entryCount: number;
  readonly firstSlot: number;
  readonly bytes: number;
}

/** Rows of one width, in pages that can be read and checked one at a time. */
export class Table {
  readonly rowBytes: number;
  readonly rowsPerPage: number;
  readonly pageCount: number;
  readonly start: number;
  readonly end: number;

  constructor(start: number, rowBytes: number, rowCount: number) {
    this.rowBytes = rowBytes;
    this.rowsPerPage = PAGE_ROW_BYTES / rowBytes;
    this.pageCount = Math.ceil(rowCount / this.rowsPerPage);
    this.start = start;
    this.end = start + rowCount * rowBytes + this.pageCount * PAGE_CHECKSUM_BYTES;
  }

  page(index: number): Slot {
    const position = this.start + index * PAGE_BYTES;
    return { position, bytes: Math.min(PAGE_BYTES, this.end - position) };
  }

  rowPosition(row: number): number {
    return this.start + row * this.rowBytes + Math.floor(row / this.rowsPerPage) * PAGE_CHECKSUM_BYTES;
  }
}

/** A ledger file ends with its runs, in order of ledger id, and then the slots of those runs in the same order. */
export function tablesOf(file: FileSummary): { runs: Table; slots: Table } {
  const runs = new Table(file.dataEnd, RUN_ROW_BYTES, file.runCount);
  return { runs, slots: new Table(runs.end, SLOT_ROW_BYTES, file.slotCount) };
}

/** `runs` must be in order of ledger id. */
export function summarise(number: number, dataEnd: number, runs: readonly Run[]): FileSummary {
  return {
    number,
    dataEnd,
    runCount: runs.length,
    slotCount: runs.reduce((sum, run) => sum + run.slots.length, 0),
    liveBytes: runs.reduce((sum, run) => sum + bytesOf(run.slots), 0),
    idRanges: coveringRanges(runs.map((run) => run.ledgerId)),
    deletedRuns: Buffer.alloc(0),
  };
}

/** Splits at the widest gaps, so that one long-lived ledger does not make a file a candidate for every other. */
function coveringRanges(ids: readonly number[]): [number, number][] {
  const gaps: { after: number; before: number }[] = [];
  let [last = 0] = ids;
  let first = last;
  for (const id of ids) {
    if (id > last + 1) gaps.push({ after: last, before: id });
    last = id;
  }
  const widest = gaps.sort((a, b) => b.before - b.after - (a.before - a.after)).slice(0, MAX_ID_RANGES - 1);
  const ranges: [number, number][] = [];
  for (const gap of widest.sort((a, b) => a.after - b.after)) {
    ranges.push([first, gap.after]);
    first = gap.before;
  }
  return [...ranges, [first, last]];
}

export async function encodeIndex(storeId: number, file: FileSummary, runs: readonly Run[]): Promise<Buffer> {
  const tables = tablesOf(file);
  const index = Buffer.alloc(tables.slots.end - file.dataEnd);
  let slotRow = 0;
  for (const [row, run] of runs.entries()) {
    const at = tables.runs.rowPosition(row) - file.dataEnd;
    index.writeUIntBE(run.ledgerId, at, 6);
    index.writeUIntBE(run.firstEntry, at + 6, 6);
    index.writeUInt32BE(run.slots.length, at + 12);
    index.writeUInt32BE(slotRow, at + 16);
    index.writeUInt32BE(bytesOf(run.slots), at + 20);
    for (const slot of run.slots) {
      const slotAt = tables.slots.rowPosition(slotRow++) - file.dataEnd;
      index.writeUInt32BE(slot.position, slotAt);
      index.writeUInt32BE(slot.bytes, slotAt + 4);
      if (slotRow % SLOTS_PER_TURN === 0) await nextTurn();
    }
  }
  for (const table of [tables.runs, tables.slots]) {
    for (let page = 0; page < table.pageCount; page++) {
      const { position, bytes } = table.page(page);
      const rowsEnd = position - file.dataEnd + bytes - PAGE_CHECKSUM_BYTES;
      const rows = index.subarray(position - file.dataEnd, rowsEnd);
      index.writeUInt32BE(crc32c(rows, checksumSeed(storeId, file.number, position)), rowsEnd);
    }
  }
  return index;
}

/** The rows of a page, or undefined if it is damaged. */
export function checkPage(page: Buffer, storeId: number, fileNumber: number, position: number): Buffer | undefined {
  const rows = page.subarray(0, -PAGE_CHECKSUM_BYTES);
  const checksum = crc32c(rows, checksumSeed(storeId, fileNumber, position));
  return checksum === page.readUInt32BE(rows.length) ? rows : undefined;
}

export function ledgerIdAt(rows: Buffer, index: number): LedgerId {
  return readUint48(rows, index * RUN_ROW_BYTES);
}

export function decodeRunRow(rows: Buffer, index: number, firstRowOfPage: number): RunRow {
  const at = index * RUN_ROW_BYTES;
  return {
    row: firstRowOfPage + index,
    ledgerId: ledgerIdAt(rows, index),
    firstEntry: rows.readUIntBE(at + 6, 6),
    entryCount: rows.readUInt32BE(at + 12),
    firstSlot: rows.readUInt32BE(at + 16),
    bytes: rows.readUInt32BE(at + 20),
  };
}

export function decodeSlot(rows: Buffer, index: number): Slot {
  return { position: readUint32(rows, index * SLOT_ROW_BYTES), bytes: readUint32(rows, index * SLOT_ROW_BYTES + 4) };
}
