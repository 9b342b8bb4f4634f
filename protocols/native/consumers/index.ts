import type { Session } from '../connection/session.ts';
import type { NativeContext } from '../context.ts';
import { SessionConsumers } from './session-consumers.ts';
import type { AutoSplit } from './strategies.ts';
import { SubscriptionTable } from './subscription-table.ts';

export type { AutoSplit };

/** The subscriptions of the whole handler. */
export interface Consumers {
  readonly table: SubscriptionTable;
  connect(session: Session): SessionConsumers;
  /** Closes the bundle's consumers, and resolves once their acknowledgements are durable. */
  release(bundle: number): Promise<void>;
  countIn(bundle: number): number;
  /** Called once every connection has been closed. */
  stop(): Promise<void>;
}

export function startConsumers(context: NativeContext, autoSplit: AutoSplit = 'consistent-hashing'): Consumers {
  const table = new SubscriptionTable(context.broker);
  return {
    table,
    connect: (session) => new SessionConsumers(context, table, autoSplit, session),
    release: (bundle) => table.releaseBundle(bundle),
    countIn: (bundle) => table.consumerCountIn(bundle),
    stop: () => table.stop(),
  };
}
