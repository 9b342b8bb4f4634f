import type { Broker } from './brokers.ts';
import { ROWS, type Row } from './rows.ts';
import type { Durability, Protocol } from './workload.ts';

/** The rows of one protocol, and the brokers that run them: Headrace and then its peer, or one of them alone. */
export interface Comparison {
  protocol: Protocol;
  brokers: Broker[];
  rows: Row[];
}

/** The life of one broker process. */
export interface Turn {
  round: number;
  broker: Broker;
  protocol: Protocol;
  /** What the process is started with, if that matters to it. */
  durability: Durability;
  warmUpRows: Row[];
  rows: Row[];
}

/** Each round runs every row once. Who goes first swaps, so that drift in the machine's speed favours nobody. */
export function* schedule(comparisons: Comparison[], rounds: number): Generator<Turn> {
  for (const comparison of comparisons) {
    for (let round = 1; round <= rounds; round++) {
      const { brokers } = comparison;
      for (const broker of round % 2 === 1 ? brokers : brokers.toReversed()) yield* turns(comparison, broker, round);
    }
  }
}

function* turns({ protocol, rows: chosen }: Comparison, broker: Broker, round: number): Generator<Turn> {
  for (const durabilities of broker.processes) {
    const isServed = (row: Row): boolean => row.protocol === protocol && durabilities.includes(row.durability);
    const rows = chosen.filter(isServed);
    const warmUpRows = ROWS.filter((row) => row.warmsUp && isServed(row));
    if (rows[0]) yield { round, broker, protocol, durability: rows[0].durability, warmUpRows, rows };
  }
}
