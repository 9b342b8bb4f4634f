import { constants, existsSync } from 'node:fs';
import { open, readdir, rename, rm } from 'node:fs/promises';
import { resolve } from 'node:path';
import type { Clock, Timer } from '../clock.ts';
import { tryLock } from '../file-lock.ts';
import type { DiskLedgerStore } from '../ledger/local/local-ledger-store.ts';
import type { StoreSnapshot } from '../ledger/local/snapshot.ts';
import type { Logger } from '../logger.ts';
import type { LocalMetadataStore, MetadataSnapshot } from '../metadata/lmdb/lmdb-metadata-store.ts';
import { type Answer, encodePair, exchangeIds, exchangePath, MAX_STALL_MS } from './exchange.ts';

export const POLL_MS = 500;
/** The metadata is written out in pieces of this size, so that clients are served in between. */
const PIECE_CHARACTERS = 64 * 1024;

interface Stores {
  readonly ledgers: DiskLedgerStore;
  readonly metadata: LocalMetadataStore;
}

interface Granted {
  readonly id: string;
  readonly hold: StoreSnapshot['hold'];
  touchedMs: number;
  /** By the broker's own clock, which the time of day cannot upset. */
  progressAtMs: number;
}

/** When the request was last touched. Undefined if it is gone, or its command is. */
async function lastTouchOf(path: string): Promise<number | undefined> {
  const file = await open(path, constants.O_RDONLY | constants.O_NOFOLLOW | constants.O_NONBLOCK).catch(
    () => undefined,
  );
  try {
    return !file || tryLock(file, 'shared') ? undefined : (await file.stat()).mtimeMs;
  } finally {
    await file?.close();
  }
}

/** The broker's side of a backup: it holds one snapshot at a time, for as long as the command lives and gets on. */
export class BackupService {
  readonly #root: string;
  readonly #stores: Stores;
  readonly #clock: Clock;
  readonly #logger: Logger;
  readonly #refused = new Set<string>();
  #granted: Granted | undefined;
  #timer: Timer | undefined;
  #polling: Promise<void> | undefined;
  #isStopped = false;
  #isFailing = false;

  constructor(root: string, stores: Stores, { clock, logger }: { clock: Clock; logger: Logger }) {
    this.#root = root;
    this.#stores = stores;
    this.#clock = clock;
    this.#logger = logger;
    this.#pollLater();
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#timer?.cancel();
    await this.#polling;
    if (this.#granted) await this.#end(this.#granted.id, 'the broker is stopping');
  }

  #pollLater(): void {
    if (this.#isStopped) return;
    this.#timer = this.#clock.setTimer(POLL_MS, () => {
      this.#polling = this.#poll()
        .then(() => {
          this.#isFailing = false;
        })
        .catch((err: unknown) => {
          if (!this.#isFailing) this.#logger.warn({ err }, 'cannot see to backups');
          this.#isFailing = true;
        })
        .finally(() => this.#pollLater());
    });
  }

  async #poll(): Promise<void> {
    if (this.#granted) await this.#review(this.#granted);
    const ids = exchangeIds(await readdir(this.#root));
    for (const id of this.#refused) if (!ids.has(id)) this.#refused.delete(id);
    for (const id of ids) {
      if (id === this.#granted?.id) continue;
      const touchedMs = await lastTouchOf(exchangePath(this.#root, id, 'request'));
      if (touchedMs !== undefined && this.#refused.has(id)) continue;
      // An answer that this process did not give is for a snapshot that ended with another.
      if (touchedMs === undefined || existsSync(exchangePath(this.#root, id, 'answer'))) await this.#remove(id);
      else if (this.#granted) await this.#refuse(id, 'another backup is under way');
      else await this.#grant(id, touchedMs);
    }
  }

  async #review(granted: Granted): Promise<void> {
    const touchedMs = await lastTouchOf(exchangePath(this.#root, granted.id, 'request'));
    if (touchedMs === undefined) return this.#end(granted.id, 'its command has ended');
    if (touchedMs !== granted.touchedMs) Object.assign(granted, { touchedMs, progressAtMs: this.#clock.nowMs() });
    if (this.#clock.nowMs() - granted.progressAtMs > MAX_STALL_MS) return this.#end(granted.id, 'it has stalled');
    if (this.#stores.ledgers.reserve.shortage && granted.hold.isCostly)
      return this.#end(granted.id, 'the disk is full');
  }

  async #grant(id: string, touchedMs: number): Promise<void> {
    // In one turn, so that the two are what a crash at this moment would have left.
    const { checkpoint, journalDirectory, journal, hold } = this.#stores.ledgers.snapshot();
    this.#granted = { id, hold, touchedMs, progressAtMs: this.#clock.nowMs() };
    try {
      const metadata = this.#stores.metadata.snapshot();
      const grant = { checkpoint: checkpoint.toString('base64'), journalDirectory: resolve(journalDirectory), journal };
      await this.#answer(id, grant, metadata.pairs).finally(() => metadata.release());
      this.#logger.info({ backup: id }, 'holding a snapshot for a backup');
    } catch (err) {
      this.#logger.error({ backup: id, err }, 'could not take a snapshot for a backup');
      await this.#end(id, 'its answer could not be written');
    }
  }

  async #refuse(id: string, refusal: string): Promise<void> {
    this.#refused.add(id);
    await this.#answer(id, { refusal }, []);
  }

  async #answer(id: string, answer: Answer, pairs: MetadataSnapshot['pairs']): Promise<void> {
    const draft = exchangePath(this.#root, id, 'draft');
    // It holds password hashes. And a link that someone has put in its place is not followed.
    const file = await open(draft, 'wx', 0o600);
    try {
      let piece = `${JSON.stringify(answer)}\n`;
      for (const { key, value } of pairs) {
        piece += encodePair(key, value);
        if (piece.length < PIECE_CHARACTERS) continue;
        await file.writeFile(piece);
        piece = '';
      }
      await file.writeFile(piece);
    } finally {
      await file.close();
    }
    await rename(draft, exchangePath(this.#root, id, 'answer'));
  }

  /** The answer goes first, so that a command which still finds it knows that no file has changed. */
  async #end(id: string, reason: string): Promise<void> {
    await this.#remove(id);
    const hold = this.#granted?.hold;
    this.#granted = undefined;
    await hold?.release();
    this.#logger.info({ backup: id, reason }, "released a backup's snapshot");
  }

  async #remove(id: string): Promise<void> {
    for (const part of ['request', 'answer', 'draft'] as const) {
      await rm(exchangePath(this.#root, id, part), { force: true });
    }
  }
}
