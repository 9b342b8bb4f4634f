// Every client program prints these lines, with tabs between the fields. Other output is only shown on a failure.
//
//   plan  VERSION  COUNT         first: the client's version, and how many checks will follow
//   pass  AREA     NAME
//   fail  AREA     NAME  REASON

export interface CheckResult {
  area: string;
  name: string;
  failure?: string;
}

export interface ClientResult {
  client: string;
  version: string;
  checks: CheckResult[];
}

/** A program that breaks off, or exits badly, gets one more failed check, so that silence never counts as success. */
export function parseResult(client: string, stdout: string, badEnding?: string): ClientResult {
  const lines = stdout.split(/\r?\n/).map((line) => line.split('\t'));
  const [, version = 'unknown', planned] = lines.find(([kind]) => kind === 'plan') ?? [];
  const checks = lines.flatMap(([kind, area = '', name = '', ...reason]): CheckResult[] => {
    if (kind === 'pass') return [{ area, name }];
    return kind === 'fail' ? [{ area, name, failure: reason.join(' ') }] : [];
  });
  const isComplete = checks.length > 0 && checks.length === Number(planned);
  const shortfall = isComplete ? undefined : `reported ${checks.length} checks, and planned ${planned ?? 'none'}`;
  const failure = [badEnding, shortfall].filter(Boolean).join('; ');
  if (failure) checks.push({ area: 'program', name: 'runs to its end', failure });
  return { client, version, checks };
}

export function failuresOf(checks: CheckResult[]): CheckResult[] {
  return checks.filter((check) => check.failure !== undefined);
}

export function score(checks: CheckResult[]): string {
  return `${checks.length - failuresOf(checks).length}/${checks.length}`;
}

/** Checks passed, by client and area. A dash means that the client has no check in that area. */
export function markdownTable(results: ClientResult[]): string {
  const areas = [...new Set(results.flatMap(({ checks }) => checks.map((check) => check.area)))].sort();
  const header = ['Client', 'Version', ...areas.map((area) => area.charAt(0).toUpperCase() + area.slice(1))];
  const rows = results.map(({ client, version, checks }) => {
    const byArea = areas.map((area) => checks.filter((check) => check.area === area));
    return [client, version, ...byArea.map((inArea) => (inArea.length > 0 ? score(inArea) : '-'))];
  });
  const widths = header.map((title, column) => Math.max(title.length, ...rows.map((row) => row[column]?.length ?? 0)));
  const line = (cells: string[]): string =>
    `| ${cells.map((cell, column) => cell.padEnd(widths[column] ?? 0)).join(' | ')} |\n`;
  return [header, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('');
}
