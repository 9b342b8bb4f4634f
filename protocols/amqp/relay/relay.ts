import type { Duplex } from 'node:stream';
import type { Clock, Timer } from '../../../storage/clock.ts';
import { deferred } from '../../../storage/deferred.ts';
import type { ClientConnection } from '../../handler.ts';
import { Output } from '../connection/output.ts';
import { CLOSE_TIMEOUT_MS } from '../limits.ts';
import { AmqpError, NO_METHOD } from '../wire/errors.ts';
import { WholeFrames } from './whole-frames.ts';

export const OWNER_LOST = "lost the broker that serves this connection's vhost";

/**
 * Joins a client to the owner of its virtual host, which does all the rest, heartbeats included. Each side is read only
 * while the other takes what is written, so a relay holds a few chunks and one frame.
 */
export class Relay {
  readonly #client: ClientConnection;
  readonly #owner: Duplex;
  readonly #clock: Clock;
  readonly #frames: WholeFrames;
  readonly #farewell = deferred();
  readonly #onGone: () => void;
  #timer: Timer | undefined;
  #isEnding = false;
  #hasEnded = false;

  /** `unread` is what the client sent straight after `connection.open`. */
  constructor(client: ClientConnection, owner: Duplex, unread: Buffer, clock: Clock, onGone: () => void) {
    const { socket } = client;
    this.#client = client;
    this.#owner = owner;
    this.#clock = clock;
    this.#onGone = onGone;
    this.#frames = new WholeFrames(socket);
    owner.on('data', (chunk: Buffer) => this.#toClient(chunk)).on('drain', () => socket.resume());
    socket.on('data', (chunk: Buffer) => this.#toOwner(chunk)).on('drain', () => owner.resume());
    owner.once('close', () => this.#onSideClosed());
    socket.once('close', () => this.#onSideClosed());
    owner.resume();
    socket.resume();
    if (unread.length > 0) this.#toOwner(unread);
    if (owner.destroyed) this.end(OWNER_LOST);
  }

  /** Resolves once the client has been told that its connection is over, or has left. */
  get farewell(): Promise<void> {
    return this.#farewell.promise;
  }

  /** Leaves the owner this long to send its confirms and close the connection itself. */
  endWithin(delayMs: number, reason: string): void {
    if (this.#isEnding) return;
    this.#isEnding = true;
    this.#timer = this.#clock.setTimer(delayMs, () => this.end(reason));
  }

  /** Closes the connection with 320 unless the owner has closed it. What the client has sent so far still reaches the owner. */
  end(reason: string): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    this.#isEnding = true;
    const { socket, logger } = this.#client;
    if (socket.writable && !this.#frames.hasClosed) {
      logger.warn({ reason }, 'closing a relayed connection');
      const output = new Output(socket, () => {});
      output.send(0, 'connection.close', new AmqpError('CONNECTION_FORCED', reason).closeFields(NO_METHOD));
      output.flush();
    }
    // Input is read and dropped, lest a reset overtake what was written.
    for (const side of [socket, this.#owner]) side.end().resume();
    this.#timer?.cancel();
    this.#timer = this.#clock.setTimer(CLOSE_TIMEOUT_MS, () => {
      for (const side of [socket, this.#owner]) side.destroy();
    });
    this.#farewell.resolve();
  }

  /** Ends both sides at once, and says nothing to the client. */
  drop(): void {
    for (const side of [this.#client.socket, this.#owner]) side.destroy();
  }

  /** For a broker that stops, and destroys both sockets itself. */
  stop(reason: string): void {
    this.end(reason);
    this.#timer?.cancel();
  }

  #toOwner(chunk: Buffer): void {
    if (this.#owner.writable && !this.#owner.write(chunk)) this.#client.socket.pause();
  }

  #toClient(chunk: Buffer): void {
    const { socket, logger } = this.#client;
    if (!socket.writable) return;
    try {
      this.#frames.pass(chunk);
    } catch (err) {
      logger.error({ err }, 'could not read what another broker sent for a client');
      this.end(OWNER_LOST);
      return;
    }
    if (this.#frames.hasClosed) this.#farewell.resolve();
    // Not `writableNeedDrain`, which any large write sets even if the kernel has taken all of it.
    if (socket.writableLength >= socket.writableHighWaterMark) this.#owner.pause();
  }

  #onSideClosed(): void {
    this.end(OWNER_LOST);
    if (!this.#owner.destroyed || !this.#client.socket.destroyed) return;
    this.#timer?.cancel();
    this.#onGone();
  }
}
