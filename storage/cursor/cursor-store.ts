import type { Clock, Timer } from '../clock.ts';
import type { Durability } from '../ledger/ledger-store.ts';
import type { Logger } from '../logger.ts';
import { SerialQueue } from '../serial-queue.ts';
import type { CompactedStateLog } from '../state/compacted-state-log.ts';
import type { StateChange } from '../state/state-log.ts';
import type { Cursor } from './cursor.ts';
import { type CursorLog, type CursorSink, cursorKey, DurableCursor } from './durable-cursor.ts';

const RETRY_DELAY_MS = 1000;

export interface CursorStoreOptions {
  readonly durability: Durability;
  readonly clock: Clock;
  readonly logger: Logger;
}

/**
 * The durable cursors of one bundle. Their changes are written together, one write at a time, with no sync unless it
 * is asked for: an acknowledgement that a power cut loses only causes a redelivery.
 */
export class CursorStore implements CursorSink {
  readonly #state: CompactedStateLog;
  readonly #options: CursorStoreOptions;
  readonly #cursors = new Map<string, DurableCursor>();
  readonly #removed = new WeakSet<DurableCursor>();
  readonly #writes = new SerialQueue();
  #changed = new Set<DurableCursor>();
  #writeIsDue = false;
  #retry: Timer | undefined;
  #closed = false;

  constructor(state: CompactedStateLog, options: CursorStoreOptions) {
    this.#state = state;
    this.#options = options;
  }

  /** A new cursor stands at the start of its log. */
  open(log: CursorLog, name: string): Cursor {
    const key = cursorKey(log.id, name, 0);
    const cursor = this.#cursors.get(key) ?? new DurableCursor(log, name, this, (part) => this.#state.get(part));
    this.#cursors.set(key, cursor);
    return cursor;
  }

  /** Resolves once the removal is on disk. */
  async remove(logId: string, name: string): Promise<void> {
    const cursor = this.#cursors.get(cursorKey(logId, name, 0));
    if (cursor) {
      this.#cursors.delete(cursorKey(logId, name, 0));
      this.#changed.delete(cursor);
      this.#removed.add(cursor);
    }
    await this.#writes.run(() => {
      const tombstones: StateChange[] = [];
      for (let part = 0; this.#state.get(cursorKey(logId, name, part)); part++) {
        tombstones.push({ key: cursorKey(logId, name, part), value: null });
      }
      return this.#state.write(tombstones, 'os');
    });
    // Outside the turn, so that removals share a sync and no acknowledgement waits behind them.
    await this.#state.sync();
  }

  changed(cursor: DurableCursor): void {
    if (this.#changed.has(cursor) || this.#removed.has(cursor)) return;
    this.#changed.add(cursor);
    if (this.#writeIsDue) return;
    this.#writeIsDue = true;
    setImmediate(() => this.#writeInBackground());
  }

  save(): Promise<void> {
    return this.#options.durability === 'fsync' ? this.sync() : this.#write();
  }

  async sync(): Promise<void> {
    await this.#write();
    await this.#state.sync();
  }

  async close(): Promise<void> {
    for (const cursor of this.#cursors.values()) cursor.endDeliveries();
    this.#closed = true;
    this.#retry?.cancel();
    await this.#write();
  }

  #writeInBackground(): void {
    if (this.#closed) return;
    this.#write().catch((err: unknown) => {
      if (!this.#retry) this.#options.logger.error({ err }, 'could not store acknowledgements; trying again');
      this.#retry?.cancel();
      this.#retry = this.#options.clock.setTimer(RETRY_DELAY_MS, () => this.#writeInBackground());
    });
  }

  #write(): Promise<void> {
    return this.#writes.run(async () => {
      const taken = [...this.#changed].map((cursor) => ({ cursor, storedParts: cursor.storedParts }));
      this.#changed = new Set();
      this.#writeIsDue = false;
      try {
        const changes = taken.flatMap(({ cursor }) => cursor.takeChanges());
        await this.#state.write(changes, 'os');
        this.#retry?.cancel();
        this.#retry = undefined;
      } catch (error) {
        for (const { cursor, storedParts } of taken) {
          cursor.changesFailed(storedParts);
          if (!this.#removed.has(cursor)) this.#changed.add(cursor);
        }
        throw error;
      }
    });
  }
}
