import type { Broker } from './brokers.ts';
import { ROWS, type Row } from './rows.ts';
import type { Durability, Protocol } from './workload.ts';

/** The rows of one protocol, and the brokers that run them: Headrace and then its peer, or one of them alone. */
export interface Comparison {
  protocol: Protocol;
  brokers: Broker[];
  rows: Row[];
  /** Those of `rows` that no peer runs. */
  oursOnly?: Row[];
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

/** The chosen rows by protocol, with the baselines that they need. */
export function planComparisons(
  rows: readonly Row[],
  isChosen: (row: Row) => boolean,
  brokersOf: (protocol: Protocol) => Broker[],
): Comparison[] {
  const baselines = new Set(rows.filter(isChosen).map(({ baseline }) => baseline));
  const isShared = (row: Row): boolean => isChosen(row) && row.baseline === undefined;
  return (['kafka', 'amqp'] as const)
    .map((protocol) => {
      const brokers = brokersOf(protocol);
      const isNeeded = brokers.some(isOurs) ? (row: Row) => isChosen(row) || baselines.has(row.name) : isShared;
      const needed = rows.filter((row) => row.protocol === protocol && isNeeded(row));
      return { protocol, brokers, rows: needed, oursOnly: needed.filter((row) => !isShared(row)) };
    })
    .filter(({ brokers, rows: needed }) => brokers.length > 0 && needed.length > 0);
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

function* turns({ protocol, rows: chosen, oursOnly = [] }: Comparison, broker: Broker, round: number): Generator<Turn> {
  const canRun = (row: Row): boolean => isOurs(broker) || (row.baseline === undefined && !oursOnly.includes(row));
  for (const durabilities of broker.processes) {
    const isServed = (row: Row): boolean => row.protocol === protocol && durabilities.includes(row.durability);
    const served = chosen.filter((row) => isServed(row) && canRun(row));
    // The time for warming a JVM is limited, so the rows that are judged have the first call on it.
    const rows = [...served.filter(({ targets }) => targets), ...served.filter(({ targets }) => !targets)];
    const warmUpRows = ROWS.filter((row) => row.warmsUp && isServed(row) && (isOurs(broker) || !row.baseline));
    const [durability] = durabilities;
    if (durability && rows.length > 0) yield { round, broker, protocol, durability, warmUpRows, rows };
  }
}

function isOurs({ name }: Broker): boolean {
  return name === 'headrace';
}
