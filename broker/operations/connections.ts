import type { Ownership } from '../ownership.ts';
import { OperationError } from './operation-error.ts';
import type { Remote } from './remote.ts';

export interface ClientIdentity {
  readonly user?: string;
  /** What the client calls itself. */
  readonly client?: string;
  readonly virtualHost?: string;
}

/** A client's connection, as its listener knows it. */
export interface ListedConnection extends ClientIdentity {
  /** Unique among the connections of one listener. */
  readonly serial: number;
  /** The client's host and port. */
  readonly address: string;
  readonly sinceMs: number;
  readonly bytesIn: number;
  readonly bytesOut: number;
  /** The version of TLS, if it has that. */
  readonly tls?: string | undefined;
}

export interface ConnectionSummary extends Omit<ListedConnection, 'serial'> {
  readonly id: string;
  readonly broker: number;
  readonly protocol: string;
}

/** One protocol's connections. The listener has its sockets anyway, so nothing is kept twice. */
export interface ConnectionSource {
  readonly openCount: number;
  /** Since the start. */
  readonly acceptedCount: number;
  list(): ListedConnection[];
  /** Returns whether there was such a connection. */
  close(serial: number, reason: string): boolean;
}

const ID = /^(\d+)\.(.+)\.(\d+)$/;

/** The clients of every protocol, on every broker. It checks no rights. */
export class Connections {
  readonly #sources = new Map<string, ConnectionSource>();
  readonly #ownership: Ownership;
  readonly #remote: Remote<Connections>;

  constructor(ownership: Ownership, remote: Remote<Connections>) {
    this.#ownership = ownership;
    this.#remote = remote;
  }

  /** This broker's, by protocol. */
  get sources(): ReadonlyMap<string, ConnectionSource> {
    return this.#sources;
  }

  register(protocol: string, source: ConnectionSource): void {
    this.#sources.set(protocol, source);
  }

  async list({ localOnly = false }: { readonly localOnly?: boolean } = {}): Promise<ConnectionSummary[]> {
    if (!localOnly) return (await this.#remote.onAll('list', { localOnly: true })).flat();
    const broker = this.#ownership.self.id;
    return [...this.#sources].flatMap(([protocol, source]) =>
      source
        .list()
        .map(({ serial, ...rest }) => ({ id: `${broker}.${protocol}.${serial}`, broker, protocol, ...rest })),
    );
  }

  /** Cuts a connection, as a failed network would. `reason` goes to the log. */
  async close(id: string, reason: string): Promise<void> {
    const [, brokerId, protocol = '', serial] = ID.exec(id) ?? [];
    const ownership = this.#ownership;
    const broker = ownership.brokers().find((each) => each.id === Number(brokerId));
    if (broker && broker.id !== ownership.self.id) return this.#remote.onBroker(broker, 'close', id, reason);
    if (broker && this.#sources.get(protocol)?.close(Number(serial), reason)) return;
    throw new OperationError('not_found', `there is no connection ${JSON.stringify(id)}`);
  }
}
