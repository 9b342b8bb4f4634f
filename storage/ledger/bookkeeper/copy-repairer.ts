import type { Timer } from '../../clock.ts';
import { isStorageError } from '../../errors.ts';
import type { LedgerId } from '../ledger-store.ts';
import type { Bookie } from './bookies/bookie.ts';
import { holdersOf, type LedgerMetadata, LedgerState, segmentEndOf } from './metadata/ledger-metadata.ts';
import type { Services } from './services.ts';
import { describeStatus, isAbsent, Status } from './wire/replies.ts';
import { copyRequest, Flag, readRequest } from './wire/requests.ts';

const MAX_DEBTS = 100_000;
const ROUND_PAUSE_MS = 1000;
const STEP_BYTES = 1024 * 1024;
const STEP_ENTRIES = 512;
/** A debt that cannot be paid is looked at again after this long, and then after twice as long each time. */
const FIRST_REVIEW_MS = 60_000;
const MAX_REVIEW_MS = 3_600_000;

interface EntryRange {
  first: number;
  last: number;
}

/** Acknowledged entries of one ledger that one bookie ought to have. */
interface Debt {
  readonly id: LedgerId;
  readonly bookie: Bookie;
  missing?: EntryRange;
  /** The bookie has these up to some entry, and none after it. */
  lagging?: EntryRange;
  reviewAfterMs: number;
  reviewAtMs: number;
}

function union(range: EntryRange | undefined, first: number, last: number): EntryRange {
  return { first: Math.min(range?.first ?? first, first), last: Math.max(range?.last ?? last, last) };
}

/** The first entry in the range that the ledger has and that belongs on the bookie. */
function firstOwed(metadata: LedgerMetadata, bookie: Bookie, { first, last }: EntryRange): number | undefined {
  const end = metadata.state === LedgerState.closed ? Math.min(last, metadata.lastEntry) : last;
  for (let start = first; start <= end; start = segmentEndOf(metadata, start) + 1) {
    const stripeEnd = Math.min(end, segmentEndOf(metadata, start), start + metadata.ensembleSize - 1);
    for (let entryId = start; entryId <= stripeEnd; entryId++) {
      if (holdersOf(metadata, entryId).includes(bookie.id)) return entryId;
    }
  }
  return undefined;
}

/**
 * Gives a bookie the copies that it missed while it was down or slow, by reading them from the others. AutoRecovery does
 * not: it acts when a bookie is lost, and only by copying to another one. What stays unpaid is passed on to it.
 */
export class CopyRepairer {
  readonly #services: Omit<Services, 'repairer'>;
  readonly #debts = new Map<string, Debt>();
  /** Set from when a round is planned until it has ended. */
  #round: Timer | undefined;
  #hasOverflowed = false;
  /** Since there last were no debts. */
  #restoredCopies = 0;
  #isStopped = false;

  constructor(services: Omit<Services, 'repairer'>) {
    this.#services = services;
  }

  noteMissing(id: LedgerId, bookie: Bookie, first: number, last: number): void {
    const debt = this.#debtOf(id, bookie);
    if (debt) debt.missing = union(debt.missing, first, last);
  }

  /** The bookie may lack the end of this range. */
  noteLagging(id: LedgerId, bookie: Bookie, first: number, last: number): void {
    const debt = this.#debtOf(id, bookie);
    if (debt) debt.lagging = union(debt.lagging, first, last);
  }

  /** Passes every debt on to AutoRecovery. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#round?.cancel();
    if (this.#debts.size === 0) return;
    const { catalog, logger } = this.#services;
    logger.warn({ ledgers: this.#debts.size }, 'some ledgers still lack copies, and are left to AutoRecovery');
    const debts = [...this.#debts.values()];
    await Promise.allSettled(debts.map(({ id, bookie }) => catalog.markUnderReplicated(id, bookie.id)));
  }

  #debtOf(id: LedgerId, bookie: Bookie): Debt | undefined {
    const key = `${id} ${bookie.id}`;
    const known = this.#debts.get(key);
    if (known || this.#isStopped) return known;
    const { clock, logger } = this.#services;
    if (this.#debts.size >= MAX_DEBTS) {
      if (!this.#hasOverflowed) logger.error({ bookie: bookie.id }, 'too many ledgers lack copies to keep track of');
      this.#hasOverflowed = true;
      return undefined;
    }
    const debt = { id, bookie, reviewAfterMs: FIRST_REVIEW_MS, reviewAtMs: clock.nowMs() + FIRST_REVIEW_MS };
    this.#debts.set(key, debt);
    this.#round ??= clock.setTimer(ROUND_PAUSE_MS, () => void this.#runRounds());
    return debt;
  }

  /** Each debt gets one step in each round, so a large one holds up no other. */
  async #runRounds(): Promise<void> {
    const { clock, logger } = this.#services;
    for (let hasProgressed = true; hasProgressed; ) {
      hasProgressed = false;
      for (const [key, debt] of [...this.#debts]) {
        if (this.#isStopped) return;
        const isDue = clock.nowMs() >= debt.reviewAtMs;
        if (!isDue && !debt.bookie.appends) continue;
        try {
          if (isDue) await this.#review(debt);
          if (debt.bookie.appends) hasProgressed = (await this.#step(debt)) || hasProgressed;
        } catch (err) {
          if (isStorageError(err, 'NO_SUCH_LEDGER')) this.#debts.delete(key);
          logger.debug({ ledger: debt.id, bookie: debt.bookie.id, err }, 'could not restore copies');
        }
        if (!debt.missing && !debt.lagging) this.#debts.delete(key);
      }
    }
    const isIdle = this.#debts.size === 0 || this.#isStopped;
    this.#round = isIdle ? undefined : clock.setTimer(ROUND_PAUSE_MS, () => void this.#runRounds());
    if (this.#debts.size > 0) return;
    if (this.#restoredCopies > 0) logger.info({ copies: this.#restoredCopies }, 'the bookies have caught up');
    this.#restoredCopies = 0;
    this.#hasOverflowed = false;
  }

  /** Forgets what AutoRecovery or a deletion has settled, and makes the rest known. */
  async #review(debt: Debt): Promise<void> {
    const { catalog, clock, logger } = this.#services;
    const { id, bookie } = debt;
    debt.reviewAfterMs = Math.min(2 * debt.reviewAfterMs, MAX_REVIEW_MS);
    debt.reviewAtMs = clock.nowMs() + debt.reviewAfterMs;
    const metadata = (await catalog.reload(id))?.metadata;
    const isOwed = (range?: EntryRange) => metadata && range && firstOwed(metadata, bookie, range) !== undefined;
    if (!isOwed(debt.missing)) debt.missing = undefined;
    if (!isOwed(debt.lagging)) debt.lagging = undefined;
    if (!debt.missing && !debt.lagging) return;
    logger.warn({ ledger: id, bookie: bookie.id }, 'a ledger still lacks copies on a bookie');
    // AutoRecovery would fence an open ledger, and so fail an append.
    if (metadata?.state === LedgerState.closed) await catalog.markUnderReplicated(id, bookie.id);
  }

  /** Resolves to whether it got further. */
  async #step(debt: Debt): Promise<boolean> {
    const { id, bookie, lagging, missing } = debt;
    const metadata = (await this.#services.catalog.lookUp(id))?.metadata;
    if (!metadata) {
      debt.missing = undefined;
      debt.lagging = undefined;
    } else if (lagging) {
      const first = await this.#findFirstAbsent(debt, metadata, lagging);
      if (first <= lagging.last) this.noteMissing(id, bookie, first, lagging.last);
      if (debt.lagging === lagging) debt.lagging = undefined;
    } else if (missing) {
      // What is noted meanwhile starts a range of its own, so that this step cannot be taken to cover it.
      debt.missing = undefined;
      let next = missing.first;
      try {
        next = await this.#copySome(debt, metadata, missing);
      } finally {
        if (next <= missing.last) this.noteMissing(id, bookie, next, missing.last);
      }
    }
    return metadata !== undefined;
  }

  async #findFirstAbsent({ id, bookie }: Debt, metadata: LedgerMetadata, range: EntryRange): Promise<number> {
    let [low, high] = [range.first, range.last + 1];
    while (low < high) {
      const middle = Math.floor((low + high) / 2);
      const entryId = firstOwed(metadata, bookie, { first: middle, last: high - 1 });
      const status =
        entryId === undefined ? Status.noEntry : (await bookie.ask('read', readRequest(id, entryId))).status;
      if (status === Status.ok) low = (entryId as number) + 1;
      else if (isAbsent(status)) high = middle;
      else throw new Error(`the bookie answered a read with ${describeStatus(status)}`);
    }
    return low;
  }

  /** In order, so that what is left is at the end. Resolves to the entry to go on from. */
  async #copySome({ id, bookie }: Debt, metadata: LedgerMetadata, range: EntryRange): Promise<number> {
    const firstEntry = firstOwed(metadata, bookie, range);
    if (firstEntry === undefined) return range.last + 1;
    const lastEntry = Math.min(range.last, firstEntry + STEP_ENTRIES - 1);
    const entries = await this.#services.reader.read(id, metadata, { firstEntry, lastEntry, maxBytes: STEP_BYTES });
    const writes = entries.map(async (entry, index) => {
      if (!holdersOf(metadata, firstEntry + index).includes(bookie.id)) return;
      const { status } = await bookie.ask('recovery', copyRequest(id, firstEntry + index, entry, Flag.none));
      if (status !== Status.ok) throw new Error(`the bookie answered a copy with ${describeStatus(status)}`);
      this.#restoredCopies++;
    });
    await Promise.all(writes);
    return firstEntry + entries.length;
  }
}
