import type { MetadataStore } from './metadata-store.ts';

/** What ephemeral keys live by. When one session is lost, the store starts another by itself. */
export interface MetadataSession {
  /**
   * False from a moment before the server could expire the session, even if no timer has had its turn since, as after a
   * pause of the process. Cheap enough to ask for every request.
   */
  readonly isLive: boolean;
  /**
   * Calls back with false when a session is lost, and then with true once a new one serves. By then the old one's
   * ephemeral keys are gone, and watches are set again. Returns the way to stop.
   */
  onChange(listener: (isLive: boolean) => void): () => void;
}

/**
 * A metadata store that several brokers use at once. Watches report every broker's changes, possibly merged or repeated,
 * and those that were missed between sessions.
 *
 * Within a session a commit's outcome is always known. One that fails with `WRITE_FAILED` has lost its session and may
 * have been applied. With no session, calls fail with `UNAVAILABLE`.
 */
export interface SharedMetadataStore extends MetadataStore {
  readonly session: MetadataSession;
  /** Makes later reads see every commit that any broker had completed before this call. */
  catchUp(): Promise<void>;
  /** As `watch`, but resolves only once no later change can be missed. */
  watchFromNow(parent: string, listener: (key: string) => void): Promise<() => void>;
}
