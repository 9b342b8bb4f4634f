/** Names, in which `*` stands for any text. With nothing included, everything is. */
export interface NameFilter {
  readonly include: readonly string[];
  readonly exclude: readonly string[];
}

export function matches(pattern: string, name: string): boolean {
  const [first = '', ...others] = pattern.split('*');
  const last = others.pop();
  if (last === undefined) return name === first;
  if (!name.startsWith(first)) return false;
  let position = first.length;
  for (const part of others) {
    const found = name.indexOf(part, position);
    if (found < 0) return false;
    position = found + part.length;
  }
  return name.slice(position).endsWith(last);
}

export function admits({ include, exclude }: NameFilter, name: string): boolean {
  const isMatch = (pattern: string): boolean => matches(pattern, name);
  return (include.length === 0 || include.some(isMatch)) && !exclude.some(isMatch);
}

/** What was asked for and is not there, which is most likely a typing error. */
export function unmatched({ include }: NameFilter, names: readonly string[]): string[] {
  return include.filter((pattern) => !names.some((name) => matches(pattern, name)));
}
