/** What the parts of a short log take while it is awake. */
const BYTES_PER_AWAKE_LOG = 4096;
/** A log that was used is passed over once, so most take two looks. The third makes up for those that were busy. */
const LOOKS_PER_WAKING = 3;

export interface Restable {
  /** Packs its parts away, unless it is busy or has been used since the last call. Returns whether it did. */
  tryToRest(): boolean;
}

/** Holds the number of awake logs near a limit, by putting to rest those that have gone unused longest. */
export class AwakeLogs {
  readonly #maxCount: number;
  /** In the order in which they are to be looked at. */
  readonly #logs = new Set<Restable>();
  /** Stays at the front, because a new iterator would have to step over the places of all that were deleted. */
  #front: Iterator<Restable, undefined> | undefined;
  #looksDue = 0;

  constructor(maxBytes: number) {
    this.#maxCount = Math.floor(maxBytes / BYTES_PER_AWAKE_LOG);
  }

  add(log: Restable): void {
    this.#logs.add(log);
    if (this.#logs.size <= this.#maxCount) return;
    // On a turn of its own, so that no log is packed away beneath a caller who is in the middle of using it.
    if (this.#looksDue === 0) setImmediate(() => this.#shrink());
    this.#looksDue += LOOKS_PER_WAKING;
  }

  delete(log: Restable): void {
    this.#logs.delete(log);
    // An iterator that stands still keeps every table that its set has outgrown.
    if (this.#logs.size < this.#maxCount) this.#front = undefined;
  }

  #shrink(): void {
    for (; this.#looksDue > 0 && this.#logs.size > this.#maxCount; this.#looksDue--) {
      this.#front ??= this.#logs.values();
      const log = this.#front.next().value as Restable;
      this.#logs.delete(log);
      if (!log.tryToRest()) this.#logs.add(log);
    }
    this.#looksDue = 0;
  }
}
