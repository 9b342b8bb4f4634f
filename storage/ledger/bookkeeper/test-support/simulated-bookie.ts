// It reads and writes the protocol by itself, so that it shares no mistake with the client.
import type { VirtualTime } from './virtual-time.ts';

const [ADD, READ, BATCH_READ] = [1, 2, 7];
const [FENCE, RECOVERY_ADD] = [1, 2];
const [OK, NO_LEDGER, NO_ENTRY, FENCED, READ_ONLY, OVERLOADED] = [0, 1, 2, 104, 105, 106];

interface Ledger {
  /** What reads see, which is ahead of the journal. */
  entries: Map<number, Buffer>;
  readonly journalled: Map<number, Buffer>;
  isFenced: boolean;
  isFenceJournalled: boolean;
}

const int64At = (bytes: Buffer, position: number): number => Number(bytes.readBigInt64BE(position));

function withLength(parts: Buffer[]): Buffer {
  const framed = Buffer.concat([Buffer.alloc(4), ...parts]);
  framed.writeInt32BE(framed.length - 4);
  return framed;
}

/**
 * Like a real one, it serves an entry before its journal has it, and answers a fence that finds no entry before the
 * journal has the fence. A crash loses both.
 */
export class SimulatedBookie {
  readonly id: string;
  isRunning = true;
  /** Requests wait, and connections stay open. */
  isFrozen = false;
  isReadOnly = false;
  damagesReads = false;
  knowsBatchReads = true;
  journalMs = 2;
  /** While its journal has this many writes to make, it turns a writer's entries away. */
  maxJournalQueue = Number.POSITIVE_INFINITY;
  requestCount = 0;
  /** Each ends one open connection. */
  readonly connections = new Set<() => void>();
  readonly #time: VirtualTime;
  readonly #ledgers = new Map<number, Ledger>();
  readonly #held: (() => void)[] = [];
  #crashes = 0;
  #journalQueue = 0;

  constructor(id: string, time: VirtualTime) {
    this.id = id;
    this.#time = time;
  }

  /** The copy that would survive a crash. */
  durableCopy(ledgerId: number, entryId: number): Buffer | undefined {
    return this.#ledgers.get(ledgerId)?.journalled.get(entryId);
  }

  /** Sets or removes a copy from outside. */
  put(ledgerId: number, entryId: number, entry: Buffer | undefined): void {
    const { entries, journalled } = this.#ledger(ledgerId);
    for (const copies of [entries, journalled]) {
      if (entry) copies.set(entryId, entry);
      else copies.delete(entryId);
    }
  }

  crash(): void {
    this.isRunning = false;
    this.isFrozen = false;
    this.#crashes++;
    this.#held.length = 0;
    for (const ledger of this.#ledgers.values()) {
      ledger.entries = new Map(ledger.journalled);
      ledger.isFenced = ledger.isFenceJournalled;
    }
    this.dropConnections();
  }

  dropConnections(): void {
    for (const end of [...this.connections]) end();
  }

  thaw(): void {
    this.isFrozen = false;
    for (const resume of this.#held.splice(0)) resume();
  }

  serve(frame: Buffer, send: (reply: Buffer) => void, hangUp: () => void): void {
    if (this.isFrozen) {
      this.#held.push(() => this.serve(frame, send, hangUp));
      return;
    }
    this.requestCount++;
    const [operation, flags] = [frame[5], frame.readUInt16BE(6)];
    const idsAt = operation === ADD ? 28 : 8;
    const [ledgerId, entryId] = [int64At(frame, idsAt), int64At(frame, idsAt + 8)];
    const reply = (status: number, body: Buffer[] = []): void => {
      const header = Buffer.from([2, operation as number, 0, 0, 0, 0, 0, status]);
      const ids = frame.subarray(idsAt, idsAt + (operation === BATCH_READ ? 24 : 16));
      send(withLength([header, ids, ...body]));
    };
    if (operation === ADD) this.#add(ledgerId, entryId, frame.subarray(idsAt), flags, reply);
    else if (operation === READ) this.#read(ledgerId, entryId, flags, reply);
    else if (this.knowsBatchReads) this.#readBatch(ledgerId, entryId, frame.readInt32BE(32), int64At(frame, 36), reply);
    else hangUp();
  }

  #ledger(id: number): Ledger {
    const fresh = (): Ledger => ({
      entries: new Map(),
      journalled: new Map(),
      isFenced: false,
      isFenceJournalled: false,
    });
    const ledger = this.#ledgers.get(id) ?? fresh();
    this.#ledgers.set(id, ledger);
    return ledger;
  }

  #afterJournal(action: () => void): void {
    const crashes = this.#crashes;
    this.#journalQueue++;
    this.#time.setTimer(this.journalMs, () => {
      this.#journalQueue--;
      if (crashes === this.#crashes) action();
    });
  }

  #add(ledgerId: number, entryId: number, entry: Buffer, flags: number, reply: (status: number) => void): void {
    const ledger = this.#ledger(ledgerId);
    if (this.isReadOnly && !(flags & RECOVERY_ADD)) reply(READ_ONLY);
    else if (this.#journalQueue >= this.maxJournalQueue && !(flags & RECOVERY_ADD)) reply(OVERLOADED);
    else if (ledger.isFenced && !(flags & RECOVERY_ADD)) reply(FENCED);
    else {
      ledger.entries.set(entryId, entry);
      this.#afterJournal(() => {
        ledger.journalled.set(entryId, entry);
        reply(OK);
      });
    }
  }

  #read(ledgerId: number, entryId: number, flags: number, reply: (status: number, body?: Buffer[]) => void): void {
    const ledger = flags & FENCE ? this.#ledger(ledgerId) : this.#ledgers.get(ledgerId);
    const entry = ledger?.entries.get(entryId === -1 ? Math.max(...ledger.entries.keys()) : entryId);
    if (ledger && flags & FENCE && !ledger.isFenceJournalled) {
      ledger.isFenced = true;
      this.#afterJournal(() => {
        ledger.isFenceJournalled = true;
        if (entry) reply(OK, [this.#asRead(entry)]);
      });
    } else if (entry) reply(OK, [this.#asRead(entry)]);
    if (!entry) reply(ledger ? NO_ENTRY : NO_LEDGER);
  }

  #readBatch(
    ledgerId: number,
    firstEntry: number,
    maxCount: number,
    maxBytes: number,
    reply: (status: number, body?: Buffer[]) => void,
  ): void {
    const body: Buffer[] = [];
    for (let bytes = 36; body.length < maxCount; ) {
      const entry = this.#ledgers.get(ledgerId)?.entries.get(firstEntry + body.length);
      bytes += 4 + (entry?.length ?? 0);
      if (!entry || (bytes > maxBytes && body.length > 0)) break;
      body.push(withLength([this.#asRead(entry)]));
    }
    reply(body.length > 0 ? OK : NO_ENTRY, body);
  }

  #asRead(entry: Buffer): Buffer {
    if (!this.damagesReads) return entry;
    const damaged = Buffer.from(entry);
    const position = this.requestCount % entry.length;
    damaged[position] = (damaged[position] as number) ^ 1;
    return damaged;
  }
}
