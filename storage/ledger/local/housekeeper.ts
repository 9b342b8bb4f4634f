import type { Timer } from '../../clock.ts';
import { isStorageError } from '../../errors.ts';
import type { Mover, StoreParts } from './mover.ts';
import { shouldSealEarly } from './reclaim-policy.ts';

const TICK_MS = 1000;
/** On a full disk, acknowledgements live on the space that each tick wins back. */
const SHORTAGE_TICK_MS = 250;
/** The store is quiet after this many ticks in a row that each saw less than `QUIET_BYTES` written. */
const QUIET_TICKS = 2;
const QUIET_BYTES = 64 * 1024;
/** A longer journal is flushed on the way down, so that the next start has next to nothing to replay. */
const MAX_TAIL_AT_CLOSE_BYTES = 1024 * 1024;

/** Decides when the mover runs. Its one timer runs out a few ticks after the last write, unless the disk is full. */
export class Housekeeper {
  readonly #parts: StoreParts;
  readonly #mover: Mover;
  #timer: Timer | undefined;
  #working: Promise<void> | undefined;
  #tickDue = false;
  #reclaimDue = false;
  #bytesSinceTick = 0;
  #quietTicks = 0;
  #closing = false;

  constructor(parts: StoreParts, mover: Mover) {
    this.#parts = parts;
    this.#mover = mover;
    parts.journal.onWritten = (bytes, sealedFile) => {
      this.#bytesSinceTick += bytes;
      if (bytes > 0 || sealedFile) this.#setTimer();
      if (sealedFile) this.#wake();
    };
    parts.reserve.onChange(() => {
      this.#setTimer();
      // Appends that wait for a flush are now to be refused, or let past.
      parts.journal.resume();
    });
    // Takes up whatever the last process left undone.
    parts.journal.resume();
    this.#setTimer();
    this.#wake();
  }

  /** Sees the appends under way onto the disk, and leaves a short journal. */
  async close(): Promise<void> {
    const { journal, journalFiles } = this.#parts;
    this.#closing = true;
    this.#timer?.cancel();
    await this.#drain();
    await journalFiles.discardSpare();
    if (journalFiles.active.reused || journalFiles.active.end > MAX_TAIL_AT_CLOSE_BYTES) journal.requestSeal();
    await this.#drain();
    await journal.vouch();
    await this.#drain();
    await journal.syncWritten();
  }

  get #isFull(): boolean {
    return this.#parts.reserve.shortage !== undefined;
  }

  /** Whether space matters more than the work of winning it back. */
  get #quiet(): boolean {
    return this.#isFull || (this.#quietTicks >= QUIET_TICKS && this.#bytesSinceTick < QUIET_BYTES);
  }

  /** Appends may be waiting for a flush, and a flush may be set off by appends. */
  async #drain(): Promise<void> {
    const { journal } = this.#parts;
    do {
      this.#wake();
      await this.#working;
      await journal.drained();
    } while (this.#working !== undefined || (journal.backlogged && journal.failure === undefined));
  }

  #setTimer(): void {
    if (this.#closing || this.#parts.journal.failure !== undefined) return;
    this.#timer ??= this.#parts.settings.clock.setTimer(this.#isFull ? SHORTAGE_TICK_MS : TICK_MS, () => {
      this.#timer = undefined;
      this.#tickDue = true;
      this.#wake();
    });
  }

  #wake(): void {
    this.#working ??= this.#work();
  }

  async #work(): Promise<void> {
    const { journal, journalFiles } = this.#parts;
    await undefined;
    try {
      // Flushing comes round between any two other steps, since appends may be waiting for it.
      while (journal.failure === undefined) {
        const isStuck =
          journalFiles.all.length > 1 && !(await this.#ifRoom(this.#mover.flush(this.#quiet || this.#closing)));
        if (this.#tickDue && !this.#closing) await this.#tick();
        if (this.#reclaimDue && !this.#closing) this.#reclaimDue = await this.#ifRoom(this.#mover.reclaim(this.#quiet));
        if (!this.#closing) await this.#tendReserve(isStuck);
        const due = (this.#tickDue || this.#reclaimDue) && !this.#closing;
        if (!due && (isStuck || journalFiles.all.length === 1)) break;
      }
    } catch (error) {
      await this.#giveUpForNow(error);
    }
    this.#working = undefined;
  }

  /** False for a move that found no room. The others go on, since one of them may make some. */
  async #ifRoom(move: Promise<boolean>): Promise<boolean> {
    try {
      return await move;
    } catch (error) {
      if (!isStorageError(error, 'FULL')) throw error;
      await this.#mover.removeDrafts();
      return false;
    }
  }

  async #tendReserve(isFlushStuck: boolean): Promise<void> {
    const { journalFiles, reader, reserve } = this.#parts;
    const files = [...journalFiles.all, ...reader.ledgerFiles.map(({ summary }) => summary)];
    const isWhole = await reserve.replenish(files.reduce((sum, { liveBytes }) => sum + liveBytes, 0));
    if (this.#isFull && isWhole && !isFlushStuck) await reserve.endShortageIfRoom();
  }

  async #tick(): Promise<void> {
    const { journal, journalFiles, settings } = this.#parts;
    const idle = this.#bytesSinceTick === 0;
    this.#quietTicks = this.#bytesSinceTick < QUIET_BYTES ? this.#quietTicks + 1 : 0;
    this.#bytesSinceTick = 0;
    this.#tickDue = false;
    this.#reclaimDue = true;
    if (!idle || !this.#quiet || this.#isFull) this.#setTimer();
    if (this.#quiet) await journalFiles.discardSpare();
    if (idle) await journal.vouch();
    const { active } = journalFiles;
    // On a full disk, what was deleted is parted from the bulk of the file, which there may be no room to copy.
    const isWorthSealing = this.#isFull && active.deletedBytes >= settings.minReclaimBytes;
    if (isWorthSealing || active.sealed || shouldSealEarly(active, this.#quiet, settings)) journal.requestSeal();
  }

  /** A failed sync has stopped the store already. Any other failure has changed nothing, and may be tried again. */
  async #giveUpForNow(error: unknown): Promise<void> {
    const { journal, settings } = this.#parts;
    // Appends would otherwise wait without end.
    if (journal.backlogged) journal.stop(error);
    if (journal.failure === undefined) settings.logger.error({ err: error }, 'Could not move entries between files');
    await this.#mover
      .removeDrafts()
      .catch((err: unknown) => settings.logger.warn({ err }, 'Left an unused file behind'));
    this.#setTimer();
  }
}
