import type { Handlers, Session } from '../connection/session.ts';
import type { NativeContext } from '../context.ts';

export type ConsumerCommandType =
  | 'subscribe'
  | 'flow'
  | 'ack'
  | 'redeliver'
  | 'seek'
  | 'getLastMessageId'
  | 'unsubscribe'
  | 'closeConsumer'
  | 'consumerStats';

/** The consumers of one connection. */
export interface ConnectionConsumers {
  /** A command without a handler closes the connection. */
  readonly handlers: Partial<Handlers<ConsumerCommandType>>;
  /** The session has room again. */
  resume(): void;
  /** The connection is gone. Handlers that are under way may still finish. */
  close(): void;
}

/** The subscriptions of the whole handler. */
export interface Consumers {
  connect(session: Session): ConnectionConsumers;
  /** Called once every connection has been closed. */
  stop(): Promise<void>;
}

export function startConsumers(_context: NativeContext): Consumers {
  return { connect: () => ({ handlers: {}, resume() {}, close() {} }), async stop() {} };
}
