import type { Duplex } from 'node:stream';
import type { BrokerNode } from '../../../broker/ownership.ts';
import type { Timer } from '../../../storage/clock.ts';
import type { BrokerView, ClientConnection } from '../../handler.ts';
import type { Connection } from '../connection/connection.ts';
import { describeAddress } from '../connection/open-session.ts';
import type { OpenRequest } from '../connection/session.ts';
import { HANDSHAKE_TIMEOUT_MS } from '../limits.ts';
import { decodeTable } from '../wire/field-table.ts';
import { DISMISS, DROP, DROPPED, RELAY, type RelayHeader } from './methods.ts';

/** A client that another broker has taken as far as `connection.open`. */
export interface RelayedRequest {
  readonly request: OpenRequest;
  /** Has that broker drop it with no close frame, which a stream that just ended would get. Never rejects. */
  dropAtRelay(): Promise<void>;
}

/** Undefined if the broker is stopping, and has closed the socket. */
type Accept = (client: ClientConnection, relayed: RelayedRequest) => Connection | undefined;

interface Relayed {
  readonly connection: Connection;
  readonly brokerId: number;
  /** Runs while a broker that has only just started is not yet known to this one. */
  unknownFor: Timer | undefined;
}

/** The connections that other brokers pass on to this one. They last only while their broker is in the cluster. */
export class RelayedClients {
  readonly #broker: BrokerView;
  readonly #accept: Accept;
  readonly #clients = new Set<Relayed>();
  readonly #unwatch: () => void;

  constructor(broker: BrokerView, accept: Accept) {
    this.#broker = broker;
    this.#accept = accept;
    this.#unwatch = broker.ownership.onChange(() => this.#dropOrphans());
    broker.peers.serveStream(RELAY, (socket, header) => this.#add(socket, header));
    broker.peers.serve(DISMISS, async ({ brokerId }) => {
      for (const client of this.#clients) if (client.brokerId === brokerId) void client.connection.dismiss();
    });
  }

  stop(): void {
    this.#unwatch();
    for (const { unknownFor } of this.#clients) unknownFor?.cancel();
  }

  #add(socket: Duplex, header: RelayHeader): void {
    const { brokerId, relayId, remote, isLoopback, encryption, certifiedName, user, clientProperties, ...settled } =
      header;
    const { livenessClock } = this.#broker;
    const logger = this.#broker.logger.child({ client: describeAddress(remote), via: brokerId });
    const connection = this.#accept(
      { socket, remote, isLoopback, encryption, certifiedName, logger, advertisedAddress: () => header.local },
      {
        request: { ...settled, user: { name: user }, clientProperties: decodeTable(clientProperties) },
        dropAtRelay: () => this.#tell(header, DROP),
      },
    );
    if (!connection) return;
    const client: Relayed = { connection, brokerId, unknownFor: undefined };
    if (!this.#find(brokerId)) client.unknownFor = livenessClock.setTimer(HANDSHAKE_TIMEOUT_MS, () => drop(client));
    this.#clients.add(client);
    socket.once('close', () => {
      this.#clients.delete(client);
      client.unknownFor?.cancel();
      if (!socket.readableEnded) void this.#tell(header, DROPPED);
    });
  }

  async #tell({ brokerId, relayId }: RelayHeader, news: typeof DROP | typeof DROPPED): Promise<void> {
    const relaying = this.#find(brokerId);
    // A broker that cannot be told has troubles that end its relays anyway.
    if (relaying) await this.#broker.peers.call(relaying, news, { relayId }).catch(() => undefined);
  }

  #find(brokerId: number): BrokerNode | undefined {
    return this.#broker.ownership.brokers().find(({ id }) => id === brokerId);
  }

  /** A broker that is frozen or cut off closes no connection, and would keep its clients' deliveries and exclusive queues. */
  #dropOrphans(): void {
    const ids = new Set(this.#broker.ownership.brokers().map(({ id }) => id));
    for (const client of this.#clients) {
      if (ids.has(client.brokerId)) {
        client.unknownFor?.cancel();
        client.unknownFor = undefined;
      } else if (!client.unknownFor) {
        this.#clients.delete(client);
        drop(client);
      }
    }
  }
}

function drop({ connection }: Relayed): void {
  connection.drop({}, 'closing a connection whose relaying broker has left the cluster');
}
