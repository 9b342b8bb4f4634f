import { stringify } from 'yaml';
import { countOf, type FileResult, type TestResult } from './results.ts';

const OUTCOMES = ['passed', 'failed', 'not run'] as const;

const firstLine = (text: string): string => text.split('\n', 1)[0] ?? '';
const testsOf = (files: readonly FileResult[]): TestResult[] => files.flatMap(({ tests }) => tests);

export function summaryOf(tests: readonly TestResult[]): string {
  return OUTCOMES.map((outcome) => `${countOf(tests, outcome)} ${outcome}`).join(', ');
}

export function tapOf(files: readonly FileResult[]): string {
  const tests = files.flatMap((file) => file.tests.map((test) => ({ ...test, name: `${file.name}: ${test.name}` })));
  const lines = tests.map(({ name, outcome, detail }, index) => {
    const point = `ok ${index + 1} - ${firstLine(name).replaceAll(/[\\#]/g, '\\$&')}`;
    if (outcome !== 'failed') return outcome === 'passed' ? point : `${point} # SKIP ${detail}`;
    return `not ${point}\n${`---\n${stringify({ message: detail })}...`.replaceAll(/^/gm, '  ')}`;
  });
  return `${['TAP version 14', ...lines, `1..${tests.length}`].join('\n')}\n`;
}

/** XML 1.0 cannot hold most control characters at all, and a failure may quote any bytes. */
function xml(text: string): string {
  return text
    .replaceAll(/[^\t\n\r -\ud7ff\ue000-\ufffd\u{10000}-\u{10ffff}]/gu, '\ufffd')
    .replaceAll(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);
}

export function junitOf(files: readonly FileResult[]): string {
  const totals = (tests: readonly TestResult[]): string => {
    const seconds = tests.reduce((sum, test) => sum + test.seconds, 0).toFixed(3);
    return `tests="${tests.length}" failures="${countOf(tests, 'failed')}" skipped="${countOf(tests, 'not run')}" time="${seconds}"`;
  };
  const caseOf = (file: string, { name, outcome, seconds, detail }: TestResult): string => {
    const message = `message="${xml(firstLine(detail))}"`;
    const bodies = {
      passed: '',
      failed: `<failure ${message}>${xml(detail)}</failure>`,
      'not run': `<skipped ${message}/>`,
    };
    return `    <testcase classname="${xml(file)}" name="${xml(name)}" time="${seconds.toFixed(3)}">${bodies[outcome]}</testcase>`;
  };
  const suites = files.flatMap(({ name, tests }) => [
    `  <testsuite name="${xml(name)}" ${totals(tests)}>`,
    ...tests.map((test) => caseOf(name, test)),
    '  </testsuite>',
  ]);
  return `${['<?xml version="1.0" encoding="UTF-8"?>', `<testsuites ${totals(testsOf(files))}>`, ...suites, '</testsuites>'].join('\n')}\n`;
}

function table(heading: readonly string[], rows: readonly (readonly (string | number)[])[]): string {
  const cell = (text: string | number): string => firstLine(String(text)).replaceAll(/[\\`*_[\]<>|&~]/g, '\\$&');
  const line = (row: readonly (string | number)[]): string => `| ${row.map(cell).join(' | ')} |`;
  return [line(heading), `|${'---|'.repeat(heading.length)}`, ...rows.map(line)].join('\n');
}

export function markdownOf(files: readonly FileResult[], subject: string): string {
  const counts = files.map(({ name, tests }) => [name, ...OUTCOMES.map((outcome) => countOf(tests, outcome))]);
  const failures = files.flatMap(({ name, tests }) =>
    tests.filter(({ outcome }) => outcome === 'failed').map((test) => [name, test.name, test.detail]),
  );
  const sections = [
    '# Compatibility',
    `${subject}: ${summaryOf(testsOf(files))}.`,
    table(['Area', 'Passed', 'Failed', 'Not run'], counts),
    ...(failures.length > 0 ? ['## Failures', table(['Area', 'Test', 'Cause'], failures)] : []),
  ];
  return `${sections.join('\n\n')}\n`;
}
