import type { Principal } from '../../../broker/access.ts';
import type { Alarms } from '../../../broker/alarms.ts';
import type { Traffic } from '../../../broker/operations/traffic.ts';
import type { Clock } from '../../../storage/clock.ts';
import type { Logger } from '../../../storage/logger.ts';
import type { SerialQueue } from '../../../storage/serial-queue.ts';
import type { Address, BrokerView, ClientConnection } from '../../handler.ts';
import type { Channel } from '../channel/channel.ts';
import type { CounterHistory } from '../counter-history.ts';
import type { Forwarders } from '../forwarders/forwarders.ts';
import type { QueueOwner } from '../queues/queue.ts';
import type { Relays } from '../relay/relays.ts';
import type { ConnectionFaults, Line } from '../test-profile/connection-faults.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import type { VirtualHosts } from '../topology/virtual-hosts.ts';
import type { AmqpError, MethodId } from '../wire/errors.ts';
import type { FieldTable } from '../wire/field-value.ts';
import type { InputGate } from './input-gate.ts';
import type { Output } from './output.ts';

/** What all connections share. */
export interface Server {
  readonly broker: BrokerView;
  readonly properties: FieldTable;
  readonly virtualHosts: VirtualHosts;
  readonly forwarders: Forwarders;
  /** Only in a cluster. */
  readonly relays: Relays | undefined;
  readonly maxBodyBytes: number;
  /** On each connection. */
  readonly maxChannels: number;
  /** On each channel. */
  readonly maxUnacknowledged: number;
  /** For queues that set no limit of their own. Negative is no limit. */
  readonly consumerTimeoutMs: number;
  /** Those that are open on this broker's virtual hosts, through any broker, until they have finished closing. */
  readonly connections: Set<Session>;
  readonly alarms: Alarms;
  readonly history: CounterHistory;
  readonly traffic: Traffic;
  /** Only under the test profile. */
  readonly faultsOn: ((line: Line) => ConnectionFaults) | undefined;
  /** Held by the transactions of all connections. */
  uncommittedBytes: number;
  isStopping: boolean;
}

export interface Tuning {
  readonly maxChannels: number;
  readonly maxFrameBytes: number;
  readonly heartbeatSeconds: number;
}

/** What the handshake settles. */
export interface OpenRequest extends Tuning {
  readonly mechanism: string;
  readonly user: Principal;
  readonly virtualHost: string;
  readonly clientProperties: FieldTable;
  /** The address that the client connected to. */
  readonly local: Address;
}

export interface Login extends Omit<OpenRequest, 'virtualHost'> {
  readonly virtualHost: VirtualHost;
}

/** An open connection, as its channels see it. */
export interface Session extends Login, QueueOwner, Pick<ClientConnection, 'encryption' | 'certifiedName'> {
  readonly server: Server;
  /** As RabbitMQ names a connection: `127.0.0.1:40000 -> 127.0.0.1:5672`. */
  readonly name: string;
  readonly remote: Address;
  readonly connectedAtMs: number;
  readonly traffic: { readonly receivedBytes: number; readonly sentBytes: number };
  readonly messageClock: Clock;
  readonly logger: Logger;
  readonly output: Output;
  readonly gate: InputGate;
  readonly faults: ConnectionFaults | undefined;
  /** The channels' `basic.get`s take turns, or all would find the same room in the output and each fill it. */
  readonly gets: SerialQueue;
  /** The connection is ending: commands that were received still run, but nothing more is delivered. */
  isClosing: boolean;
  channels(): Channel[];
  /** Closes the connection with 320 and this reason, once what it has sent is carried out. */
  close(reason: string): void;
  /** Once the connection is closing, resolves when only its socket is left. It waits for no client. */
  closed(): Promise<void>;
  /** Closes the connection with this error. */
  fail(error: AmqpError, method: MethodId): void;
}
