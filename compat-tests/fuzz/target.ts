import { readdirSync } from 'node:fs';
import type { Dice } from './dice.ts';

/** One parser under test. Each file in `targets/` is one, and exports an `OpenTarget` named `open`. */
export interface FuzzTarget {
  /** Valid inputs, of every kind that the parser knows. The run fails unless each of them is accepted. */
  readonly samples: readonly Buffer[];
  /** Makes an input from a sample, which it must not change. By default `mutateBytes`. The place to mend checksums. */
  mutate?(sample: Buffer, dice: Dice): Buffer | Promise<Buffer>;
  /** Accepts the input by returning. Refuses it by returning false, or by throwing what `isRefusal` knows. */
  parse(input: Buffer): unknown;
  /** Whether this is the parser's own error. Anything else that is thrown is a finding. */
  isRefusal(error: unknown): boolean;
  /** A target that is this many times slower than a parser gets that share of the inputs. */
  readonly slowness?: number;
  /** Whether a sample is accepted depends on what came before it, so the samples are not tried as they are. */
  readonly isStateful?: boolean;
  close?(): Promise<void>;
}

/** The samples may depend on the dice and on nothing else, or a finding cannot be replayed. */
export type OpenTarget = (dice: Dice) => FuzzTarget | Promise<FuzzTarget>;

const TARGETS = new URL('./targets/', import.meta.url);

export function targetNames(): string[] {
  return readdirSync(TARGETS)
    .map((file) => file.replace(/\.ts$/, ''))
    .sort();
}

export function targetUrl(name: string): string {
  return new URL(`${name}.ts`, TARGETS).href;
}
