import type { Socket } from 'node:net';
import type { ClientIdentity, ConnectionSource, ListedConnection } from '../../broker/operations/connections.ts';
import { wallClock } from '../../storage/clock.ts';
import type { Logger } from '../../storage/logger.ts';
import { authorityOf, plainAddress } from './addresses.ts';
import { securityOf } from './socket-security.ts';

/** A client chooses its own name, of any length. */
const MAX_NAME_LENGTH = 256;

/** Only what the socket does not know. */
interface Facts {
  readonly serial: number;
  readonly sinceMs: number;
  user: string | undefined;
  client: string | undefined;
  virtualHost: string | undefined;
}

const addressOf = ({ remoteAddress = '', remotePort = 0 }: Socket): string =>
  authorityOf({ host: plainAddress(remoteAddress), port: remotePort });

/** Copied, since a slice would keep the whole string. */
const shortened = (name: string | undefined): string | undefined =>
  name && name.length > MAX_NAME_LENGTH ? Buffer.from(name.slice(0, MAX_NAME_LENGTH)).toString() : name;

/** One listener's sockets, and what operators see of them. */
export class OpenSockets implements ConnectionSource, Iterable<Socket> {
  readonly #protocol: string;
  readonly #logger: Logger;
  readonly #facts = new Map<Socket, Facts>();
  #acceptedCount = 0;

  constructor(protocol: string, logger: Logger) {
    this.#protocol = protocol;
    this.#logger = logger;
  }

  get openCount(): number {
    return this.#facts.size;
  }

  get acceptedCount(): number {
    return this.#acceptedCount;
  }

  [Symbol.iterator](): Iterator<Socket> {
    return this.#facts.keys();
  }

  add(socket: Socket): void {
    const serial = ++this.#acceptedCount;
    const sinceMs = wallClock.nowMs();
    this.#facts.set(socket, { serial, sinceMs, user: undefined, client: undefined, virtualHost: undefined });
  }

  delete(socket: Socket): void {
    this.#facts.delete(socket);
  }

  identify(socket: Socket, { user, client, virtualHost }: ClientIdentity): void {
    const facts = this.#facts.get(socket);
    if (!facts) return;
    facts.user = user ?? facts.user;
    facts.client = shortened(client) ?? facts.client;
    facts.virtualHost = virtualHost ?? facts.virtualHost;
  }

  list(): ListedConnection[] {
    return [...this.#facts]
      .filter(([socket]) => !socket.destroyed)
      .map(([socket, facts]) => ({
        ...facts,
        address: addressOf(socket),
        bytesIn: socket.bytesRead,
        bytesOut: socket.bytesWritten,
        tls: securityOf(socket)?.encryption.version,
      }));
  }

  close(serial: number, reason: string): boolean {
    for (const [socket, facts] of this.#facts) {
      if (facts.serial !== serial || socket.destroyed) continue;
      const fields = { protocol: this.#protocol, client: addressOf(socket), reason };
      this.#logger.warn(fields, "closed a connection at an operator's request");
      socket.destroy();
      return true;
    }
    return false;
  }
}
