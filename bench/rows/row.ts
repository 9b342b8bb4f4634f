import type { Durability, Protocol, Workload } from '../workload.ts';

/** A limit on Headrace's median over that of whatever the row is compared with. */
export type Target =
  { measure: 'throughput'; atLeast: number } | { measure: 'cpu' | 'p99' | 'peakMemory'; atMost: number };

export interface Row {
  /** Shown in the tables, and matched by `--only`. */
  name: string;
  protocol: Protocol;
  durability: Durability;
  messageBytes: number;
  workload: Workload;
  targets?: Target[];
  /** For work that no peer can do: the name of the row that it is compared with, both on Headrace. */
  baseline?: string;
  /** Also run, unmeasured, on each newly started broker, whichever rows were chosen. */
  warmsUp?: true;
}

export const KIB = 1024;

export function size(bytes: number): string {
  return bytes % KIB === 0 ? `${bytes / KIB} KiB` : `${bytes} B`;
}

export function count(amount: number, noun: string): string {
  return `${amount} ${noun}${amount === 1 ? '' : 's'}`;
}
