import { firstIndexWhere } from '../../../storage/sorted.ts';
import type { LedgerOutline, PartitionLog } from '../reached-log.ts';

/** Counts the offsets that compaction has emptied, from the ledgers' summaries and so in whole ledgers only. */
export class CompactionGaps {
  readonly #log: PartitionLog;
  #ledgers: readonly LedgerOutline[] = [];
  /** For each ledger, the gaps in those before it. Each stands for the offsets up to the next one's base. */
  #gapsBefore: number[] = [];

  constructor(log: PartitionLog) {
    this.#log = log;
  }

  /** Never more than there are. */
  countBetween(start: number, end: number): number {
    if (this.#log.ledgers !== this.#ledgers) this.#recount();
    if (!this.#gapsBefore.at(-1)) return 0;
    const ledgers = this.#ledgers;
    const firstFrom = (offset: number): number =>
      firstIndexWhere(0, ledgers.length, (index) => (ledgers[index] as LedgerOutline).baseOffset >= offset);
    const from = firstFrom(start);
    const to = firstFrom(end + 1) - 1;
    return from < to ? (this.#gapsBefore[to] as number) - (this.#gapsBefore[from] as number) : 0;
  }

  #recount(): void {
    this.#ledgers = this.#log.ledgers;
    const firstOffset = this.#ledgers[0]?.baseOffset ?? 0;
    let recordsBefore = 0;
    this.#gapsBefore = this.#ledgers.map(({ baseOffset, totals }) => {
      const gaps = baseOffset - firstOffset - recordsBefore;
      recordsBefore += totals.recordCount;
      return gaps;
    });
  }
}
