/** Keeps in memory the metadata keys under one parent. */
export interface Follower {
  /** Reads them all. Called once, before any `refresh`. */
  load(): Promise<void>;
  /**
   * Reads one key again, which any broker may have put or deleted, this one included. It should take its turn among this
   * broker's own changes, or it could undo one. After a failure it is called again.
   */
  refresh(key: string): Promise<void>;
}

/** Keeps brokers in step on what each of them holds in memory, such as topics and users. */
export interface Definitions {
  /** Resolves once the follower has loaded, to the way to stop. On a single node it is never refreshed. */
  follow(parent: string, follower: Follower): Promise<() => void>;
  /**
   * After a commit: resolves once the other brokers' followers have refreshed these keys, so that a client can use the
   * change through any of them. It never fails, and gives up after a second on a broker that does not answer, which then
   * learns of the change later. Call it outside the turn that `refresh` waits for.
   */
  announce(keys: readonly string[]): Promise<void>;
}

export const singleNodeDefinitions: Definitions = {
  async follow(_, follower) {
    await follower.load();
    return () => {};
  },
  announce: async () => {},
};
