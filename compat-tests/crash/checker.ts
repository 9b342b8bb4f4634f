import type { Found } from './messages.ts';

const MAX_NUMBERS_SHOWN = 10;

export interface StreamHistory {
  stream: string;
  /** Messages from 0 up to this number were sent. One that is neither required nor gone may be found or not. */
  sentCount: number;
  /** Acknowledged by the broker, and not by a consumer. */
  required: Iterable<number>;
  /** Acknowledged by a consumer, which then closed its channel. */
  gone?: ReadonlySet<number>;
  /** What one reader got, in order. */
  found: readonly Found[];
}

/** One line for each kind of fault in a stream. None means that the broker kept its promises. */
export function checkStream({ stream, sentCount, required, gone, found }: StreamHistory): string[] {
  const faults = new Map<string, number[]>();
  const note = (kind: string, number: number): void => {
    const numbers = faults.get(kind) ?? [];
    numbers.push(number);
    faults.set(kind, numbers);
  };
  const seen = new Set<number>();
  let previous = -1;
  for (const { number, intact, stream: origin } of found) {
    if (!intact) note('damaged', number);
    else if (origin !== stream || number >= sentCount) note('never sent here', number);
    else if (seen.has(number)) note('duplicated', number);
    else if (gone?.has(number)) note('back after its ack', number);
    else if (number < previous) note('out of order', number);
    if (origin !== stream) continue;
    seen.add(number);
    previous = number;
  }
  for (const number of required) if (!seen.has(number)) note('lost', number);
  return Array.from(
    faults,
    ([kind, numbers]) => `${stream}: ${numbers.length} ${kind} (${numbers.slice(0, MAX_NUMBERS_SHOWN).join(', ')})`,
  );
}

/** A commit that was sent and not answered may have been kept or not. */
export function checkCommit(name: string, acknowledged: number, sent: number, found: number): string[] {
  if (found >= acknowledged && found <= sent) return [];
  return [`${name}: found offset ${found}, after ${acknowledged} was acknowledged and ${sent} sent`];
}
