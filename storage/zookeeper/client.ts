import { deferred } from '../deferred.ts';
import type { Logger } from '../logger.ts';
import { ANY_VERSION, type Call, calls } from './calls.ts';
import type { Connection, Ticket } from './connection.ts';
import { blankTicket, dial, within } from './dial.ts';
import { Servers } from './servers.ts';
import { Session } from './session.ts';
import { type CreateMode, type ZNode, type ZooKeeper, ZooKeeperError, type ZooKeeperWatcher } from './zookeeper.ts';

/** How long `close` tries to tell a server. After that the session is left to expire. */
const CLOSE_LIMIT_MS = 2000;

export interface ZooKeeperOptions {
  /** Such as `zk1:2181,zk2:2181`. */
  readonly hosts: string;
  /** The servers may grant another. It is also how long the first connection may take. */
  readonly sessionTimeoutMs: number;
  readonly logger: Logger;
}

/** Runs `work` with a signal that is aborted after `limitMs`, and leaves no timer behind. */
async function limited<Result>(limitMs: number, work: (signal: AbortSignal) => Promise<Result>): Promise<Result> {
  const limit = new AbortController();
  const timer = setTimeout(() => limit.abort(), limitMs);
  return work(limit.signal).finally(() => clearTimeout(timer));
}

/** Keeps a session with an ensemble, starting the next when one is lost. */
export class ZooKeeperClient implements ZooKeeper {
  readonly logger: Logger;
  readonly #servers: Servers;
  readonly #timeoutMs: number;
  readonly #closed = new AbortController();
  readonly #childWatchers = new Map<string, Set<ZooKeeperWatcher>>();
  #session!: Session;
  #replaced = deferred();
  #replacing: Promise<void> | undefined;
  #closing: Promise<void> | undefined;

  private constructor({ hosts, sessionTimeoutMs, logger }: ZooKeeperOptions) {
    this.logger = logger;
    this.#servers = new Servers(hosts);
    this.#timeoutMs = sessionTimeoutMs;
  }

  static async connect(options: ZooKeeperOptions): Promise<ZooKeeperClient> {
    const { hosts, sessionTimeoutMs } = options;
    const client = new ZooKeeperClient(options);
    await limited(sessionTimeoutMs, (signal) => client.#startSession(signal)).catch((cause: Error) => {
      const problem = `no ZooKeeper server of ${hosts} gave a session within ${sessionTimeoutMs} ms`;
      const remedy = 'check the addresses, and that most of the ensemble is running';
      throw new ZooKeeperError('UNREACHABLE', `${problem}; ${remedy} (${cause.message})`, { cause });
    });
    return client;
  }

  /** The latest session, which may have ended. */
  get session(): Session {
    return this.#session;
  }

  /** Waits for as long as it takes. Undefined once the client is closed. */
  async liveSession(): Promise<Session | undefined> {
    while (!this.#session.isLive && !this.#closed.signal.aborted) await this.#replaced.promise;
    return this.#closed.signal.aborted ? undefined : this.#session;
  }

  async get(path: string): Promise<ZNode | undefined> {
    return (await this.#sessionInTime()).read(calls.get(path));
  }

  async children(path: string, watcher?: ZooKeeperWatcher): Promise<string[] | undefined> {
    const watch = watcher && (() => this.#childWatchers.set(path, new Set(this.#childWatchers.get(path)).add(watcher)));
    return (await this.#sessionInTime()).read(calls.children(path, watch));
  }

  create(path: string, data: Buffer, mode: CreateMode = 'persistent'): Promise<string> {
    return this.#write(calls.create(path, data, mode));
  }

  set(path: string, data: Buffer, ifVersion: number): Promise<number> {
    return this.#write(calls.set(path, data, ifVersion));
  }

  delete(path: string, ifVersion = ANY_VERSION): Promise<void> {
    return this.#write(calls.delete(path, ifVersion));
  }

  async sync(): Promise<void> {
    return (await this.#sessionInTime()).retrying(calls.sync());
  }

  /** Ends the session, so that its ephemeral nodes vanish. Watchers are not called. */
  close(): Promise<void> {
    this.#closing ??= this.#close();
    return this.#closing;
  }

  async #close(): Promise<void> {
    this.#closed.abort();
    this.#childWatchers.clear();
    this.#replaced.resolve();
    await this.#replacing;
    const session = this.#session;
    await limited(CLOSE_LIMIT_MS, (signal) => this.#retire(session.ticket, signal, session.release())).catch((err) =>
      this.logger.warn({ err }, 'could not close the ZooKeeper session, which is left to expire'),
    );
  }

  async #write<Result>(call: Call<Result>): Promise<Result> {
    return (await this.#sessionInTime()).send(call);
  }

  async #sessionInTime(): Promise<Session> {
    if (this.#session.isLive) return this.#session;
    const late = deferred<undefined>();
    const timer = setTimeout(() => late.resolve(undefined), this.#timeoutMs);
    const session = await Promise.race([this.liveSession(), late.promise]).finally(() => clearTimeout(timer));
    if (session !== undefined) return session;
    const isClosed = this.#closed.signal.aborted;
    throw new ZooKeeperError(
      'UNREACHABLE',
      isClosed ? 'the ZooKeeper client is closed' : 'ZooKeeper cannot be reached',
    );
  }

  async #startSession(signal: AbortSignal): Promise<void> {
    for (;;) {
      const { connection, granted } = await dial(this.#servers, blankTicket(this.#timeoutMs), 0n, signal);
      if (granted === undefined) continue;
      if (granted.timeoutMs !== this.#timeoutMs) {
        const timeouts = { askedMs: this.#timeoutMs, grantedMs: granted.timeoutMs };
        this.logger.warn(timeouts, "the session timeout is outside ZooKeeper's limits, so the granted one applies");
      }
      this.#follow(new Session(connection, granted, this.#servers, this.logger));
      return;
    }
  }

  #follow(session: Session): void {
    this.#session = session;
    session.on('watch', ({ type, path }) => {
      if (type === 'children' || type === 'deleted') this.#fireWatchers(path);
    });
    // Watches end with their connection. Whoever set one reads again, which sets the next.
    session.on('disconnected', () => {
      for (const path of this.#childWatchers.keys()) this.#fireWatchers(path);
    });
    session.on('ended', () => {
      if (!this.#closed.signal.aborted) this.#replacing = this.#replace(session);
    });
  }

  #fireWatchers(path: string): void {
    for (const watcher of this.#childWatchers.get(path) ?? []) queueMicrotask(watcher);
    this.#childWatchers.delete(path);
  }

  /** A lapsed session may live on at the servers, above all after their restart, so it is closed before the next. */
  async #replace(lost: Session): Promise<void> {
    const { signal } = this.#closed;
    try {
      await this.#retire(lost.ticket, signal);
      await this.#startSession(signal);
    } catch (error) {
      if (signal.aborted) return;
      throw error;
    }
    this.logger.info({}, 'started a new ZooKeeper session');
    this.#replaced.resolve();
    this.#replaced = deferred();
  }

  /** Resolves once a server has closed the session, or has said that it is gone. */
  async #retire(ticket: Ticket, signal: AbortSignal, last?: Connection): Promise<void> {
    const closeOver = (connection: Connection): Promise<boolean> =>
      within(connection, connection.send(calls.closeSession()), ticket.timeoutMs / 4, signal)
        .then(
          () => true,
          () => false,
        )
        .finally(() => connection.drop('the session is closed'));
    if (last !== undefined && (await closeOver(last))) return;
    for (;;) {
      const { connection, granted } = await dial(this.#servers, ticket, 0n, signal);
      if (granted === undefined || (await closeOver(connection))) return;
    }
  }
}

/** Fails with `UNREACHABLE` if no server gives a session within the timeout. */
export function connectZooKeeper(options: ZooKeeperOptions): Promise<ZooKeeperClient> {
  return ZooKeeperClient.connect(options);
}
