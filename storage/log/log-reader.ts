import type { BufferLoan } from '../buffer-loan.ts';
import { endOffsetOf, leaderEpochOf, maxTimestampOf, NO_TIMESTAMP } from '../records/batch.ts';
import { readAnyRecords } from '../records/record-reader.ts';
import { EntryKind } from './entry.ts';
import type { LedgerChain, LedgerSummary } from './ledger-chain.ts';
import { INDEX_SPACING_BYTES, type LedgerIndex } from './ledger-index.ts';
import { LedgerScanner } from './ledger-scanner.ts';
import type { AbortedTransaction, TimedOffset } from './log.ts';
import type { LogServices } from './log-services.ts';

/** Collects batches as `Log.read` promises: the first whatever its size, the rest within the limit. */
class Gathering {
  readonly batches: Buffer[] = [];
  bytesLeft: number;
  isFull = false;

  constructor(maxBytes: number) {
    this.bytesLeft = maxBytes;
  }

  offer(batch: Buffer): void {
    this.isFull ||= this.batches.length > 0 && batch.length > this.bytesLeft;
    if (this.isFull) return;
    this.batches.push(batch);
    this.bytesLeft -= batch.length;
  }

  /** Batches tend to be alike, so with less room than the last one took, another read would be wasted. */
  get wantsMore(): boolean {
    return !this.isFull && (this.batches.length === 0 || this.bytesLeft >= (this.batches.at(-1) as Buffer).length);
  }
}

/** Reads a log from its ledgers. */
export class LogReader {
  readonly #chain: LedgerChain;
  readonly #services: LogServices;
  readonly #openIndexOf: (ledger: LedgerSummary) => LedgerIndex | undefined;

  constructor(
    chain: LedgerChain,
    services: LogServices,
    openIndexOf: (ledger: LedgerSummary) => LedgerIndex | undefined,
  ) {
    this.#chain = chain;
    this.#services = services;
    this.#openIndexOf = openIndexOf;
  }

  async read(offset: number, maxBytes: number, loan?: BufferLoan): Promise<Buffer[]> {
    const gathering = new Gathering(maxBytes);
    let from = offset;
    for (let ledger = this.#chain.find(from); ledger && gathering.wantsMore; ledger = this.#chain.find(from)) {
      const wanted = from;
      from = ledger.totals.endOffset;
      await this.#scan(
        ledger,
        (index) => index.entryForOffset(wanted),
        async (scanner) => {
          while (!scanner.done && gathering.wantsMore) {
            const lead = gathering.batches.length === 0 ? INDEX_SPACING_BYTES : 0;
            for (const { kind, payload } of await scanner.next(Math.max(gathering.bytesLeft, 0) + lead, loan)) {
              if (kind === EntryKind.batch && endOffsetOf(payload) > wanted) gathering.offer(payload);
            }
          }
        },
      );
      // Retention may have overtaken this read. Going on would hide the gap from a reader that must be told of it.
      if (from < this.#chain.startOffset) break;
    }
    return gathering.batches;
  }

  async findByTime(timestampMs: number): Promise<TimedOffset | undefined> {
    const candidateAfter = (offset: number): LedgerSummary | undefined =>
      this.#chain.ledgers.find(({ totals }) => totals.endOffset > offset && totals.maxTimestampMs >= timestampMs);
    const { startOffset } = this.#chain;
    for (let ledger = candidateAfter(startOffset); ledger; ledger = candidateAfter(ledger.totals.endOffset)) {
      const found = await this.#scan(
        ledger,
        (index) => Math.max(index.entryForTime(timestampMs), index.entryForOffset(startOffset)),
        (scanner) => firstRecordFrom(scanner, startOffset, timestampMs),
      );
      if (found) return found;
    }
    return undefined;
  }

  async findLatestTimestamp(): Promise<TimedOffset | undefined> {
    const latest = this.#chain.ledgers.reduce((max, { totals }) => Math.max(max, totals.maxTimestampMs), NO_TIMESTAMP);
    return latest === NO_TIMESTAMP ? undefined : this.findByTime(latest);
  }

  async abortedBetween(fromOffset: number, toOffset: number): Promise<AbortedTransaction[]> {
    const lookups = this.#chain.ledgers
      .filter(({ totals }) => totals.endOffset > fromOffset && (totals.firstAbortedOffset ?? toOffset) < toOffset)
      .map((ledger) => this.#services.collector.whileReading(ledger.ledgerId, () => this.#indexOf(ledger)));
    const aborted = (await Promise.all(lookups)).flatMap((index) => index.abortedBetween(fromOffset, toOffset));
    return aborted.sort((a, b) => a.firstOffset - b.firstOffset);
  }

  async #indexOf(ledger: LedgerSummary): Promise<LedgerIndex> {
    return this.#openIndexOf(ledger) ?? this.#services.indexes.get(ledger);
  }

  /** Scans what is readable of a ledger at the time of the call, from the entry that `seek` picks. */
  #scan<T>(
    ledger: LedgerSummary,
    seek: (index: LedgerIndex) => number,
    consume: (scanner: LedgerScanner) => Promise<T>,
  ): Promise<T> {
    const { store, collector } = this.#services;
    const { ledgerId, entryCount } = ledger;
    // The index of so short a ledger is empty, and loading it would mean reading the ledger twice.
    const isUnindexed = ledger.totals.sizeBytes <= INDEX_SPACING_BYTES;
    return collector.whileReading(ledgerId, async () => {
      const firstEntry = isUnindexed ? 0 : seek(await this.#indexOf(ledger));
      return consume(new LedgerScanner(store, ledgerId, firstEntry, entryCount));
    });
  }
}

async function firstRecordFrom(
  scanner: LedgerScanner,
  offset: number,
  timestampMs: number,
): Promise<TimedOffset | undefined> {
  while (!scanner.done) {
    for (const { kind, payload } of await scanner.next(2 * INDEX_SPACING_BYTES)) {
      if (kind !== EntryKind.batch || maxTimestampOf(payload) < timestampMs) continue;
      const record = (await readAnyRecords(payload)).find(
        (each) => each.offset >= offset && each.timestampMs >= timestampMs,
      );
      if (record) return { offset: record.offset, timestampMs: record.timestampMs, epoch: leaderEpochOf(payload) };
    }
  }
  return undefined;
}
