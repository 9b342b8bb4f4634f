function ignore(): void {}

/**
 * Orders changes to definitions, so that what a change has checked still holds when it applies. Additions to
 * different things cannot undo each other's checks, so they run together and the store gives them one sync.
 */
export class ChangeQueue {
  /** None of these promises rejects: a failure belongs to the caller of that change, and must not stop the next. */
  #lastExclusive: Promise<void> = Promise.resolve();
  /** The last unfinished addition to each subject, among those queued after `#lastExclusive`. */
  readonly #additions = new Map<string, Promise<void>>();

  /** Runs after every earlier change and before every later one. */
  exclusive<Result>(apply: () => Promise<Result>): Promise<Result> {
    const result = this.settled().then(apply);
    this.#additions.clear();
    this.#lastExclusive = result.then(ignore, ignore);
    return result;
  }

  /** Runs after the earlier exclusive changes, and the earlier additions to `subject` and to `needed`. */
  addition<Result>(subject: string, needed: string, apply: () => Promise<Result>): Promise<Result> {
    const earlier = [this.#lastExclusive, this.#additions.get(subject), this.#additions.get(needed)];
    const result = Promise.all(earlier).then(apply);
    const forget = (): void => {
      if (this.#additions.get(subject) === ended) this.#additions.delete(subject);
    };
    const ended = result.then(forget, forget);
    this.#additions.set(subject, ended);
    return result;
  }

  /** Resolves once the changes begun so far have ended. */
  async settled(): Promise<void> {
    await Promise.all([this.#lastExclusive, ...this.#additions.values()]);
  }
}
