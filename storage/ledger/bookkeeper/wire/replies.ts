import { readInt32, readUint32 } from '../../../integers.ts';
import type { LedgerId } from '../../ledger-store.ts';
import { readInt64 } from './int64.ts';
import { PROTOCOL_VERSION } from './requests.ts';

export const Status = {
  /** Not a bookie's: the connection ended before an answer came. */
  unreachable: -1,
  ok: 0,
  noLedger: 1,
  noEntry: 2,
  badRequest: 100,
  ioError: 101,
  wrongKey: 102,
  badVersion: 103,
  fenced: 104,
  readOnly: 105,
  overloaded: 106,
  unknownState: 107,
} as const;

export function describeStatus(status: number): string {
  return Object.entries(Status).find(([, code]) => code === status)?.[0] ?? `status ${status}`;
}

/** Whether the bookie says that it does not have the entry. Any other failure leaves that open. */
export function isAbsent(status: number): boolean {
  return status === Status.noEntry || status === Status.noLedger;
}

export interface Answer {
  readonly status: number;
  readonly body: Buffer;
}

export interface Reply extends Answer {
  readonly operation: number;
  readonly ledgerId: LedgerId;
  readonly entryId: number;
}

const NO_BODY = Buffer.alloc(0);
export const NO_ANSWER: Answer = { status: Status.unreachable, body: NO_BODY };

const LENGTH_BYTES = 4;
const HEADER_BYTES = 24;
/** Above any frame that a bookie sends in answer to this client. */
const MAX_REPLY_BYTES = 6 * 1024 * 1024;
const REQUEST_ID_BYTES = 8;

/** The entries in the answer to a batch read, unchecked, as far as they are whole. */
export function splitBatch(body: Buffer): Buffer[] {
  const entries: Buffer[] = [];
  for (let position = REQUEST_ID_BYTES; position + LENGTH_BYTES <= body.length; ) {
    const start = position + LENGTH_BYTES;
    position = start + readUint32(body, position);
    if (position <= body.length) entries.push(body.subarray(start, position));
  }
  return entries;
}

function decodeReply(bytes: Buffer, start: number, end: number): Reply {
  if (bytes[start] !== PROTOCOL_VERSION) throw new RangeError(`a reply has protocol version ${bytes[start]}`);
  return {
    operation: bytes[start + 1] as number,
    status: readInt32(bytes, start + 4),
    ledgerId: readInt64(bytes, start + 8),
    entryId: readInt64(bytes, start + 16),
    body: end === start + HEADER_BYTES ? NO_BODY : bytes.subarray(start + HEADER_BYTES, end),
  };
}

/** Cuts a bookie's stream into replies. Bodies are views of the chunks, or of memory of their own. */
export class ReplyDecoder {
  /** The start of a length that a chunk ended in. */
  #stub: Buffer | undefined;
  #frame: Buffer | undefined;
  #filledBytes = 0;

  /** Throws a `RangeError` if the peer is no bookie. */
  push(chunk: Buffer): Reply[] {
    const bytes = this.#stub ? Buffer.concat([this.#stub, chunk]) : chunk;
    this.#stub = undefined;
    const replies: Reply[] = [];
    let position = this.#fill(bytes, 0, replies);
    while (position + LENGTH_BYTES <= bytes.length) {
      const length = readUint32(bytes, position);
      if (length < HEADER_BYTES || length > MAX_REPLY_BYTES) throw new RangeError(`a reply has ${length} bytes`);
      position += LENGTH_BYTES;
      if (position + length <= bytes.length) {
        replies.push(decodeReply(bytes, position, position + length));
        position += length;
      } else {
        this.#frame = Buffer.allocUnsafe(length);
        this.#filledBytes = 0;
        position = this.#fill(bytes, position, replies);
      }
    }
    if (position < bytes.length) this.#stub = bytes.subarray(position);
    return replies;
  }

  /** Adds to the reply that is under way, if one is. Returns the position after what it took. */
  #fill(bytes: Buffer, position: number, replies: Reply[]): number {
    const frame = this.#frame;
    if (!frame) return position;
    const copied = bytes.copy(frame, this.#filledBytes, position);
    this.#filledBytes += copied;
    if (this.#filledBytes === frame.length) {
      this.#frame = undefined;
      replies.push(decodeReply(frame, 0, frame.length));
    }
    return position + copied;
  }
}
