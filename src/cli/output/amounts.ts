const BYTE_UNITS = ['B', 'KiB', 'MiB', 'GiB', 'TiB'];
const TIME_UNITS = [
  ['d', 86_400],
  ['h', 3600],
  ['m', 60],
  ['s', 1],
] as const;

export function sizeText(bytes: number): string {
  const power = Math.min(BYTE_UNITS.length - 1, Math.floor(Math.log2(Math.max(1, bytes)) / 10));
  const amount = bytes / 1024 ** power;
  return `${amount.toFixed(power > 0 && amount < 10 ? 1 : 0)} ${BYTE_UNITS[power]}`;
}

/** In its two largest units, such as `3h 20m`. */
export function ageText(seconds: number): string {
  const parts = TIME_UNITS.map(([unit, size], index) => {
    const amount = Math.floor((seconds % (TIME_UNITS[index - 1]?.[1] ?? Number.POSITIVE_INFINITY)) / size);
    return { amount, text: `${amount}${unit}` };
  });
  const first = parts.findIndex(({ amount }) => amount > 0);
  return parts
    .slice(first)
    .slice(0, 2)
    .map(({ text }) => text)
    .join(' ');
}

export function timeText(timeMs: number): string {
  // A producer may give a record any timestamp.
  return new Date(timeMs).toJSON() ?? String(timeMs);
}
