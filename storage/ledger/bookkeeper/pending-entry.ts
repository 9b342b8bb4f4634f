import { type Deferred, deferred } from '../../deferred.ts';
import { MAX_SLAB_BYTES, MIN_SLAB_BYTES, Slab } from '../../slab.ts';
import type { TailChecksum } from '../ledger-store.ts';
import type { Bookie } from './bookies/bookie.ts';
import type { BookieConnection } from './bookies/bookie-connection.ts';
import { ENTRY_HEADER_BYTES, type EntryHeader, writeEntry } from './wire/entry.ts';
import { ADD_PREFIX_BYTES, addRequest, Flag, type Request } from './wire/requests.ts';

/** About what the objects that track an entry take. */
const BOOKKEEPING_BYTES = 1024;

/** A place in an ensemble. It is good for as long as this one connection lasts. */
export interface Member {
  readonly bookie: Bookie;
  readonly connection: BookieConnection | undefined;
}

export interface Copy {
  readonly member: Member;
  state: 'sent' | 'stored' | 'failed';
}

/** An entry from its append until the last of its bookies has answered. */
export class PendingEntry {
  readonly id: number;
  readonly payloadBytes: number;
  readonly outcome: Deferred<void> = deferred();
  /** One for each bookie of its write set, once it is sent. */
  readonly copies: Copy[] = [];
  next: PendingEntry | undefined;
  #parts: readonly Buffer[];
  readonly #tail: TailChecksum | undefined;
  #request: Request | undefined;
  #slab: Slab | undefined;

  constructor(id: number, parts: readonly Buffer[], payloadBytes: number, tail: TailChecksum | undefined) {
    this.id = id;
    this.#parts = parts;
    this.payloadBytes = payloadBytes;
    this.#tail = tail;
  }

  get memoryBytes(): number {
    return this.payloadBytes + BOOKKEEPING_BYTES;
  }

  /** Only after `encode`. */
  get request(): Request {
    return this.#request as Request;
  }

  /** Copies the parts, which the caller takes back while the slowest bookie's copy may still be on its way. */
  encode(header: EntryHeader): void {
    const bytes = ADD_PREFIX_BYTES + ENTRY_HEADER_BYTES + this.payloadBytes;
    if (bytes >= MIN_SLAB_BYTES && bytes <= MAX_SLAB_BYTES) this.#slab = Slab.take(bytes);
    const frame = this.#slab?.bytes.subarray(0, bytes) ?? Buffer.allocUnsafe(bytes);
    writeEntry(frame.subarray(ADD_PREFIX_BYTES), header, this.#parts, this.#tail);
    this.#request = addRequest(header.ledgerId, this.id, frame, Flag.none);
    this.#parts = [];
  }

  count(state: Copy['state']): number {
    let count = 0;
    for (const copy of this.copies) if (copy.state === state) count++;
    return count;
  }

  /** A connection that has failed may not have let go of the frame, so its memory is left to the garbage collector. */
  neverRelease(): void {
    this.#slab = undefined;
  }

  /** Only once it is acknowledged, since until then it may have to be sent again. */
  releaseIfStoredEverywhere(): void {
    if (!this.#slab || this.count('stored') < this.copies.length) return;
    this.#slab.release();
    this.#slab = undefined;
  }
}
