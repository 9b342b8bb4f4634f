import { EventEmitter } from 'node:events';
import { deferred } from '../deferred.ts';
import type { Logger } from '../logger.ts';
import { type Call, calls } from './calls.ts';
import type { Connection, Ticket, WatchEvent } from './connection.ts';
import { dial } from './dial.ts';
import type { Servers } from './servers.ts';
import { isZooKeeperError, ZooKeeperError } from './zookeeper.ts';

const BEATS_PER_TIMEOUT = 10;
/** Silence is counted in beats and not in time, so that a pause of this process is not held against the server. */
const MAX_SILENT_BEATS = 3;
/** The rest is a margin, as a follower tells the leader only now and then which sessions it has heard from. */
const LEASE_SHARE = 0.9;
const MAX_CALLS = 262_144;

interface SessionEvents {
  /** On a new connection, which has no watches. Calls made by a listener go before those that were waiting. */
  connected: [];
  disconnected: [];
  watch: [WatchEvent];
  ended: [];
}

/**
 * One ZooKeeper session, over as many connections as it takes. It holds a lease, counted from when the last request
 * that the leader answered was sent, and ends for good when that lapses. Replies come in order, so a call that gets
 * none also stops the lease from being renewed: no call outlasts it.
 */
export class Session extends EventEmitter<SessionEvents> {
  readonly ticket: Ticket;
  readonly id: bigint;
  readonly #servers: Servers;
  readonly #logger: Logger;
  readonly #ended = new AbortController();
  readonly #heartbeat: NodeJS.Timeout;
  #leaseTimer: NodeJS.Timeout | undefined;
  #leaseEndMs: number;
  #connection: Connection;
  #reconnected = deferred();
  #callCount = 0;
  #silentBeats = 0;
  #bytesReadAtBeat = 0;

  constructor(connection: Connection, ticket: Ticket, servers: Servers, logger: Logger) {
    super();
    this.ticket = ticket;
    this.id = ticket.id.readBigUInt64BE();
    this.#servers = servers;
    this.#logger = logger.child({ session: `0x${this.id.toString(16)}` });
    this.#connection = connection;
    this.#leaseEndMs = connection.openedAtMs + ticket.timeoutMs * LEASE_SHARE;
    this.#heartbeat = setInterval(() => this.#beat(), ticket.timeoutMs / BEATS_PER_TIMEOUT);
    this.#leaseTimer = setTimeout(() => this.#guardLease(), 0);
    this.#adopt(connection);
  }

  /** Never true again once it has been false. */
  get isLive(): boolean {
    return performance.now() < this.#leaseEndMs;
  }

  get isConnected(): boolean {
    return this.isLive && this.#connection.isOpen;
  }

  get lastZxid(): bigint {
    return this.#connection.lastZxid;
  }

  /** Waits for a connection, and sends the call at most once. */
  async send<Result>(call: Call<Result>): Promise<Result> {
    if (this.#callCount >= MAX_CALLS) {
      throw new ZooKeeperError('REFUSED', `${MAX_CALLS} calls are already waiting for ZooKeeper`);
    }
    this.#callCount++;
    try {
      while (this.isLive && !this.#connection.isOpen) await this.#reconnected.promise;
      if (!this.isLive) throw new ZooKeeperError('UNREACHABLE', 'the ZooKeeper session has ended');
      return await this.#transmit(call);
    } finally {
      this.#callCount--;
    }
  }

  /** For a call that may be repeated: sends it again after a lost connection, for up to the session's timeout. */
  async retrying<Result>(call: Call<Result>): Promise<Result> {
    const deadlineMs = performance.now() + this.ticket.timeoutMs;
    for (;;) {
      try {
        return await this.send(call);
      } catch (error) {
        if (!isZooKeeperError(error, 'UNREACHABLE') || !this.isLive || performance.now() > deadlineMs) throw error;
      }
    }
  }

  /** Undefined if there is no such node. */
  async read<Result>(call: Call<Result>): Promise<Result | undefined> {
    try {
      return await this.retrying(call);
    } catch (error) {
      if (isZooKeeperError(error, 'NO_NODE')) return undefined;
      throw error;
    }
  }

  /** Ends the session on this side. The caller takes over its last connection, to end it on the server's side too. */
  release(): Connection {
    if (this.#ended.signal.aborted) return this.#connection;
    this.#leaseEndMs = 0;
    this.#ended.abort();
    clearInterval(this.#heartbeat);
    clearTimeout(this.#leaseTimer);
    this.#connection.onEvent = () => undefined;
    this.#connection.onLost = () => undefined;
    this.#reconnected.resolve();
    if (this.#connection.isOpen) this.emit('disconnected');
    this.emit('ended');
    return this.#connection;
  }

  /** Gives the session up, after which the client closes it and starts the next. */
  abandon(reason: string): void {
    if (this.#ended.signal.aborted) return;
    this.#logger.warn({ reason }, 'the ZooKeeper session is lost');
    this.release().drop(reason);
  }

  async #transmit<Result>(call: Call<Result>): Promise<Result> {
    const sentAtMs = performance.now();
    const result = await this.#connection.send(call);
    if (!call.isRead) this.#renew(sentAtMs);
    return result;
  }

  #renew(sentAtMs: number): void {
    if (this.isLive) this.#leaseEndMs = Math.max(this.#leaseEndMs, sentAtMs + this.ticket.timeoutMs * LEASE_SHARE);
  }

  #guardLease(): void {
    if (this.isLive) this.#leaseTimer = setTimeout(() => this.#guardLease(), this.#leaseEndMs - performance.now());
    else this.abandon(`nothing was answered within the session's timeout of ${this.ticket.timeoutMs} ms`);
  }

  /** A `sync` and not a ping, which a follower would answer without the leader. */
  #beat(): void {
    if (!this.isConnected) return;
    const { bytesRead } = this.#connection;
    this.#silentBeats = bytesRead === this.#bytesReadAtBeat ? this.#silentBeats + 1 : 0;
    this.#bytesReadAtBeat = bytesRead;
    if (this.#silentBeats >= MAX_SILENT_BEATS) this.#connection.drop('it has stopped answering');
    else this.#transmit(calls.sync()).catch(() => undefined);
  }

  #adopt(connection: Connection): void {
    this.#connection = connection;
    this.#bytesReadAtBeat = 0;
    connection.onEvent = (event) => this.emit('watch', event);
    connection.onLost = (error) => void this.#reconnect(error.message);
    // Also brings this server up to any event that the last one reported, before it answers a read.
    this.#beat();
    if (!connection.isOpen) void this.#reconnect('the connection closed at once');
  }

  async #reconnect(reason: string): Promise<void> {
    this.#logger.warn({ reason }, 'lost the connection to ZooKeeper; reconnecting');
    this.emit('disconnected');
    const dialled = await dial(this.#servers, this.ticket, this.lastZxid, this.#ended.signal).catch(() => undefined);
    if (dialled === undefined) return;
    const { connection, granted } = dialled;
    if (granted === undefined) return this.abandon('the server has expired it');
    if (!this.isLive) return connection.drop('the session has ended');
    // A server with other limits changes the timeout, and a shorter one would outdate the lease.
    if (granted.timeoutMs < this.ticket.timeoutMs) {
      connection.drop('the session has ended');
      return this.abandon(`${connection.address} allows a timeout of only ${granted.timeoutMs} ms`);
    }
    this.#logger.info({ server: connection.address }, 'reconnected to ZooKeeper');
    this.#renew(connection.openedAtMs);
    this.#adopt(connection);
    if (!connection.isOpen) return;
    this.emit('connected');
    this.#reconnected.resolve();
    this.#reconnected = deferred();
  }
}
