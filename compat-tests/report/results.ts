import { Parser, type Result } from 'tap-parser';
import { NEEDS_MANAGEMENT, NEEDS_OTHER_VHOST } from '../support/target.ts';

const MAX_DETAIL_CHARACTERS = 4000;

export interface TestResult {
  readonly name: string;
  readonly outcome: 'passed' | 'failed' | 'not run';
  readonly seconds: number;
  /** Why it failed or was not run. The first line stands alone. */
  readonly detail: string;
}

export interface FileResult {
  /** Such as `kafka/fetch`. */
  readonly name: string;
  readonly tests: readonly TestResult[];
}

type Event = readonly [type: string, value: unknown];

/** The innermost first, since that is the one which says what went wrong. */
function failuresIn(events: readonly Event[]): Result[] {
  return events.flatMap(([type, value]) => {
    if (type === 'child') return failuresIn(value as Event[]);
    return type === 'assert' && !(value as Result).ok ? [value as Result] : [];
  });
}

function verdictOn(failures: readonly Result[]): Pick<TestResult, 'outcome' | 'detail'> {
  const [first] = failures;
  if (!first) return { outcome: 'passed', detail: '' };
  if (first.name === NEEDS_MANAGEMENT || first.name === NEEDS_OTHER_VHOST) {
    return { outcome: 'not run', detail: 'needs --management' };
  }
  const { at, diff } = first.diag ?? {};
  // Most assertions have a name that says nothing, so the place goes in the line that the table shows.
  const lines = [at?.fileName ? `${first.name}, at ${at.fileName}:${at.lineNumber}` : first.name, diff].filter(Boolean);
  return { outcome: 'failed', detail: lines.join('\n').slice(0, MAX_DETAIL_CHARACTERS) };
}

/** A result for each top-level test of a file's output. A file that dies, or runs no test, gets a failure for that. */
export function resultsOf(output: string, hasExitedWell: boolean): TestResult[] {
  const tests: TestResult[] = [];
  let inner: Event[] = [];
  let hasPlan = false;
  for (const event of Parser.parse(output) as Event[]) {
    hasPlan ||= event[0] === 'plan';
    if (event[0] === 'child') inner = [event];
    if (event[0] !== 'assert') continue;
    const { name, time } = event[1] as Result;
    tests.push({ name, seconds: (time ?? 0) / 1000, ...verdictOn(failuresIn([...inner, event])) });
    inner = [];
  }
  const isExplained = hasExitedWell || tests.some(({ outcome }) => outcome !== 'passed');
  if (hasPlan && tests.length > 0 && isExplained) return tests;
  const detail = `it did not run to its end\n${output.slice(-MAX_DETAIL_CHARACTERS)}`;
  const isUnmet = output.includes(NEEDS_MANAGEMENT);
  const verdict = isUnmet
    ? ({ outcome: 'not run', detail: 'needs --management' } as const)
    : ({ outcome: 'failed', detail } as const);
  return [...tests, { name: 'the file as a whole', seconds: 0, ...verdict }];
}

export function countOf(tests: readonly TestResult[], outcome: TestResult['outcome']): number {
  return tests.filter((test) => test.outcome === outcome).length;
}
