/** For one client address, and for all of them together. */
export const MAX_WAITING_PER_ADDRESS = 256;
export const MAX_WAITING = 4096;

/** The password was not checked, so the client may try again. The message is fit for it. */
export class TooManyLoginsError extends Error {
  override readonly name = 'TooManyLoginsError';
}

/**
 * Runs slow hashes one at a time, since they share Node's four pool threads with the disk. Addresses take turns, so
 * one that guesses passwords delays another's login by one hash.
 */
export class HashingQueue {
  /** In the order of their turns. None is empty. */
  readonly #lanes = new Map<string, (() => Promise<void>)[]>();
  #waiting = 0;
  #isRunning = false;

  /** For a client that has not logged in. Rejects with `TooManyLoginsError`. */
  async runForLogin<Result>(address: string, hash: () => Promise<Result>): Promise<Result> {
    if ((this.#lanes.get(address)?.length ?? 0) >= MAX_WAITING_PER_ADDRESS) {
      throw new TooManyLoginsError(`${MAX_WAITING_PER_ADDRESS} logins from this address are waiting; try again`);
    }
    if (this.#waiting >= MAX_WAITING) throw new TooManyLoginsError(`${MAX_WAITING} logins are waiting; try again`);
    return this.run(address, hash);
  }

  /** Never refused, so that a flood of logins cannot keep an administrator from changing a password. */
  run<Result>(lane: string, hash: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      const jobs = this.#lanes.get(lane) ?? [];
      jobs.push(() => Promise.resolve().then(hash).then(resolve, reject));
      this.#lanes.set(lane, jobs);
      this.#waiting++;
      if (!this.#isRunning) void this.#drain();
    });
  }

  async #drain(): Promise<void> {
    this.#isRunning = true;
    // A map's iterator also visits what is set while it runs.
    for (const [lane, jobs] of this.#lanes) {
      const job = jobs.shift();
      this.#lanes.delete(lane);
      if (jobs.length > 0) this.#lanes.set(lane, jobs);
      this.#waiting--;
      await job?.();
    }
    this.#isRunning = false;
  }
}

/** One for the process, as the thread pool is. */
export const hashingQueue = new HashingQueue();
