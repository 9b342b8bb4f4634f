import type { Principal } from '../../../broker/access.ts';
import type { Clock } from '../../../storage/clock.ts';
import type { Logger } from '../../../storage/logger.ts';
import type { SerialQueue } from '../../../storage/serial-queue.ts';
import type { BrokerView } from '../../handler.ts';
import type { QueueOwner } from '../queues/queue.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import type { AmqpError, MethodId } from '../wire/errors.ts';
import type { FieldTable } from '../wire/field-value.ts';
import type { InputGate } from './input-gate.ts';
import type { Output } from './output.ts';

/** What all connections share. */
export interface Server {
  readonly broker: BrokerView;
  readonly properties: FieldTable;
  readonly virtualHosts: ReadonlyMap<string, VirtualHost>;
  /** On each channel. */
  readonly maxUnacknowledged: number;
  isStopping: boolean;
}

/** What the handshake settles. */
export interface Login {
  readonly user: Principal;
  readonly virtualHost: VirtualHost;
  readonly clientProperties: FieldTable;
  readonly maxChannels: number;
}

/** An open connection, as its channels see it. */
export interface Session extends Login, QueueOwner {
  readonly server: Server;
  readonly messageClock: Clock;
  readonly logger: Logger;
  readonly output: Output;
  readonly gate: InputGate;
  /** The channels' `basic.get`s take turns, or all would find the same room in the output and each fill it. */
  readonly gets: SerialQueue;
  /** The connection is ending: commands that were received still run, but nothing more is delivered. */
  isClosing: boolean;
  /** Closes the connection with this error. */
  fail(error: AmqpError, method: MethodId): void;
}
