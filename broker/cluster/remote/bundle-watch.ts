import { randomUUID } from 'node:crypto';
import { type LogChange, type Place, WATCH, WATCH_WAIT_MS, type WatchRequest } from './methods.ts';
import type { OwnerCalls } from './owner-calls.ts';

export interface WatchedLog {
  readonly id: string;
  readonly place: Place;
  onChange(change: LogChange): void;
}

interface Session {
  readonly id: string;
  nextStep: number;
}

/** One long poll for all the watched logs of a bundle. Whatever goes wrong, it starts a session afresh. */
export class BundleWatch {
  readonly #bundle: number;
  readonly #calls: OwnerCalls;
  readonly #isHere: () => boolean;
  readonly #logs = new Map<string, WatchedLog>();
  /** The ids of those that have come or gone since the last step. */
  readonly #untold = new Set<string>();
  #session: Session | undefined;
  #isStepDue = false;

  constructor(bundle: number, calls: OwnerCalls, isHere: () => boolean) {
    this.#bundle = bundle;
    this.#calls = calls;
    this.#isHere = isHere;
  }

  add(log: WatchedLog): void {
    this.#logs.set(log.id, log);
    this.#tellSoon(log.id);
  }

  drop(log: WatchedLog): void {
    if (this.#logs.delete(log.id)) this.#tellSoon(log.id);
  }

  #tellSoon(logId: string): void {
    this.#untold.add(logId);
    if (this.#isStepDue) return;
    this.#isStepDue = true;
    setImmediate(() => {
      this.#isStepDue = false;
      if (this.#untold.size > 0) void this.#step();
    });
  }

  async #step(): Promise<void> {
    const ids = [...(this.#session ? this.#untold : this.#logs.keys())];
    this.#untold.clear();
    if (this.#calls.hasEnded || (!this.#session && ids.length === 0)) return;
    this.#session ??= { id: randomUUID(), nextStep: 0 };
    const session = this.#session;
    const request: WatchRequest = {
      bundle: this.#bundle,
      sessionId: session.id,
      step: session.nextStep++,
      added: ids.flatMap((id) => this.#logs.get(id)?.place ?? []),
      dropped: ids.filter((id) => !this.#logs.has(id)),
      wantsTails: !this.#isHere(),
    };
    const changes = await this.#calls.toBundle(this.#bundle, WATCH, request, 2 * WATCH_WAIT_MS).catch(async () => {
      await this.#calls.pause();
      return null;
    });
    for (const change of changes ?? []) this.#logs.get(change.logId)?.onChange(change);
    if (this.#session !== session) return;
    if (!changes) this.#session = undefined;
    if (!changes || session.nextStep === request.step + 1) void this.#step();
  }
}
