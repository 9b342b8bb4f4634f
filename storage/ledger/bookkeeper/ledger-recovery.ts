import { StorageError } from '../../errors.ts';
import type { LedgerId } from '../ledger-store.ts';
import type { Bookie } from './bookies/bookie.ts';
import type { StoredMetadata } from './metadata/ledger-catalog.ts';
import {
  type LedgerMetadata,
  LedgerState,
  lastSegmentOf,
  withSegment,
  writeSetOf,
} from './metadata/ledger-metadata.ts';
import type { Services } from './services.ts';
import { firstVerdict } from './waiting.ts';
import { type EntryHeader, headerOf, isIntact, NO_ENTRY } from './wire/entry.ts';
import { isAbsent, Status } from './wire/replies.ts';
import { fencingReadRequest } from './wire/requests.ts';
import { WriteBack } from './write-back.ts';

/** The tail is read in waves of at most this much, going by the largest entry seen so far. */
const MAX_WAVE_ENTRIES = 512;
const MAX_WAVE_BYTES = 4 * 1024 * 1024;
/** About what the requests for one entry take, however small it is. */
const MIN_ENTRY_BYTES = 4096;

interface Fence {
  readonly isFenced: boolean;
  /** The last entry that the bookie has, if it sent an intact one. */
  readonly last?: Buffer;
}

/** One attempt to find where a ledger ends. The ledger is marked as in recovery, so its last ensemble is final. */
class Recovery {
  readonly #id: LedgerId;
  readonly #metadata: LedgerMetadata;
  readonly #services: Services;
  readonly #ensemble: Bookie[];
  /** So many of a write set leave too few for an ack quorum. */
  readonly #veto: number;
  #largestEntryBytes = MIN_ENTRY_BYTES;

  constructor(id: LedgerId, metadata: LedgerMetadata, services: Services) {
    this.#id = id;
    this.#metadata = metadata;
    this.#services = services;
    this.#ensemble = lastSegmentOf(metadata).bookies.map((bookie) => services.pool.get(bookie));
    this.#veto = metadata.writeQuorum - metadata.ackQuorum + 1;
  }

  /** Resolves to the closed ledger's metadata, which is someone else's if they closed it first. */
  async run(stored: StoredMetadata): Promise<LedgerMetadata> {
    const fences = this.#ensemble.map((bookie) => this.#fence(bookie));
    const seen = await this.#awaitFencing(fences);
    // All before the last segment was acknowledged, and its bookies never had it: they would deny it.
    const segmentStart = lastSegmentOf(this.#metadata).firstEntry;
    const start = Math.max(segmentStart, ...seen.map(({ lastConfirmed }) => lastConfirmed + 1));
    const highestSeen = Math.max(NO_ENTRY, ...seen.map(({ entryId }) => entryId));

    const writeBack = new WriteBack(this.#id, this.#metadata, this.#ensemble, this.#services);
    const last = (await this.#copyTail(start, highestSeen, writeBack)) ?? (await this.#readConfirmed(start - 1));
    const end = {
      state: LedgerState.closed,
      lastEntry: last?.entryId ?? NO_ENTRY,
      ledgerBytes: last?.ledgerBytes ?? 0,
    };
    const { metadata } = await this.#services.catalog.update(this.#id, stored, (current) =>
      current.state === LedgerState.closed ? undefined : { ...writeBack.segments.reduce(withSegment, current), ...end },
    );
    writeBack.reportMissingCopies();
    this.#reportLaggards(fences, segmentStart, start - 1);
    return metadata;
  }

  async #fence(bookie: Bookie): Promise<Fence> {
    const { status, body } = await bookie.ask('recovery', fencingReadRequest(this.#id));
    if (status !== Status.ok) return { isFenced: isAbsent(status) };
    return isIntact(body, this.#id) ? { isFenced: true, last: body } : { isFenced: true };
  }

  /** Waits until no write set is left that could acknowledge an entry, and not for the other bookies. */
  async #awaitFencing(fences: Promise<Fence>[]): Promise<EntryHeader[]> {
    const fenced = fences.map(() => false);
    const seen: EntryHeader[] = [];
    const isStopped = (_: boolean, entryId: number): boolean =>
      writeSetOf(fenced, this.#metadata.writeQuorum, entryId).filter(Boolean).length >= this.#veto;
    const isDone = await firstVerdict(fences, ({ isFenced, last }, index) => {
      fenced[index] = isFenced;
      if (last) seen.push(headerOf(this.#measured(last)));
      return fenced.every(isStopped) || undefined;
    });
    if (isDone) return seen;
    const silent = this.#ensemble.filter((_, index) => !fenced[index]).map(({ id }) => id);
    throw new StorageError('UNAVAILABLE', `could not fence ledger ${this.#id} without ${silent.join(' and ')}`);
  }

  /** Gives each entry from `start` its ack quorum, up to the first that cannot have had one. Resolves to the last. */
  async #copyTail(start: number, highestSeen: number, writeBack: WriteBack): Promise<EntryHeader | undefined> {
    let last: Buffer | undefined;
    for (let next = start; ; ) {
      // One past the highest that any bookie showed is nearly always the end. Beyond it the waves double.
      const expected = next <= highestSeen + 1 ? highestSeen + 2 - next : next - highestSeen;
      const length = Math.min(expected, MAX_WAVE_ENTRIES, Math.ceil(MAX_WAVE_BYTES / this.#largestEntryBytes));
      const bytes = length * this.#largestEntryBytes;
      const found = await this.#services.recoveryGate.run(bytes, () => this.#copyWave(next, length, writeBack));
      last = found.at(-1) ?? last;
      if (found.length < length) return last && headerOf(last);
      next += length;
    }
  }

  async #copyWave(firstEntry: number, length: number, writeBack: WriteBack): Promise<Buffer[]> {
    const found: Buffer[] = [];
    for (const reading of Array.from({ length }, (_, index) => this.#readUnconfirmed(firstEntry + index))) {
      const result = await reading;
      if (result === 'absent') break;
      if (result instanceof StorageError) throw result;
      found.push(this.#measured(result));
    }
    await writeBack.store(firstEntry, found);
    return found;
  }

  /**
   * Every read fences. A bookie that missed the first fence could otherwise deny an entry, and then take it from the
   * writer and complete its ack quorum.
   */
  async #readUnconfirmed(entryId: number): Promise<Buffer | 'absent' | StorageError> {
    const request = fencingReadRequest(this.#id, entryId);
    const holders = writeSetOf(this.#ensemble, this.#metadata.writeQuorum, entryId);
    let [denials, damaged] = [0, 0];
    const verdict = await firstVerdict(
      holders.map((bookie) => bookie.ask('recovery', request)),
      ({ status, body }): Buffer | 'absent' | undefined => {
        if (status === Status.ok && isIntact(body, this.#id, entryId)) return body;
        if (status === Status.ok) damaged++;
        return isAbsent(status) && ++denials >= this.#veto ? 'absent' : undefined;
      },
    );
    if (verdict) return verdict;
    const subject = `entry ${entryId} of ledger ${this.#id}`;
    return denials + damaged === holders.length
      ? new StorageError('CORRUPT', `every copy of ${subject} is damaged`)
      : new StorageError('UNAVAILABLE', `too few bookies answered to tell whether ${subject} was acknowledged`);
  }

  async #readConfirmed(entryId: number): Promise<EntryHeader | undefined> {
    if (entryId === NO_ENTRY) return undefined;
    const range = { firstEntry: entryId, lastEntry: entryId, maxBytes: 0 };
    const [entry] = await this.#services.reader.read(this.#id, this.#metadata, range);
    return headerOf(entry as Buffer);
  }

  /** The writer may have died owing a slow bookie some acknowledged entries. */
  #reportLaggards(fences: Promise<Fence>[], firstEntry: number, lastEntry: number): void {
    if (lastEntry < firstEntry) return;
    this.#ensemble.forEach(async (bookie, index) => {
      const { last } = await (fences[index] as Promise<Fence>);
      if (last && headerOf(last).entryId >= lastEntry) return;
      this.#services.repairer.noteLagging(this.#id, bookie, firstEntry, lastEntry);
    });
  }

  #measured(entry: Buffer): Buffer {
    this.#largestEntryBytes = Math.max(this.#largestEntryBytes, entry.length);
    return entry;
  }
}

/** Fences and closes a ledger, unless it is closed. Resolves to its number of entries. */
export async function recoverLedger(id: LedgerId, services: Services): Promise<number> {
  const { catalog } = services;
  let known = await catalog.lookUp(id);
  if (!known) {
    await catalog.forbidCreation(id);
    known = await catalog.reload(id);
  }
  if (!known) return 0;
  const stored = await catalog.update(id, known, (current) =>
    current.state === LedgerState.open ? { ...current, state: LedgerState.inRecovery } : undefined,
  );
  if (stored.metadata.state === LedgerState.closed) return stored.metadata.lastEntry + 1;
  try {
    return (await new Recovery(id, stored.metadata, services).run(stored)).lastEntry + 1;
  } catch (error) {
    // Someone else may have closed it, and its entries may since have left the bookies that were asked.
    const latest = await catalog.reload(id);
    if (!latest) return 0;
    if (latest.metadata.state === LedgerState.closed) return latest.metadata.lastEntry + 1;
    throw error;
  }
}
