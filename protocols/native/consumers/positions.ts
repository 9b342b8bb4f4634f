import type { StartPosition } from '../../../broker/topics/topic-subscriptions.ts';
import type { MessageIdData } from '../wire/structures.ts';

const WORD_BITS = 64;

/** What a message id names: see `batchId` and `recordId`. */
export interface Target {
  readonly offset: number;
  /** Whether it is the batch that starts at `offset`, or only the record there. */
  readonly isBatch: boolean;
}

/** Where a reader starts or a seek lands. A client discards what it is to skip, but only under the id that it gave. */
export interface Start {
  readonly position: StartPosition;
  readonly named?: Target;
  /** Where the id is that of a message inside a batch, which one. */
  readonly batchIndex?: number;
}

/** Undefined for an id that this broker cannot have given out. */
export function targetOf({ ledgerId, entryId }: MessageIdData): Target | undefined {
  if (ledgerId !== 0 || entryId < 0 || !Number.isSafeInteger(entryId)) return undefined;
  return { offset: Math.floor(entryId / 2), isBatch: entryId % 2 === 0 };
}

export function startOf(id: MessageIdData): Start {
  const named = targetOf(id);
  if (!named) {
    const isEarliest = id.ledgerId < 0 || (id.ledgerId === 0 && id.entryId < 0);
    return { position: isEarliest ? 'earliest' : 'latest' };
  }
  if (!named.isBatch) return { position: named.offset, named };
  const masked = firstUnacknowledged(id.ackSet ?? []);
  const batchIndex = masked ?? id.batchIndex ?? -1;
  return { position: named.offset + (masked ?? 0), named, batchIndex: batchIndex < 0 ? undefined : batchIndex };
}

/** Clients leave out the words at the end that are zero. */
export function isUnacknowledged(ackSet: readonly bigint[], index: number): boolean {
  const word = ackSet[Math.floor(index / WORD_BITS)] ?? 0n;
  return ((word >> BigInt(index % WORD_BITS)) & 1n) === 1n;
}

function firstUnacknowledged(ackSet: readonly bigint[]): number | undefined {
  let index = ackSet.findIndex(Boolean) * WORD_BITS;
  if (index < 0) return undefined;
  while (!isUnacknowledged(ackSet, index)) index++;
  return index;
}

/** The set of a batch of `size` messages, of which those before `from` are acknowledged. */
export function ackSetFrom(from: number, size: number): bigint[] {
  const below = (count: number): bigint => (1n << BigInt(Math.min(Math.max(count, 0), WORD_BITS))) - 1n;
  return Array.from({ length: Math.ceil(size / WORD_BITS) }, (_, word) =>
    BigInt.asIntN(WORD_BITS, below(size - word * WORD_BITS) & ~below(from - word * WORD_BITS)),
  );
}
