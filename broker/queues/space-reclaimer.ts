import type { Clock, Timer } from '../../storage/clock.ts';
import type { Cursor } from '../../storage/cursor/cursor.ts';
import { isStorageError } from '../../storage/errors.ts';
import type { LedgerSummary } from '../../storage/log/ledger-chain.ts';
import type { SegmentedLog } from '../../storage/log/segmented-log.ts';
import type { Logger } from '../../storage/logger.ts';
import { leaderEpochOf, stampBatch } from '../../storage/records/batch.ts';
import { buildBatch } from '../../storage/records/batch-builder.ts';
import type { NewRecord, StoredRecord } from '../../storage/records/record.ts';
import { readRecords } from '../../storage/records/record-reader.ts';

export const RECLAIM_INTERVAL_MS = 1000;
/** After a failure, which is logged each time and may last until a restart. */
export const RECLAIM_RETRY_MS = 60_000;
/** Closing or rewriting a smaller ledger would cost more than it frees. */
const MIN_BYTES_WORTH_RECLAIMING = 64 * 1024;
/** A ledger is rewritten once no more than this share of its records is wanted, which bounds how often a byte is copied. */
const SPARSE_SHARE = 1 / 4;

/**
 * Gives back the space of a private log as its cursor moves: it deletes acknowledged ledgers, closes a drained one and
 * rewrites sparse ones, so that one stuck message pins no other. It holds a timer only while there is work.
 */
export class SpaceReclaimer {
  readonly #log: SegmentedLog;
  readonly #cursor: Cursor;
  readonly #clock: Clock;
  readonly #logger: Logger;
  /** The sparse ledgers at the last look. One that is still changing is left alone, since it will soon be spent anyway. */
  #lastSeen = new Map<LedgerSummary, string>();
  #timer: Timer | undefined;
  #retry: Timer | undefined;
  #isDeleting = false;
  #stopped = false;

  constructor(log: SegmentedLog, cursor: Cursor, clock: Clock, logger: Logger) {
    this.#log = log;
    this.#cursor = cursor;
    this.#clock = clock;
    this.#logger = logger;
  }

  /** Called for every acknowledgement, so it does little. */
  noteProgress(): void {
    const { floor } = this.#cursor;
    this.#log.uncacheBefore(floor);
    const oldest = this.#log.ledgers[0];
    if (!oldest || this.#stopped) return;
    this.#arm();
    // A fast queue fills many ledgers between two ticks of the timer.
    if (!oldest.open && floor >= oldest.totals.endOffset && !this.#isDeleting) {
      this.#isDeleting = true;
      this.#deleteSpent().then(
        () => {
          this.#isDeleting = false;
        },
        (error: unknown) => this.#report(error),
      );
    }
  }

  stop(): void {
    this.#stopped = true;
    this.#timer?.cancel();
    this.#retry?.cancel();
  }

  #arm(): void {
    if (this.#timer || this.#stopped) return;
    this.#timer = this.#clock.setTimer(RECLAIM_INTERVAL_MS, async () => {
      this.#retry?.cancel();
      const acknowledgedBefore = this.#cursor.acknowledgedCount;
      await this.#reclaim().catch((error: unknown) => {
        this.#lastSeen.clear();
        this.#report(error);
        if (!this.#stopped) this.#retry = this.#clock.setTimer(RECLAIM_RETRY_MS, () => this.#arm());
      });
      this.#timer = undefined;
      if (this.#lastSeen.size > 0 || this.#cursor.acknowledgedCount !== acknowledgedBefore) this.#arm();
    });
  }

  async #reclaim(): Promise<void> {
    const seen = new Map<LedgerSummary, string>();
    const settled: LedgerSummary[] = [];
    for (const ledger of this.#log.ledgers.filter((candidate) => this.#isSparse(candidate))) {
      const state = `${ledger.totals.endOffset} ${this.#wanted(ledger)}`;
      if (this.#lastSeen.get(ledger) === state) settled.push(ledger);
      else seen.set(ledger, state);
    }
    this.#lastSeen = seen;

    if (settled.some((ledger) => ledger.open)) await this.#log.roll();
    await this.#deleteSpent();
    this.#isDeleting = false;
    for (const ledger of settled) if (this.#isSparse(ledger) && this.#wanted(ledger) > 0) await this.#rewrite(ledger);
  }

  #wanted({ baseOffset, totals }: LedgerSummary): number {
    return this.#cursor.countUnacknowledged(baseOffset, totals.endOffset);
  }

  #isSparse(ledger: LedgerSummary): boolean {
    const { sizeBytes, recordCount } = ledger.totals;
    return sizeBytes >= MIN_BYTES_WORTH_RECLAIMING && this.#wanted(ledger) <= recordCount * SPARSE_SHARE;
  }

  async #deleteSpent(): Promise<void> {
    const spent = new Set(this.#log.ledgers.filter((ledger) => !ledger.open && this.#wanted(ledger) === 0));
    if (spent.size === 0) return;
    // Were the cursor to fall back over records that are gone, the queue would count messages that it does not have.
    await this.#cursor.sync();
    await this.#log.deleteLedgers((ledger) => spent.has(ledger));
  }

  async #rewrite(ledger: LedgerSummary): Promise<void> {
    const wanted = new Set<number>();
    const next = (offset: number): number => this.#cursor.nextUnacknowledged(offset);
    for (let offset = next(ledger.baseOffset); offset < ledger.totals.endOffset; offset = next(offset + 1)) {
      wanted.add(offset);
    }
    await this.#cursor.sync();
    await this.#log.rewrite(ledger, (batch) => keepRecords(batch, wanted));
  }

  #report(err: unknown): void {
    if (!isStorageError(err, 'CLOSED')) this.#logger.warn({ log: this.#log.id, err }, 'could not reclaim space');
  }
}

/** One batch for each run of wanted records. */
function keepRecords(batch: Buffer, wanted: ReadonlySet<number>): Buffer[] {
  const runs: StoredRecord[][] = [];
  for (const record of readRecords(batch)) {
    if (!wanted.has(record.offset)) continue;
    const run = runs.at(-1);
    if (run?.at(-1)?.offset === record.offset - 1) run.push(record);
    else runs.push([record]);
  }
  return runs.map((run) => {
    const kept = buildBatch(run.map((record) => copyOf(record)));
    stampBatch(kept, (run[0] as StoredRecord).offset, leaderEpochOf(batch));
    return kept;
  });
}

function copyOf(record: StoredRecord): NewRecord {
  return { timestampMs: record.timestampMs, key: record.key, value: record.value, headers: record.headers() };
}
