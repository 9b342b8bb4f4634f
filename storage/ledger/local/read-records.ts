import { background } from '../../background-pacer.ts';
import { BufferLoan } from '../../buffer-loan.ts';
import type { LedgerId } from '../ledger-store.ts';
import { corruption } from './failures.ts';
import { decodeRecord, RECORD_HEADER_BYTES, RecordKind } from './record.ts';
import type { RecordFile, Slot } from './run.ts';

/** Reading over this much of other ledgers' data costs less than another trip through the thread pool. */
const MAX_GAP_BYTES = 32 * 1024;
/** A span ends with the record that reaches this size. */
const SPAN_BYTES = 1024 * 1024;
/** The size of Node's thread pool. More would only queue up in front of the journal's write and sync. */
const PARALLEL_READS = 4;

/** Records that lie close enough together to be fetched with one read. */
interface Span<S extends Slot> {
  readonly position: number;
  end: number;
  wantedBytes: number;
  /** The place of its first slot among all that were asked for. */
  readonly firstIndex: number;
  readonly slots: S[];
}

function planSpans<S extends Slot>(slots: readonly S[]): Span<S>[] {
  const spans: Span<S>[] = [];
  let span: Span<S> | undefined;
  let index = 0;
  for (const slot of slots) {
    if (span === undefined || slot.position - span.end > MAX_GAP_BYTES || span.end - span.position >= SPAN_BYTES) {
      span = { position: slot.position, end: 0, wantedBytes: 0, firstIndex: index, slots: [] };
      spans.push(span);
    }
    span.slots.push(slot);
    span.end = slot.position + slot.bytes;
    span.wantedBytes += slot.bytes;
    index++;
  }
  return spans;
}

/** Only then is the buffer that it was read into worth keeping. */
const isDense = (span: Span<Slot>): boolean => span.wantedBytes >= 0.75 * (span.end - span.position);

/** `slots` must be in order of position. A span with no buffer of its own is read into one that the next overwrites. */
async function readSpans<S extends Slot>(
  file: RecordFile,
  slots: readonly S[],
  ownBuffer: (span: Span<S>) => Buffer | undefined,
  visit: (span: Span<S>, bytes: Buffer) => void,
  isBackground = false,
): Promise<void> {
  const spans = planSpans(slots).reverse();
  const readSome = async (): Promise<void> => {
    const scratch = new BufferLoan();
    for (let span = spans.pop(); span !== undefined; span = spans.pop()) {
      const length = span.end - span.position;
      if (isBackground) await background.share(length);
      const bytes = ownBuffer(span) ?? scratch.take(length);
      const bytesRead = await file.read(bytes, span.position);
      if (bytesRead < length) throw corruption(file.path, span.position + bytesRead, 'the file ends too soon');
      visit(span, bytes);
      scratch.giveBack();
    }
  };
  if (spans.length === 1) return readSome();
  // Even after a failure no read may be left running, because the file can be closed once this returns.
  for (const outcome of await Promise.allSettled(Array.from({ length: PARALLEL_READS }, readSome))) {
    if (outcome.status === 'rejected') throw outcome.reason;
  }
}

/** The payloads of consecutive entries, each checked to be intact and to be the entry that was asked for. */
export async function readEntries(
  file: RecordFile,
  ledgerId: LedgerId,
  firstEntry: number,
  slots: readonly Slot[],
  loan: BufferLoan | undefined,
): Promise<Buffer[]> {
  const entries = new Array<Buffer>(slots.length);
  const allocate = (bytes: number): Buffer => loan?.take(bytes) ?? Buffer.allocUnsafeSlow(bytes);
  const ownBuffer = (span: Span<Slot>): Buffer | undefined =>
    isDense(span) ? allocate(span.end - span.position) : undefined;
  await readSpans(file, slots, ownBuffer, (span, bytes) => {
    // The caller may cache an entry, which must not keep much more memory alive than its own.
    const packed = isDense(span) ? undefined : allocate(span.wantedBytes);
    let packedBytes = 0;
    let index = span.firstIndex;
    for (const slot of span.slots) {
      const at = slot.position - span.position;
      const record = decodeRecord(bytes, at);
      const entry = firstEntry + index;
      if (record?.kind !== RecordKind.Entry || record.ledgerId !== ledgerId || record.entry !== entry) {
        throw corruption(file.path, slot.position, `entry ${entry} of ledger ${ledgerId} fails its checksum`);
      }
      const payload = bytes.subarray(at + RECORD_HEADER_BYTES, at + record.bytes);
      entries[index++] = packed?.subarray(packedBytes, packedBytes + payload.copy(packed, packedBytes)) ?? payload;
      packedBytes += payload.length;
    }
  });
  return entries;
}

export interface Move extends Slot {
  readonly targetOffset: number;
}

/** Copies records as they are. A damaged one stays damaged, to be reported to whoever reads it. */
export function copyRecords(file: RecordFile, moves: Move[], target: Buffer): Promise<void> {
  moves.sort((a, b) => a.position - b.position);
  return readSpans(
    file,
    moves,
    () => undefined,
    (span, bytes) => {
      for (const move of span.slots) {
        const at = move.position - span.position;
        bytes.copy(target, move.targetOffset, at, at + move.bytes);
      }
    },
    true,
  );
}
