import { inspect } from 'node:util';
import { Dice } from './dice.ts';
import { mutateBytes } from './mutate.ts';
import type { FuzzTarget, OpenTarget } from './target.ts';

/** Outside these shares, either the inputs do not get past the first check or the parser checks nothing. */
const MIN_ACCEPTED_SHARE = 0.02;
const MAX_ACCEPTED_SHARE = 0.98;
const MIN_INPUTS_FOR_SHARE = 20;
const MAX_FINDINGS = 10;
const MAX_SHOWN_BYTES = 2048;

export interface FeedPlan {
  /** Of the target's module. */
  readonly url: string;
  readonly seed: string;
  /** Before the target's slowness is allowed for. */
  readonly inputs: number;
  /** Feeds only the input of this number. */
  readonly at?: number;
}

export interface Finding {
  /** The input's number, unless the fault is not one input's. */
  readonly at?: number;
  readonly description: string;
}

export interface Tally {
  samples: number;
  inputs: number;
  accepted: number;
  readonly findings: Finding[];
}

export async function accepts(target: FuzzTarget, input: Buffer): Promise<boolean> {
  try {
    // A copy, since some parsers write to their input.
    return (await target.parse(Buffer.from(input))) !== false;
  } catch (error) {
    if (target.isRefusal(error)) return false;
    throw error;
  }
}

async function checkSamples(target: FuzzTarget): Promise<void> {
  for (const [index, sample] of target.samples.entries()) {
    if ((await target.parse(Buffer.from(sample))) === false) throw new Error(`sample ${index} is refused`);
  }
}

function checkShare({ inputs, accepted, findings }: Tally): void {
  const share = accepted / inputs;
  if (inputs < MIN_INPUTS_FOR_SHARE || (share >= MIN_ACCEPTED_SHARE && share <= MAX_ACCEPTED_SHARE)) return;
  findings.push({ description: `${accepted} of ${inputs} inputs were accepted, so the run shows nothing` });
}

/** Findings that differ only in their numbers are one. */
function kindOf(error: unknown): string {
  return inspect(error).split('\n', 2).join().replace(/\d+/g, '');
}

/** Feeds a target in this process, where nothing watches for hangs or memory. `before` is told each input's number. */
export async function feed(plan: FeedPlan, before: (at: number) => void = () => {}): Promise<Tally> {
  const { open } = (await import(plan.url)) as { open: OpenTarget };
  const target = await open(Dice.family(plan.seed, 'samples')(0));
  const { samples, mutate = mutateBytes, slowness = 1 } = target;
  const diceFor = Dice.family(plan.seed, 'inputs');
  const tally: Tally = { samples: samples.length, inputs: 0, accepted: 0, findings: [] };
  const kinds = new Set<string>();
  try {
    if (!target.isStateful) await checkSamples(target);
    const end = plan.at === undefined ? Math.ceil(plan.inputs / slowness) : plan.at + 1;
    for (let at = plan.at ?? 0; at < end && kinds.size < MAX_FINDINGS; at++) {
      before(at);
      const input = await mutate(samples[at % samples.length] as Buffer, diceFor(at));
      tally.inputs++;
      try {
        if (await accepts(target, input)) tally.accepted++;
      } catch (error) {
        if (kinds.has(kindOf(error))) continue;
        kinds.add(kindOf(error));
        const shown = input.toString('hex', 0, MAX_SHOWN_BYTES);
        tally.findings.push({ at, description: `${inspect(error)}\nThe input's ${input.length} bytes: ${shown}` });
      }
    }
  } finally {
    await target.close?.();
  }
  checkShare(tally);
  return tally;
}
