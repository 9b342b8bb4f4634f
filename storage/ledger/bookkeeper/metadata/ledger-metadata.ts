// A ledger's node in ZooKeeper: a line that names the format, then a `LedgerMetadataFormat` message after its length.
import { StorageError } from '../../../errors.ts';
import type { LedgerId } from '../../ledger-store.ts';
import { NO_ENTRY } from '../wire/entry.ts';
import { type Field, readFields, withLength, withoutLength, writeFields } from './protobuf.ts';

export interface Quorums {
  /** The bookies that a ledger is spread over. */
  readonly ensembleSize: number;
  /** The copies of each entry. */
  readonly writeQuorum: number;
  /** The copies that are on disk before an entry is acknowledged. */
  readonly ackQuorum: number;
}

/** The bookies that hold the entries from `firstEntry` up to the next segment. */
export interface Segment {
  readonly firstEntry: number;
  readonly bookies: readonly string[];
}

export const LedgerState = { open: 1, inRecovery: 2, closed: 3 } as const;

export interface LedgerMetadata extends Quorums {
  readonly state: number;
  /** Known once the ledger is closed, as is `ledgerBytes`. */
  readonly lastEntry: number;
  readonly ledgerBytes: number;
  /** At least one, the first from entry 0. */
  readonly segments: readonly Segment[];
  /** Random, so that a creator whose connection broke can tell its own node. */
  readonly creatorToken: number;
  /** The fields that never change, and any that this client does not know, as they were encoded. */
  readonly otherFields: Buffer;
}

const FORMAT_LINE = Buffer.from('BookieMetadataFormatVersion\t3\n');
const Known = {
  writeQuorum: 1,
  ensembleSize: 2,
  ledgerBytes: 3,
  lastEntry: 4,
  state: 5,
  segment: 6,
  ackQuorum: 9,
  creatorToken: 12,
} as const;
const Other = { digestType: 7, password: 8, createdAt: 10, custom: 11 } as const;
const SegmentField = { bookie: 1, firstEntry: 2 } as const;
const CustomField = { key: 1, value: 2 } as const;
const CRC32C = 3;

export function areValidQuorums({ ensembleSize, writeQuorum, ackQuorum }: Quorums): boolean {
  const areWhole = [ensembleSize, writeQuorum, ackQuorum].every(Number.isInteger);
  return areWhole && ensembleSize >= writeQuorum && writeQuorum >= ackQuorum && ackQuorum >= 1;
}

export function newMetadata(quorums: Quorums, bookies: string[], creatorToken: number, nowMs: number): LedgerMetadata {
  const application = writeFields([
    [CustomField.key, 'application'],
    [CustomField.value, 'headrace'],
  ]);
  const otherFields = writeFields([
    [Other.digestType, CRC32C],
    // BookKeeper ignores the digest type of a ledger that has no password field.
    [Other.password, ''],
    [Other.createdAt, nowMs],
    [Other.custom, application],
  ]);
  const segments = [{ firstEntry: 0, bookies }];
  const state = LedgerState.open;
  return { ...quorums, state, lastEntry: NO_ENTRY, ledgerBytes: 0, segments, creatorToken, otherFields };
}

function encodeSegment({ bookies, firstEntry }: Segment): Buffer {
  return writeFields([...bookies.map((id): Field => [SegmentField.bookie, id]), [SegmentField.firstEntry, firstEntry]]);
}

export function encodeMetadata(metadata: LedgerMetadata): Buffer {
  const known = writeFields([
    [Known.writeQuorum, metadata.writeQuorum],
    [Known.ensembleSize, metadata.ensembleSize],
    [Known.ledgerBytes, metadata.ledgerBytes],
    [Known.lastEntry, metadata.lastEntry],
    [Known.state, metadata.state],
    ...metadata.segments.map((segment): Field => [Known.segment, encodeSegment(segment)]),
    [Known.ackQuorum, metadata.ackQuorum],
    [Known.creatorToken, metadata.creatorToken],
  ]);
  return Buffer.concat([FORMAT_LINE, withLength(Buffer.concat([known, metadata.otherFields]))]);
}

function decodeSegment(bytes: Buffer): Segment {
  const fields = readFields(bytes);
  return {
    firstEntry: fields.number(SegmentField.firstEntry) ?? 0,
    bookies: fields.allBytes(SegmentField.bookie).map(String),
  };
}

function decodeMessage(node: Buffer): LedgerMetadata {
  if (!node.subarray(0, FORMAT_LINE.length).equals(FORMAT_LINE)) throw new Error('it is not in format 3');
  const fields = readFields(withoutLength(node.subarray(FORMAT_LINE.length)));
  if (fields.number(Other.digestType) !== CRC32C) throw new Error('its digest type is not CRC32C');
  const writeQuorum = fields.number(Known.writeQuorum) ?? 0;
  return {
    ensembleSize: fields.number(Known.ensembleSize) ?? 0,
    writeQuorum,
    ackQuorum: fields.number(Known.ackQuorum) ?? writeQuorum,
    state: fields.number(Known.state) ?? LedgerState.open,
    lastEntry: fields.number(Known.lastEntry) ?? NO_ENTRY,
    ledgerBytes: fields.number(Known.ledgerBytes) ?? 0,
    segments: fields.allBytes(Known.segment).map(decodeSegment),
    creatorToken: fields.number(Known.creatorToken) ?? 0,
    otherFields: fields.without(Object.values(Known)),
  };
}

export function decodeMetadata(id: LedgerId, node: Buffer): LedgerMetadata {
  try {
    const metadata = decodeMessage(node);
    const { segments, ensembleSize } = metadata;
    const fits = ({ bookies, firstEntry }: Segment, index: number): boolean =>
      bookies.length === ensembleSize && firstEntry > (segments[index - 1]?.firstEntry ?? NO_ENTRY);
    if (!areValidQuorums(metadata) || segments[0]?.firstEntry !== 0 || !segments.every(fits)) {
      throw new Error('its quorums and segments do not fit together');
    }
    return metadata;
  } catch (cause) {
    const reason = (cause as Error).message;
    throw new StorageError('CORRUPT', `the metadata of ledger ${id} cannot be used: ${reason}`, { cause });
  }
}

/** The metadata with `segment` as its last, in place of any that start there or later. */
export function withSegment(metadata: LedgerMetadata, segment: Segment): LedgerMetadata {
  const earlier = metadata.segments.filter(({ firstEntry }) => firstEntry < segment.firstEntry);
  return { ...metadata, segments: [...earlier, segment] };
}

export function lastSegmentOf({ segments }: LedgerMetadata): Segment {
  return segments.at(-1) as Segment;
}

/** Of an ensemble's members, those that get a copy of the entry. */
export function writeSetOf<T>(ensemble: readonly T[], writeQuorum: number, entryId: number): T[] {
  const members: T[] = [];
  for (let copy = 0; copy < writeQuorum; copy++) members.push(ensemble[(entryId + copy) % ensemble.length] as T);
  return members;
}

/** The bookies that ought to have the entry. */
export function holdersOf({ segments, writeQuorum }: LedgerMetadata, entryId: number): string[] {
  const segment = segments.findLast(({ firstEntry }) => firstEntry <= entryId) as Segment;
  return writeSetOf(segment.bookies, writeQuorum, entryId);
}

/** The last entry that the segment holding `entryId` can have. */
export function segmentEndOf({ segments }: LedgerMetadata, entryId: number): number {
  return (segments.find(({ firstEntry }) => firstEntry > entryId)?.firstEntry ?? Number.POSITIVE_INFINITY) - 1;
}
