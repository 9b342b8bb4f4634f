import type { Clock, Timer } from '../../clock.ts';
import { StorageError } from '../../errors.ts';
import type { Logger } from '../../logger.ts';
import type { LedgerId, ReadRange } from '../ledger-store.ts';
import type { Bookie } from './bookies/bookie.ts';
import type { BookiePool } from './bookies/bookie-pool.ts';
import { type LedgerCatalog, noSuchLedger } from './metadata/ledger-catalog.ts';
import { holdersOf, type LedgerMetadata, segmentEndOf } from './metadata/ledger-metadata.ts';
import { ENTRY_HEADER_BYTES, isIntact } from './wire/entry.ts';
import { describeStatus, isAbsent, Status, splitBatch } from './wire/replies.ts';
import { batchReadRequest, Operation, type Request, readRequest } from './wire/requests.ts';

/** After this long without a word from a bookie, the next is asked as well. */
const SPECULATE_AFTER_MS = 200;
/** One that is busy answering gets longer, since asking twice under load only adds to the load. */
const SPECULATE_WHEN_BUSY_MS = 2000;
const MAX_READ_BYTES = 4 * 1024 * 1024;
const MAX_BATCH_ENTRIES = 4096;
/** A bookie counts headers against a batch's size, and leaves out the entry that would pass it. */
const BATCH_SLACK_BYTES = 4096;
const MAX_PIPELINED_READS = 64;

interface Miss {
  readonly bookie: string;
  readonly reason: string;
  /** Whether asking again cannot help. */
  readonly isFinal: boolean;
}

/** At least one entry, or else why each bookie gave none. */
type Outcome = { readonly entries: Buffer[] } | { readonly entries?: undefined; readonly misses: Miss[] };

/** The entries up to the one whose payload reaches `maxBytes`, and no further than `lastEntry`. */
function trim(entries: Buffer[], { firstEntry, lastEntry, maxBytes }: ReadRange): Buffer[] {
  let bytes = 0;
  const last = entries.findIndex((entry, index) => {
    bytes += entry.length - ENTRY_HEADER_BYTES;
    return bytes >= maxBytes || firstEntry + index === lastEntry;
  });
  return last < 0 ? entries : entries.slice(0, last + 1);
}

/** Reads acknowledged entries. An entry has only one content, so any intact copy is right, however old the metadata. */
export class LedgerReader {
  readonly #catalog: LedgerCatalog;
  readonly #pool: BookiePool;
  readonly #clock: Clock;
  readonly #logger: Logger;

  constructor(catalog: LedgerCatalog, pool: BookiePool, clock: Clock, logger: Logger) {
    this.#catalog = catalog;
    this.#pool = pool;
    this.#clock = clock;
    this.#logger = logger;
  }

  /** At least one entry, each with its header. */
  async read(id: LedgerId, metadata: LedgerMetadata, range: ReadRange): Promise<Buffer[]> {
    const canBatch = metadata.ensembleSize === metadata.writeQuorum && range.lastEntry > range.firstEntry;
    let outcome = await (canBatch ? this.#readBatch(id, metadata, range) : this.#readSingly(id, metadata, range));
    if (!outcome.entries) {
      // AutoRecovery may have moved the entries. Single reads also suit bookies that are too old for batches.
      const latest = await this.#catalog.reload(id);
      if (!latest) throw noSuchLedger(id);
      outcome = await this.#readSingly(id, latest.metadata, range);
    }
    if (outcome.entries) return trim(outcome.entries, range);
    const reasons = outcome.misses.map(({ bookie, reason }) => `${bookie}: ${reason}`).join(', ');
    const code = outcome.misses.every(({ isFinal }) => isFinal) ? 'CORRUPT' : 'UNAVAILABLE';
    throw new StorageError(code, `no bookie gave entry ${range.firstEntry} of ledger ${id} (${reasons})`);
  }

  #readBatch(id: LedgerId, metadata: LedgerMetadata, { firstEntry, lastEntry, maxBytes }: ReadRange): Promise<Outcome> {
    const count = Math.min(Math.min(lastEntry, segmentEndOf(metadata, firstEntry)) - firstEntry + 1, MAX_BATCH_ENTRIES);
    const bytes = Math.min(Math.ceil(maxBytes) + BATCH_SLACK_BYTES, MAX_READ_BYTES);
    return this.#askInTurn(metadata, batchReadRequest(id, firstEntry, count, bytes));
  }

  /** The first entry shows how many more are likely to fit, and those are asked for together. */
  async #readSingly(id: LedgerId, metadata: LedgerMetadata, range: ReadRange): Promise<Outcome> {
    const readOne = (entryId: number): Promise<Outcome> => this.#askInTurn(metadata, readRequest(id, entryId));
    const first = await readOne(range.firstEntry);
    if (!first.entries) return first;
    const { entries } = first;
    const payloadBytes = Math.max((entries[0] as Buffer).length - ENTRY_HEADER_BYTES, 1);
    const fitting = Math.ceil(Math.min(range.maxBytes, MAX_READ_BYTES) / payloadBytes) - 1;
    const length = Math.min(fitting, range.lastEntry - range.firstEntry, MAX_PIPELINED_READS);
    for (const reading of Array.from({ length }, (_, index) => readOne(range.firstEntry + 1 + index))) {
      const next = await reading;
      if (!next.entries) break;
      entries.push(...next.entries);
    }
    return { entries };
  }

  /** A ledger is read from the same bookie while that does well, so that the bookie's read-ahead is of use. */
  #inOrderOfPromise(metadata: LedgerMetadata, { ledgerId, entryId }: Request): Bookie[] {
    const isStriped = metadata.ensembleSize > metadata.writeQuorum;
    const ids = holdersOf(metadata, entryId);
    if (!isStriped) ids.push(...ids.sort().splice(0, ledgerId % ids.length));
    const doubt = (bookie: Bookie): number => 2 * Number(bookie.hasReadSlowly) + Number(!bookie.appends);
    return ids.map((id) => this.#pool.get(id)).sort((a, b) => doubt(a) - doubt(b));
  }

  /** Turns to the next holder when one fails or is slow, and takes the first good answer. */
  #askInTurn(metadata: LedgerMetadata, request: Request): Promise<Outcome> {
    const waiting = this.#inOrderOfPromise(metadata, request);
    const misses: Miss[] = [];
    let timer: Timer | undefined;
    return new Promise((resolve) => {
      const askNext = async (): Promise<void> => {
        const bookie = waiting.shift();
        if (!bookie) return;
        timer?.cancel();
        timer = this.#onceSlow(bookie, () => void askNext());
        const result = await this.#ask(bookie, request);
        if (!Array.isArray(result) && misses.push(result) < metadata.writeQuorum) return askNext();
        timer.cancel();
        waiting.length = 0;
        resolve(Array.isArray(result) ? { entries: result } : { misses });
      };
      void askNext();
    });
  }

  #onceSlow(bookie: Bookie, callback: () => void): Timer {
    let timer: Timer;
    const watch = (waitedMs: number, progress: number): void => {
      timer = this.#clock.setTimer(SPECULATE_AFTER_MS, () => {
        if (bookie.readProgress !== progress && waitedMs < SPECULATE_WHEN_BUSY_MS) {
          watch(waitedMs + SPECULATE_AFTER_MS, bookie.readProgress);
        } else {
          bookie.noteSlowRead();
          callback();
        }
      });
    };
    watch(SPECULATE_AFTER_MS, bookie.readProgress);
    return { cancel: () => timer.cancel() };
  }

  async #ask(bookie: Bookie, request: Request): Promise<Buffer[] | Miss> {
    const { ledgerId, entryId, operation } = request;
    const { status, body } = await bookie.ask('read', request);
    if (status !== Status.ok) return { bookie: bookie.id, reason: describeStatus(status), isFinal: isAbsent(status) };
    const entries = operation === Operation.batchRead ? splitBatch(body) : [body];
    const damaged = entries.findIndex((entry, index) => !isIntact(entry, ledgerId, entryId + index));
    if (damaged >= 0) {
      this.#logger.warn(
        { bookie: bookie.id, ledger: ledgerId, entry: entryId + damaged },
        'a bookie has a damaged copy',
      );
      entries.length = damaged;
    }
    return entries.length > 0 ? entries : { bookie: bookie.id, reason: 'damaged', isFinal: true };
  }
}
