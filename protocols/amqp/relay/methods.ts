import type { PeerMethod } from '../../../broker/peers.ts';
import type { Address, Encryption } from '../../handler.ts';
import type { Tuning } from '../connection/session.ts';

/** A client that has logged in to one broker, for the owner of its virtual host to answer its `connection.open`. */
export interface RelayHeader extends Tuning {
  readonly brokerId: number;
  /** Among that broker's relays. */
  readonly relayId: number;
  readonly virtualHost: string;
  readonly user: string;
  readonly mechanism: string;
  /** A field table. */
  readonly clientProperties: Buffer;
  readonly remote: Address;
  /** Where the client reached the relaying broker. */
  readonly local: Address;
  readonly isLoopback: boolean;
  /** Between the client and the relaying broker. */
  readonly encryption: Encryption | undefined;
  readonly certifiedName: string | undefined;
}

/** The stream carries the connection's bytes as they are, from those after `connection.open` on. */
export const RELAY: PeerMethod<RelayHeader, void> = { name: 'amqp.relay' };

/** A relaying broker stops. The owner closes its clients as if it were stopping itself, so that they get their confirms. */
export const DISMISS: PeerMethod<{ brokerId: number }, void> = { name: 'amqp.dismiss-relayed', isRepeatable: true };

/** The client has missed its heartbeats, and is to lose its socket with no close frame. */
export const DROP: PeerMethod<{ relayId: number }, void> = { name: 'amqp.drop-relayed', isRepeatable: true };

/** The owner has dropped a connection, which a relay cannot see while it waits for a client that does not read. */
export const DROPPED: PeerMethod<{ relayId: number }, void> = { name: 'amqp.relay-dropped', isRepeatable: true };
