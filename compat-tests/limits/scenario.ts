import type { HeadraceProcess } from '../support/headrace-process.ts';

export const MIB = 2 ** 20;

/** A way to make a broker hold memory. Each gets a broker of its own. */
export interface Scenario {
  readonly name: string;
  /** What the broker's resident memory may grow by, beyond the budget. */
  readonly allowanceBytes: number;
  /** Resolves to what happened. */
  play(broker: HeadraceProcess): Promise<string>;
}
