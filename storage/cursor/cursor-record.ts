import { encodeNumbers, NumberReader } from '../number-list.ts';

const CURSOR_VERSION = 1;

/** A snapshot and a delta have one layout: a snapshot is the delta from nothing. */
export interface CursorRecord {
  /** The log's epoch when this was written. */
  readonly epoch: number;
  /** Nothing at or above this offset has been delivered. */
  readonly deliveryLimit: number;
  /** Rising ranges, each without its end. */
  readonly acknowledged: readonly (readonly [start: number, end: number])[];
  readonly deliveryCounts: readonly (readonly [offset: number, count: number])[];
}

export function encodeCursorRecord(record: CursorRecord): Buffer {
  const numbers = [CURSOR_VERSION, record.epoch, record.deliveryLimit, record.acknowledged.length];
  let previousEnd = 0;
  for (const [start, end] of record.acknowledged) {
    numbers.push(start - previousEnd, end - start);
    previousEnd = end;
  }
  numbers.push(record.deliveryCounts.length);
  for (const [offset, count] of record.deliveryCounts) numbers.push(offset, count);
  // An exact copy, because the state log keeps it, and a view would keep a whole pooled slab.
  const encoded = encodeNumbers(numbers);
  return Buffer.alloc(encoded.length, encoded);
}

export function decodeCursorRecord(bytes: Buffer, key: string): CursorRecord {
  const input = new NumberReader(bytes, `the cursor ${key}`);
  input.expectVersion(CURSOR_VERSION);
  const epoch = input.next();
  const deliveryLimit = input.next();
  const acknowledged: [number, number][] = [];
  input.each(() => {
    const start = (acknowledged.at(-1)?.[1] ?? 0) + input.next();
    acknowledged.push([start, start + input.next()]);
  });
  const deliveryCounts: [number, number][] = [];
  input.each(() => deliveryCounts.push([input.next(), input.next()]));
  return { epoch, deliveryLimit, acknowledged, deliveryCounts };
}
