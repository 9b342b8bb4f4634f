import type { LedgerId } from '../ledger-store.ts';
import type { Journal } from './journal.ts';
import { encodeRecord, RecordKind } from './record.ts';

const IDS_PER_RESERVATION = 65_536;

/** Hands out ids from blocks that are reserved in the journal. A restart skips what is left of the block. */
export class LedgerIds {
  readonly #journal: Journal;
  #last: LedgerId;
  #limit: LedgerId;
  /** Undefined until the limit is on its way to the journal. */
  #reservation: Promise<void> | undefined = Promise.resolve();

  constructor(journal: Journal, limit: LedgerId) {
    this.#journal = journal;
    this.#last = limit;
    this.#limit = limit;
  }

  /** No id above this has been handed out. */
  get limit(): LedgerId {
    return this.#limit;
  }

  mayHaveIssued(id: LedgerId): boolean {
    return id >= 1 && id <= this.#last;
  }

  async next(): Promise<LedgerId> {
    const id = ++this.#last;
    if (id > this.#limit) {
      this.#limit += IDS_PER_RESERVATION;
      this.#reservation = undefined;
    }
    this.#reservation ??= this.#reserve();
    await this.#reservation;
    return id;
  }

  async #reserve(): Promise<void> {
    try {
      await this.#journal.appendOwn(encodeRecord(RecordKind.ReserveIds, this.#limit, 0, []));
    } catch (error) {
      this.#reservation = undefined;
      throw error;
    }
  }
}
