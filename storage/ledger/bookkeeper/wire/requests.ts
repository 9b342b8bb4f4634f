// Version 2 of the bookie protocol. A request is a 32-bit length, the version, an operation, 16 bits of flags, and the
// operation's fields, all big-endian.
import { writeInt16, writeInt32 } from '../../../integers.ts';
import type { LedgerId } from '../../ledger-store.ts';
import { NO_ENTRY } from './entry.ts';
import { writeInt64 } from './int64.ts';

export const PROTOCOL_VERSION = 2;
export const Operation = { add: 1, read: 2, batchRead: 7 } as const;
export const Flag = { none: 0, fence: 1, recoveryAdd: 2, highPriority: 4 } as const;

/** The SHA-1 of "ledger" followed by the ledger's password, which is empty. */
const MASTER_KEY = Buffer.from('850bf1071c5e3d8c24235676f8816ae0cbe2f14f', 'hex');
const FIELDS_AT = 8;
/** What precedes the entry in an add. */
export const ADD_PREFIX_BYTES = FIELDS_AT + MASTER_KEY.length;

/** A reply repeats the first three fields, and is matched by them. */
export interface Request {
  readonly operation: number;
  readonly ledgerId: LedgerId;
  readonly entryId: number;
  readonly frame: Buffer;
}

function begin(frame: Buffer, operation: number, flags: number): void {
  writeInt32(frame, frame.length - 4, 0);
  frame[4] = PROTOCOL_VERSION;
  frame[5] = operation;
  writeInt16(frame, flags, 6);
}

/** `frame` holds the entry already, after `ADD_PREFIX_BYTES` of room. */
export function addRequest(ledgerId: LedgerId, entryId: number, frame: Buffer, flags: number): Request {
  begin(frame, Operation.add, flags);
  frame.set(MASTER_KEY, FIELDS_AT);
  return { operation: Operation.add, ledgerId, entryId, frame };
}

/** Stores an entry that was read from another bookie. A fence does not stop it. */
export function copyRequest(ledgerId: LedgerId, entryId: number, entry: Buffer, flags: number): Request {
  const frame = Buffer.allocUnsafe(ADD_PREFIX_BYTES + entry.length);
  frame.set(entry, ADD_PREFIX_BYTES);
  return addRequest(ledgerId, entryId, frame, Flag.recoveryAdd | flags);
}

function entryRequest(operation: number, flags: number, ledgerId: LedgerId, entryId: number, rest: Buffer): Request {
  const frame = Buffer.allocUnsafe(FIELDS_AT + 16 + rest.length);
  begin(frame, operation, flags);
  writeInt64(frame, ledgerId, FIELDS_AT);
  writeInt64(frame, entryId, FIELDS_AT + 8);
  frame.set(rest, FIELDS_AT + 16);
  return { operation, ledgerId, entryId, frame };
}

const NOTHING = Buffer.alloc(0);

export function readRequest(ledgerId: LedgerId, entryId: number): Request {
  return entryRequest(Operation.read, Flag.none, ledgerId, entryId, NOTHING);
}

/** Makes the bookie refuse the ledger's writer from now on, and then reads. With no id it reads the last entry stored. */
export function fencingReadRequest(ledgerId: LedgerId, entryId = NO_ENTRY): Request {
  return entryRequest(Operation.read, Flag.fence | Flag.highPriority, ledgerId, entryId, MASTER_KEY);
}

/** The bookie sends at least one entry, and stops before `maxBytes` or at the first that it lacks. */
export function batchReadRequest(ledgerId: LedgerId, firstEntry: number, maxCount: number, maxBytes: number): Request {
  // The request id stays 0: of two batches that start at one entry, either reply serves either request.
  const limits = Buffer.alloc(20);
  writeInt32(limits, maxCount, 8);
  writeInt64(limits, maxBytes, 12);
  return entryRequest(Operation.batchRead, Flag.none, ledgerId, firstEntry, limits);
}
