/** Reads lines of `name=value`. A value may have more of `=`. */
export function parsePairs(text: string): [string, string][] {
  const lines = text.split('\n').filter((line) => line.trim() !== '');
  return lines.map((line) => {
    const at = line.indexOf('=');
    const name = line.slice(0, Math.max(at, 0)).trim();
    if (name === '') throw new Error(`the line “${line}” is not of the form name=value`);
    return [name, line.slice(at + 1).trim()];
  });
}

/** For settings that have types. What is not JSON is text, and so is a number that would lose digits. */
function typedValue(text: string): unknown {
  try {
    const value: unknown = JSON.parse(text);
    return typeof value === 'number' && Math.abs(value) > Number.MAX_SAFE_INTEGER ? text : value;
  } catch {
    return text;
  }
}

export const parseTypedPairs = (text: string): Record<string, unknown> =>
  Object.fromEntries(parsePairs(text).map(([name, value]) => [name, typedValue(value)]));

export function typedPairsText(values: object): string {
  const isPlain = (value: unknown): boolean =>
    typeof value === 'string' && typedValue(value) === value && /^\S*$/.test(value);
  return Object.entries(values)
    .map(([name, value]) => `${name}=${isPlain(value) ? value : JSON.stringify(value)}`)
    .join('\n');
}
