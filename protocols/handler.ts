import type { Duplex } from 'node:stream';
import type { Access } from '../broker/access.ts';
import type { Acls } from '../broker/acls/acls.ts';
import type { Alarms } from '../broker/alarms.ts';
import type { ArrivalBudget } from '../broker/arrival-budget.ts';
import type { Definitions } from '../broker/definitions.ts';
import type { Backpressure } from '../broker/memory-budget.ts';
import type { ClientIdentity } from '../broker/operations/connections.ts';
import type { Operations } from '../broker/operations/operations.ts';
import type { Address, BrokerNode, Ownership } from '../broker/ownership.ts';
import type { Peers } from '../broker/peers.ts';
import type { PrivateQueues } from '../broker/queues/private-queues.ts';
import type { Tokens } from '../broker/tokens/tokens.ts';
import type { TopicSubscriptions } from '../broker/topics/topic-subscriptions.ts';
import type { Topics } from '../broker/topics/topics.ts';
import type { Users } from '../broker/users/users.ts';
import type { Clock } from '../storage/clock.ts';
import type { Logger } from '../storage/logger.ts';
import type { MetadataStore } from '../storage/metadata/metadata-store.ts';
import type { StateLog } from '../storage/state/state-log.ts';
import type { HttpRoutes } from './http.ts';
import type { Interceptor, TestControls } from './interceptor.ts';

export type { Address, ClientIdentity };

/** A port that the broker listens on. */
export interface Listener extends Address {
  /** A handler's name, or `http`. */
  readonly protocol: string;
  /** Whether its clients speak TLS. */
  readonly isEncrypted?: boolean;
}

/** All that a handler sees of the broker. */
export interface BrokerView {
  /** Headrace's version. */
  readonly version: string;
  readonly logger: Logger;
  /** For timestamps, expiry and retention. */
  readonly messageClock: Clock;
  /** For heartbeats and timeouts. */
  readonly livenessClock: Clock;
  readonly topics: Topics;
  readonly subscriptions: TopicSubscriptions;
  readonly queues: PrivateQueues;
  /** For the handler's definitions, under keys whose first segment is the handler's name. A plug-in's start with `plugins/NAME/`. */
  readonly metadata: MetadataStore;
  readonly ownership: Ownership;
  readonly peers: Peers;
  readonly definitions: Definitions;
  readonly users: Users;
  readonly acls: Acls;
  readonly tokens: Tokens;
  readonly access: Access;
  readonly alarms: Alarms;
  readonly backpressure: Backpressure;
  readonly arrivals: ArrivalBudget;
  readonly operations: Operations;
  /** Only under the test profile. */
  readonly interceptor?: Interceptor | undefined;
  readonly listeners: readonly Listener[];
  /** The names that the operator has given the HTTP port. Any other may be a site's, pointed at this broker. */
  readonly httpHostNames: readonly string[];
  /** Whether a write or a sync has failed, after which the store takes no more until a restart. */
  hasStoreFailed(): boolean;
  /**
   * `metadata`, for the definitions that only a bundle's owner may change. Its commits fail with `NOT_OWNER` once this
   * broker has lost the bundle, even if it has it again. Throws the same if it does not have it now.
   */
  metadataOf(bundle: number): MetadataStore;
  /**
   * Opens one bundle's share of the handler's state. Until the bundle is released, every call with the same arguments
   * returns the same promise. For another broker's bundle it fails with `NOT_OWNER`.
   */
  stateLog(name: string, bundle: number): Promise<StateLog>;
}

/** What a TLS handshake settled on. */
export interface Encryption {
  /** Such as `TLSv1.3`. */
  readonly version: string;
  /** Such as `TLS_AES_256_GCM_SHA384`. */
  readonly cipher: string;
}

/** An accepted connection. */
export interface ClientConnection {
  /** Not yet flowing, with Nagle's algorithm off. The broker handles its `error` event; listen for `close`. */
  readonly socket: Duplex;
  readonly remote: Address;
  readonly isLoopback: boolean;
  /** Only over TLS, whose handshake is done. The socket carries plain bytes all the same. */
  readonly encryption?: Encryption | undefined;
  /** The common name in the client's certificate, if it showed one that the broker has verified. */
  readonly certifiedName?: string | undefined;
  /** Its lines name the protocol and the client's address. */
  readonly logger: Logger;
  /** Tells operators who this is, once it is known. A later call adds to an earlier one. */
  identify?(identity: ClientIdentity): void;
  /** Where this client can reach a broker's listener for this protocol. */
  advertisedAddress(broker: BrokerNode): Address;
}

export interface RunningProtocol {
  accept(connection: ClientConnection): void;
  readonly http?: HttpRoutes;
  /** Asked for only under the test profile. */
  testControls?(): Promise<TestControls>;
  /**
   * Finishes the writes under way, says goodbye to clients as the protocol has it, and cancels every timer. It must not
   * wait for clients: the broker gives sockets a moment to drain, and then destroys them.
   */
  stop(): Promise<void>;
}

/**
 * A protocol, as the broker sees it. The broker binds the port, calls `start`, hands every connection to `accept`, and
 * on shutdown stops listening, calls `stop` and closes the store.
 */
export interface ProtocolHandler {
  /** Names the protocol in logs, in `broker.endpoints` and in the ready file. */
  readonly name: string;
  /**
   * The handler copies what it needs of a `data` chunk before the event returns, and calls `resume()` to start reading.
   * The broker can then read into one buffer again and again.
   */
  readonly borrowsInput?: boolean;
  /** What clients are given to connect, from an authority such as `127.0.0.1:9092`. */
  endpoint(authority: string, isEncrypted: boolean): string;
  start(broker: BrokerView): Promise<RunningProtocol>;
}
