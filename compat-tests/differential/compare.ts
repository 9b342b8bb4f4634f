import { inspect } from 'node:util';
import { mayHaveParted } from './documented.ts';
import { canonical, type Operation, type Outcome } from './operations.ts';
import type { Pace, Player } from './play.ts';

/** Dead letters can pass through a queue and leave no trace, so a first difference is checked with more passes. */
const THOROUGH: Pace = { quietPasses: 8, patienceMs: 5000 };
const QUICK: Pace = { quietPasses: 1, patienceMs: 300 };
/** A difference counts as the subject's only if the reference does the same this many times. */
const REFERENCE_REPEATS = 4;
const MAX_SHRINK_PLAYS = 150;

export interface Players {
  reference: Player;
  subject: Player;
}

export interface Difference {
  /** Ends with the operation whose outcomes differ. */
  operations: Operation[];
  reference: Outcome;
  subject: Outcome;
  /** It follows a documented difference that cannot be hidden. */
  isDocumented: boolean;
}

export type Verdict =
  | { kind: 'same' }
  /**
   * `parted`: the same, up to a documented difference that cannot be hidden. `settled`: the same, given more passes.
   * `racy`: the reference does not agree with itself.
   */
  | { kind: 'parted' | 'settled' | 'racy' | 'different'; difference: Difference };

export async function compare(players: Players, operations: Operation[]): Promise<Verdict> {
  const first = await findDifference(players, operations, QUICK);
  if (!first) return { kind: 'same' };
  if (first.isDocumented) return { kind: 'parted', difference: first };
  const second = await findDifference(players, operations, THOROUGH);
  const difference = second && !second.isDocumented ? second : first;
  for (let repeat = 0; repeat < REFERENCE_REPEATS; repeat++) {
    const again = (await players.reference(difference.operations, THOROUGH))[difference.operations.length - 1] ?? {};
    if (canonical(again) !== canonical(difference.reference))
      return { kind: 'racy', difference: { ...difference, subject: again } };
  }
  return { kind: difference === second ? 'different' : 'settled', difference };
}

async function findDifference(players: Players, operations: Operation[], pace: Pace): Promise<Difference | undefined> {
  const expected = await players.reference(operations, pace);
  const actual = await players.subject(operations, { ...pace, expected });
  const index = expected.findIndex((outcome, step) => canonical(outcome) !== canonical(actual[step]));
  if (index < 0) return undefined;
  return {
    operations: operations.slice(0, index + 1),
    reference: expected[index] ?? {},
    subject: actual[index] ?? {},
    isDocumented: mayHaveParted(expected.slice(0, index + 1)),
  };
}

/** Removes runs of operations, then single options, for as long as the brokers still differ. */
export async function shrink(players: Players, difference: Difference): Promise<Difference> {
  let smallest = difference;
  let playsLeft = MAX_SHRINK_PLAYS;
  const stillDiffers = async (operations: Operation[]): Promise<boolean> => {
    const found = playsLeft-- > 0 && (await findDifference(players, operations, QUICK));
    if (!found || found.isDocumented) return false;
    smallest = found;
    return true;
  };
  for (const size of [8, 3, 1, 1]) {
    for (let end = smallest.operations.length - 1; end > 0; end = Math.min(end - size, smallest.operations.length - 1))
      await stillDiffers(smallest.operations.filter((_, index) => index < end - size || index >= end));
  }
  for (let index = 0; index < smallest.operations.length; index++) {
    for (const path of optionPaths(smallest.operations[index]))
      await stillDiffers(smallest.operations.map((each, at) => (at === index ? without(each, path) : each)));
  }
  return (await findDifference(players, smallest.operations, THOROUGH)) ?? difference;
}

function optionPaths(operation: Operation | undefined): string[][] {
  if (!operation || !('options' in operation)) return [];
  return Object.entries(operation.options).flatMap(([name, value]) =>
    name === 'arguments' ? Object.keys(Object(value)).map((key) => ['options', name, key]) : [['options', name]],
  );
}

function without<T>(value: T, [name = '', ...rest]: string[]): T {
  const { [name]: inner, ...others } = Object(value);
  return rest.length > 0 ? { ...others, [name]: without(inner, rest) } : others;
}

/** Is the same for differences that look alike, so that one fault does not fill a report. */
export function likenessOf({ operations, reference, subject }: Difference): string {
  const events = placesThatDiffer(reference, subject).map((place) => [place, reference[place], subject[place]]);
  const shape = JSON.stringify(events, (_, value) => (value?.constructor === Object ? Object.keys(value) : value));
  return `${operations.at(-1)?.method} ${shape.replace(/\d+/g, '')}`;
}

function placesThatDiffer(reference: Outcome, subject: Outcome): string[] {
  const places = Object.keys({ ...reference, ...subject });
  return places.filter((place) => canonical(reference[place]) !== canonical(subject[place]));
}

/** The operations, and then only the places where the last one's outcomes differ. */
export function describeDifference({ operations, reference, subject }: Difference): string {
  const show = (value: unknown): string => inspect(value, { depth: null, breakLength: Infinity, compact: true });
  const steps = operations.map(({ channel, method, ...fields }) => `  channel ${channel}  ${method}  ${show(fields)}`);
  const places = placesThatDiffer(reference, subject).flatMap((place) => [
    `  ${place}`,
    ...(reference[place] ?? ['nothing']).map((event) => `    reference  ${show(event)}`),
    ...(subject[place] ?? ['nothing']).map((event) => `    subject    ${show(event)}`),
  ]);
  return [...steps, 'The last operation gave:', ...places].join('\n');
}
