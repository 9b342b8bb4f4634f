import { calls } from '../../zookeeper/calls.ts';
import type { Session } from '../../zookeeper/session.ts';
import { isZooKeeperError } from '../../zookeeper/zookeeper.ts';
import { Watchers } from '../watchers.ts';
import { DirectoryWatch } from './directory-watch.ts';
import { noSession } from './failures.ts';
import type { Layout } from './layout.ts';

/** Keeps one persistent watch for each watched parent, through every connection and session. */
export class SharedWatches {
  readonly #layout: Layout;
  readonly #watchers = new Watchers();
  readonly #byDirectory = new Map<string, DirectoryWatch>();
  #session: Session | undefined;

  constructor(layout: Layout) {
    this.#layout = layout;
  }

  /** Resolves once the watches are set in `session`, and what they missed has been reported. */
  async follow(session: Session): Promise<void> {
    this.#session = session;
    const armAll = (): Promise<void>[] => Array.from(this.#byDirectory.values(), (watch) => this.#arm(watch, session));
    let arming = session.isConnected ? armAll() : undefined;
    session.on('connected', () => {
      arming = armAll();
    });
    session.on('disconnected', () => {
      arming = undefined;
      for (const watch of this.#byDirectory.values()) watch.suspend(session.lastZxid);
    });
    session.on('watch', ({ type, path }) => {
      const slash = path.lastIndexOf('/');
      this.#byDirectory.get(path.slice(0, slash))?.hear(type, path.slice(slash + 1));
    });
    for (;;) {
      const awaited = arming;
      await Promise.all([session.retrying(calls.sync()), ...(awaited ?? [])]);
      if (awaited !== undefined && awaited === arming) return;
    }
  }

  add(parent: string, listener: (key: string) => void): () => void {
    const stopListening = this.#watchers.add(parent, listener);
    const directory = this.#layout.directoryOf(parent);
    const watch = this.#byDirectory.get(directory) ?? this.#begin(parent, directory);
    watch.listenerCount++;
    let isStopped = false;
    return () => {
      if (isStopped) return;
      isStopped = true;
      stopListening();
      if (--watch.listenerCount === 0) this.#end(watch, directory);
    };
  }

  /** Resolves once no later change to the children of a watched parent can be missed. */
  async begun(parent: string, session: Session): Promise<void> {
    const watch = this.#byDirectory.get(this.#layout.directoryOf(parent));
    while (watch?.hasBegun === false) {
      await watch.armed.catch((error) => {
        if (!isZooKeeperError(error, 'UNREACHABLE')) throw error;
      });
      if (!session.isLive) throw noSession();
      // Waits for the next connection, on which the watch is armed again.
      if (!watch.hasBegun) await session.retrying(calls.sync());
    }
  }

  #begin(parent: string, directory: string): DirectoryWatch {
    const watch = new DirectoryWatch(parent, directory, (key) => this.#watchers.notify(key));
    this.#byDirectory.set(directory, watch);
    const session = this.#session;
    if (session?.isConnected) void this.#arm(watch, session);
    else watch.suspend(session?.lastZxid ?? 0n);
    return watch;
  }

  #end(watch: DirectoryWatch, directory: string): void {
    this.#byDirectory.delete(directory);
    watch.suspend(0n);
    // If this fails the connection is lost, and the watch with it.
    if (this.#session?.isConnected) this.#session.send(calls.unwatch(directory)).catch(() => undefined);
  }

  /** A session that cannot watch is given up, or this broker would go on with a view that is out of date. */
  #arm(watch: DirectoryWatch, session: Session): Promise<void> {
    return watch.arm(session).catch((error: Error) => {
      if (session.isConnected && !isZooKeeperError(error, 'UNREACHABLE')) session.abandon(error.message);
    });
  }
}
