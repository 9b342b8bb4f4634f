import type { Timer } from '../../clock.ts';
import { isStorageError, StorageError } from '../../errors.ts';
import type { ClosureCheck, Durability, LedgerId, LedgerWriter, TailChecksum } from '../ledger-store.ts';
import { isAway, isBroken, mend, recordEnsemble } from './ensemble-change.ts';
import type { StoredMetadata } from './metadata/ledger-catalog.ts';
import { LedgerState, writeSetOf } from './metadata/ledger-metadata.ts';
import { type Copy, type Member, PendingEntry } from './pending-entry.ts';
import type { Services } from './services.ts';
import { NO_ENTRY } from './wire/entry.ts';
import { describeStatus, Status } from './wire/replies.ts';

/** Bookies close the connection at a frame of 5 MiB. */
export const MAX_ENTRY_BYTES = 2 * 1024 * 1024;
/** What may be sent and not yet acknowledged. Recovery reads and writes again at most twice this. */
const MAX_WINDOW_ENTRIES = 256;
const MAX_WINDOW_BYTES = 4 * 1024 * 1024;
/** How long appends wait for enough bookies. */
const MAX_STALL_MS = 10_000;
const STALL_POLL_MS = 100;
/** While a bookie is away, the least time between two looks at whether AutoRecovery has closed the ledger. */
const CLOSURE_CHECK_MS = 1000;

function holdsBack({ state, member }: Copy): boolean {
  return state === 'sent' && member.connection?.isFarBehind === true;
}

/**
 * Sends each entry to its write set, and acknowledges it once the ack quorum has it and all earlier ones are
 * acknowledged. Bookies answer after their journal is synced, whatever durability is asked for.
 */
export class BookKeeperLedgerWriter implements LedgerWriter, ClosureCheck {
  readonly #id: LedgerId;
  readonly #services: Services;
  #stored: StoredMetadata;
  #ensemble: readonly Member[];
  /** The entries that are not acknowledged yet are a list, of which those from `#firstUnsent` wait for the window. */
  #first: PendingEntry | undefined;
  #firstUnsent: PendingEntry | undefined;
  #last: PendingEntry | undefined;
  #entryCount = 0;
  #lastConfirmed = NO_ENTRY;
  #confirmedBytes = 0;
  #sentBytes = 0;
  #isChangingEnsemble = false;
  #stalledAtMs: number | undefined;
  #stallTimer: Timer | undefined;
  #checkedAtMs = Number.NEGATIVE_INFINITY;
  /** Why no more appends are taken. */
  #refusal: Error | undefined;
  /** Why an append has failed. A fence that no append has run into leaves the ledger whole, and is no failure. */
  #failure: Error | undefined;
  #closing: Promise<void> | undefined;

  constructor(id: LedgerId, stored: StoredMetadata, ensemble: readonly Member[], services: Services) {
    this.#id = id;
    this.#stored = stored;
    this.#ensemble = ensemble;
    this.#services = services;
  }

  get lastConfirmed(): number {
    return this.#lastConfirmed;
  }

  get closure(): ClosureCheck {
    return this;
  }

  /** AutoRecovery closes an open ledger that names a lost bookie, and only an append replaces that bookie. */
  get isDue(): boolean {
    if (this.#first || this.#refusal || !this.#ensemble.some(isAway)) return false;
    return this.#services.clock.nowMs() - this.#checkedAtMs >= CLOSURE_CHECK_MS;
  }

  async wasClosed(): Promise<boolean> {
    const { catalog, clock } = this.#services;
    const stored = await catalog.reload(this.#id).catch(() => this.#stored);
    this.#checkedAtMs = clock.nowMs();
    return stored?.metadata.state !== LedgerState.open;
  }

  append(parts: readonly Buffer[], _durability: Durability, tail?: TailChecksum): Promise<void> {
    let bytes = 0;
    for (const part of parts) bytes += part.length;
    if (bytes > MAX_ENTRY_BYTES) this.#refusal ??= new RangeError(`An entry of ${bytes} bytes is over the limit`);
    const refusal = this.#refusal;
    if (refusal) {
      if (isStorageError(refusal, 'FENCED')) this.#failure ??= refusal;
      return this.#drained().then(() => Promise.reject(refusal));
    }
    const entry = new PendingEntry(this.#entryCount++, parts, bytes, tail);
    if (this.#last) this.#last.next = entry;
    this.#last = entry;
    this.#first ??= entry;
    this.#firstUnsent ??= entry;
    this.#advance();
    return entry.outcome.promise;
  }

  async sync(): Promise<void> {
    if (this.#failure) throw this.#failure;
    await this.#last?.outcome.promise;
  }

  close(): Promise<void> {
    this.#refusal ??= new StorageError('CLOSED', `ledger ${this.#id} is closed`);
    this.#closing ??= this.#close().catch((error: unknown) => {
      this.#closing = undefined;
      throw error;
    });
    return this.#closing;
  }

  /** Refuses all that comes later, `close` included, and resolves once the appends under way have ended. */
  retire(reason: StorageError): Promise<void> {
    this.#refusal ??= reason;
    if (!this.#closing) {
      this.#closing = Promise.reject(reason);
      this.#closing.catch(() => {});
    }
    return this.#drained();
  }

  async #drained(): Promise<void> {
    await this.#last?.outcome.promise.catch(() => {});
  }

  async #close(): Promise<void> {
    await this.sync();
    const [lastEntry, ledgerBytes] = [this.#lastConfirmed, this.#confirmedBytes];
    // Every entry that was ever sent is acknowledged, so a recovery that is under way can only find the same end.
    const { metadata } = await this.#services.catalog.update(this.#id, this.#stored, (current) =>
      current.state === LedgerState.closed
        ? undefined
        : { ...current, state: LedgerState.closed, lastEntry, ledgerBytes },
    );
    if (metadata.lastEntry !== lastEntry) {
      throw new StorageError(
        'FENCED',
        `ledger ${this.#id} was closed at entry ${metadata.lastEntry}, not ${lastEntry}`,
      );
    }
  }

  #advance(): void {
    if (this.#isChangingEnsemble) return;
    while (this.#first && this.#canConfirm(this.#first)) this.#confirm(this.#first);
    while (this.#firstUnsent && this.#hasRoomFor(this.#firstUnsent)) this.#sendFirstTime(this.#firstUnsent);
    if (this.#first && this.#ensemble.some(isBroken)) this.#copeWithBrokenMembers(this.#first);
  }

  /** A bookie that is far behind sets the pace, which bounds what is kept for it. */
  #canConfirm(entry: PendingEntry): boolean {
    return entry.count('stored') >= this.#stored.metadata.ackQuorum && !entry.copies.some(holdsBack);
  }

  #confirm(entry: PendingEntry): void {
    this.#first = entry.next;
    if (!this.#first) this.#last = undefined;
    entry.next = undefined;
    this.#lastConfirmed = entry.id;
    this.#confirmedBytes += entry.payloadBytes;
    this.#stalledAtMs = undefined;
    for (const { state, member } of entry.copies) {
      if (state === 'failed') this.#services.repairer.noteMissing(this.#id, member.bookie, entry.id, entry.id);
      else if (state === 'sent' && member.connection) member.connection.behindBytes += entry.memoryBytes;
    }
    entry.releaseIfStoredEverywhere();
    entry.outcome.resolve();
  }

  #hasRoomFor(entry: PendingEntry): boolean {
    const windowBytes = this.#sentBytes - this.#confirmedBytes + entry.payloadBytes;
    return entry.id - this.#lastConfirmed <= MAX_WINDOW_ENTRIES && windowBytes <= MAX_WINDOW_BYTES;
  }

  #sendFirstTime(entry: PendingEntry): void {
    this.#firstUnsent = entry.next;
    this.#sentBytes += entry.payloadBytes;
    const [lastConfirmed, ledgerBytes] = [this.#lastConfirmed, this.#sentBytes];
    entry.encode({ ledgerId: this.#id, entryId: entry.id, lastConfirmed, ledgerBytes });
    this.#send(entry);
  }

  /** To each member of its write set that it has not gone to. What an earlier member in that place said is forgotten. */
  #send(entry: PendingEntry): void {
    writeSetOf(this.#ensemble, this.#stored.metadata.writeQuorum, entry.id).forEach((member, index) => {
      if (entry.copies[index]?.member === member) return;
      const copy: Copy = { member, state: isBroken(member) ? 'failed' : 'sent' };
      entry.copies[index] = copy;
      if (copy.state === 'failed') return;
      member.connection?.send(entry.request, ({ status }) => this.#answered(entry, copy, status));
    });
  }

  #answered(entry: PendingEntry, copy: Copy, status: number): void {
    const { bookie, connection } = copy.member;
    copy.state = status === Status.ok ? 'stored' : 'failed';
    if (status !== Status.ok) entry.neverRelease();
    if (entry.id <= this.#lastConfirmed && entry.copies.includes(copy)) {
      if (connection) connection.behindBytes -= entry.memoryBytes;
      if (status === Status.ok) entry.releaseIfStoredEverywhere();
      else this.#services.repairer.noteMissing(this.#id, bookie, entry.id, entry.id);
    }
    if (status === Status.fenced || status === Status.wrongKey) {
      this.#fail(new StorageError('FENCED', `ledger ${this.#id} was taken over, says bookie ${bookie.id}`));
    } else if (status !== Status.ok) {
      // Its other ledgers would fare no better, and this moves them all at once.
      connection?.end(`it refused an entry: ${describeStatus(status)}`);
    }
    this.#advance();
  }

  #copeWithBrokenMembers(first: PendingEntry): void {
    const { clock, placement } = this.#services;
    const { writeQuorum, ackQuorum } = this.#stored.metadata;
    const mended = mend(this.#ensemble, placement);
    if (!mended && writeQuorum - first.count('failed') >= ackQuorum) return;
    this.#stalledAtMs ??= clock.nowMs();
    if (clock.nowMs() - this.#stalledAtMs >= MAX_STALL_MS) {
      const reason = `fewer than ${ackQuorum} bookies took an entry within ${MAX_STALL_MS} ms`;
      this.#fail(new StorageError('WRITE_FAILED', `could not write to ledger ${this.#id}: ${reason}`));
    } else if (mended) {
      void this.#changeEnsemble(mended);
    } else {
      this.#stallTimer ??= clock.setTimer(STALL_POLL_MS, () => {
        this.#stallTimer = undefined;
        this.#advance();
      });
    }
  }

  /** Nothing is acknowledged meanwhile, since recovery may look for these entries in either ensemble. */
  async #changeEnsemble(ensemble: readonly Member[]): Promise<void> {
    this.#isChangingEnsemble = true;
    try {
      this.#stored = await recordEnsemble(this.#id, this.#stored, this.#lastConfirmed + 1, ensemble, this.#services);
      this.#ensemble = ensemble;
      for (let entry = this.#first; entry && entry !== this.#firstUnsent; entry = entry.next) this.#send(entry);
    } catch (cause) {
      const isTakenOver = isStorageError(cause, 'FENCED') || isStorageError(cause, 'NO_SUCH_LEDGER');
      const message = `could not write to ledger ${this.#id}: ${(cause as Error).message}`;
      this.#fail(new StorageError(isTakenOver ? 'FENCED' : 'WRITE_FAILED', message, { cause }));
    }
    this.#isChangingEnsemble = false;
    this.#advance();
  }

  #fail(error: StorageError): void {
    if (this.#first) this.#failure ??= error;
    this.#refusal ??= error;
    for (let entry = this.#first; entry; entry = entry.next) entry.outcome.reject(error);
    this.#first = undefined;
    this.#firstUnsent = undefined;
    this.#last = undefined;
  }
}
