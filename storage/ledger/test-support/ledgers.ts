import type { Durability, LedgerId, LedgerStore, LedgerWriter } from '../ledger-store.ts';

/** Contents that differ from those of every other entry. */
export function entryOf(id: LedgerId, entry: number, bytes: number): Buffer {
  return Buffer.alloc(bytes, `<${id}:${entry}>`);
}

/** A ledger, and a copy of what was appended to it. */
export class TestLedger {
  readonly id: LedgerId;
  readonly writer: LedgerWriter;
  readonly entries: Buffer[] = [];

  constructor(id: LedgerId, writer: LedgerWriter) {
    this.id = id;
    this.writer = writer;
  }

  append(bytes: number, durability: Durability = 'fsync'): Promise<void> {
    const entry = entryOf(this.id, this.entries.length, bytes);
    this.entries.push(entry);
    return this.writer.append([entry.subarray(0, 3), entry.subarray(3)], durability);
  }
}

export async function newLedger(store: LedgerStore): Promise<TestLedger> {
  const id = await store.allocateId();
  return new TestLedger(id, await store.create(id));
}

export function newLedgers(store: LedgerStore, count: number): Promise<TestLedger[]> {
  return Promise.all(Array.from({ length: count }, () => newLedger(store)));
}

/** Appends to each ledger in turn, so that their entries are mixed in the journal. */
export async function interleave(ledgers: readonly TestLedger[], rounds: number, bytes: number): Promise<void> {
  for (let round = 0; round < rounds; round++) await Promise.all(ledgers.map((ledger) => ledger.append(bytes)));
}

export async function readAll(store: LedgerStore, id: LedgerId, count: number): Promise<Buffer[]> {
  const entries: Buffer[] = [];
  while (entries.length < count) {
    entries.push(...(await store.read(id, { firstEntry: entries.length, lastEntry: count - 1, maxBytes: 1 << 20 })));
  }
  return entries;
}

/** Whether recovering each ledger gives exactly what was appended to it. */
export async function holdsExactly(store: LedgerStore, ledgers: readonly TestLedger[]): Promise<boolean> {
  for (const { id, entries } of ledgers) {
    const found = await readAll(store, id, await store.recover(id));
    if (found.length !== entries.length || !entries.every((entry, index) => found[index]?.equals(entry))) return false;
  }
  return true;
}
