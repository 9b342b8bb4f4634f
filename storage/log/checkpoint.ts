import { DAMAGE_REMEDY, StorageError } from '../errors.ts';
import type { LedgerId, LedgerStore } from '../ledger/ledger-store.ts';
import { encodeNumbers, NumberReader } from '../number-list.ts';
import { decodeEnvelope, EntryKind } from './entry.ts';
import { LedgerIndex } from './ledger-index.ts';
import { type LedgerItem, LedgerScanner } from './ledger-scanner.ts';
import { ProducerTable } from './producer-table.ts';

const CHECKPOINT_VERSION = 1;

/** All that a log derives from its batches. It lives in the ledger, so that a broker needs no disk of its own for it. */
export interface LedgerState {
  readonly index: LedgerIndex;
  /** Of the whole log, up to this point. */
  readonly producers: ProducerTable;
}

/** Writing and replay both come through here. */
export function applyBatch(
  { index, producers }: LedgerState,
  batch: Buffer,
  entry: number,
  appendTimeMs: number,
): void {
  index.add(batch, entry, appendTimeMs);
  const aborted = producers.add(batch, appendTimeMs);
  if (aborted) index.addAborted(aborted);
}

export function encodeCheckpoint({ index, producers }: LedgerState): Buffer {
  const numbers = [CHECKPOINT_VERSION];
  index.encode(numbers);
  producers.encode(numbers);
  return encodeNumbers(numbers);
}

export function decodeCheckpoint(payload: Buffer, ledgerId: LedgerId): LedgerState {
  const input = new NumberReader(payload, `a checkpoint of ledger ${ledgerId}`);
  input.expectVersion(CHECKPOINT_VERSION);
  return { index: LedgerIndex.decode(input), producers: ProducerTable.decode(input) };
}

function damagedEntry(ledgerId: LedgerId, entry: number, problem: string, cause?: unknown): StorageError {
  return new StorageError('CORRUPT', `entry ${entry} of ledger ${ledgerId} ${problem}. ${DAMAGE_REMEDY}`, { cause });
}

function replayBatch(state: LedgerState, { kind, payload, firstEntry, appendTimeMs }: LedgerItem, id: LedgerId): void {
  if (kind !== EntryKind.batch) throw damagedEntry(id, firstEntry, `has the unknown kind ${kind}`);
  try {
    applyBatch(state, payload, firstEntry, appendTimeMs);
  } catch (cause) {
    throw damagedEntry(id, firstEntry, 'is not a record batch', cause);
  }
}

/** Rebuilds the state at the end of a ledger from its last checkpoint and the batches after it. */
export async function loadLedgerState(
  store: LedgerStore,
  ledger: { readonly ledgerId: LedgerId; readonly baseOffset: number; readonly entryCount: number },
): Promise<LedgerState> {
  const { ledgerId, entryCount } = ledger;
  let state: LedgerState = { index: new LedgerIndex(ledger.baseOffset), producers: new ProducerTable() };
  if (entryCount === 0) return state;

  const [last] = await store.read(ledgerId, { firstEntry: entryCount - 1, lastEntry: entryCount - 1, maxBytes: 1 });
  const firstEntry = Math.max(decodeEnvelope(last as Buffer, ledgerId).checkpointEntry, 0);
  // The ledger would otherwise pass for an empty one, and be deleted.
  if (firstEntry >= entryCount) throw damagedEntry(ledgerId, entryCount - 1, 'names a checkpoint beyond the end');
  for await (const items of new LedgerScanner(store, ledgerId, firstEntry, entryCount)) {
    for (const item of items) {
      if (item.kind === EntryKind.checkpoint) {
        state = decodeCheckpoint(item.payload, ledgerId);
      } else {
        replayBatch(state, item, ledgerId);
      }
    }
  }
  return state;
}
