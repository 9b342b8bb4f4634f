import type { Principal } from '../../../broker/access.ts';
import type { ClientConnection } from '../../handler.ts';
import type { TopicRights } from '../topics/topic-rights.ts';
import type { Command, CommandType } from '../wire/commands.ts';
import type { Refusal } from '../wire/errors.ts';

/** A connection whose CONNECT was accepted, as the handlers of its commands see it. */
export interface Session {
  readonly client: ClientConnection;
  readonly principal: Principal;
  readonly rights: TopicRights;
  /** Such as `Pulsar-Java-v4.2.4`. */
  readonly clientVersion: string;
  readonly isClosed: boolean;
  /** False while the client reads too slowly. Deliveries then wait for `ConnectionConsumers.resume`. */
  readonly hasRoom: boolean;
  /** Frames leave in call order, in one write for each turn. Does nothing once the connection is closed. */
  send(command: Command, content?: Buffer): void;
  /** Logs the failure of a command and answers it, as happens to whatever a handler throws. */
  refuse(command: Command, error: unknown): void;
}

/**
 * Handlers start in the order in which commands arrive, and the next does not wait for this one's promise. The connection
 * counts that promise against its limits, and waits for it when the broker stops. Only a SEND is ever given
 * `injected`, which is the error that a test wants for it.
 */
export type Handlers<Type extends CommandType> = {
  readonly [T in Type]: (command: Command<T>, content: Buffer, injected?: Refusal) => Promise<void> | void;
};
