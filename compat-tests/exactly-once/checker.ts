const MAX_VALUES_SHOWN = 5;

function fault(description: string, values: string[]): string[] {
  return values.length === 0
    ? []
    : [`${values.length} ${description}: ${values.slice(0, MAX_VALUES_SHOWN).join(', ')}`];
}

/** How a partition's values differ from the distinct `expected` ones. Empty only if they are the same, in order. */
export function differences(found: string[], expected: string[]): string[] {
  const [present, wanted, seen] = [new Set(found), new Set(expected), new Set<string>()];
  const lost = expected.filter((value) => !present.has(value));
  const repeated = found.filter((value) => seen.has(value) || !seen.add(value));
  const foreign = found.filter((value) => !wanted.has(value));
  const faults = [...fault('lost', lost), ...fault('repeated', repeated), ...fault('never committed', foreign)];
  if (faults.length > 0) return faults;
  const misplaced = found.filter((value, index) => value !== expected[index]);
  return fault('out of order', misplaced);
}
