export type Table = Record<string, unknown>;

/** Stands, in names and routing keys, for a prefix that is new each time that a sequence is played. */
export const PREFIX_MARK = '@';
export const CHANNEL_COUNT = 2;

/**
 * Any operation can be played in any state, so what is left of a sequence after removing some is a sequence too.
 * `nth` picks among a channel's unsettled deliveries or its consumers, wrapping around; with none, nothing is sent.
 */
export type Action =
  | { method: 'exchange.declare'; exchange: string; type: string; options: Table }
  | { method: 'exchange.delete'; exchange: string; options: Table }
  | { method: BindingMethod; source: string; destination: string; key: string; options: Table }
  | { method: 'queue.declare' | 'queue.delete' | 'basic.get'; queue: string; options: Table }
  | { method: 'queue.purge' | 'get until empty'; queue: string }
  | { method: 'basic.publish'; exchange: string; key: string; body: string; options: Table }
  | { method: 'basic.consume'; queue: string; tag: string; options: Table }
  | { method: 'basic.cancel'; nth: number }
  | { method: 'basic.qos'; count: number; global: boolean }
  | { method: SettleMethod; nth: number; options: { multiple?: boolean; requeue?: boolean } }
  | { method: 'ack an unknown tag' | 'basic.recover' | 'channel.close' | 'confirm.select' | TxMethod };

export type BindingMethod = 'queue.bind' | 'queue.unbind' | 'exchange.bind' | 'exchange.unbind';
export type SettleMethod = 'basic.ack' | 'basic.nack' | 'basic.reject';
export type TxMethod = 'tx.select' | 'tx.commit' | 'tx.rollback';
export type Operation = Action & { channel: number };

/** All that one operation caused, by where it was seen. Order is promised within a list, but not between lists. */
export type Outcome = Record<string, unknown[]>;

/** With sorted keys, so that equal values give equal text. */
export function canonical(value: unknown): string {
  return JSON.stringify(value, (_, each) =>
    each?.constructor === Object ? Object.fromEntries(Object.entries(each).sort(([a], [b]) => (a < b ? -1 : 1))) : each,
  );
}
