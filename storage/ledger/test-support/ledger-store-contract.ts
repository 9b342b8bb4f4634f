import type { Test } from 'tap';
import type { LedgerStore } from '../ledger-store.ts';
import { holdsExactly, interleave, newLedger, newLedgers, readAll } from './ledgers.ts';

const FIRST_ENTRY = { firstEntry: 0, lastEntry: 0, maxBytes: 1 };

/** What every `LedgerStore` must do. `open` gives an empty store whose entry limit is between 1 and 16 MiB. */
export function ledgerStoreContract(parent: Test, open: (t: Test) => Promise<LedgerStore>): void {
  const test = (name: string, body: (t: Test, store: LedgerStore) => Promise<void>): void => {
    parent.test(name, async (t) => {
      const store = await open(t);
      try {
        await body(t, store);
      } finally {
        await store.close();
      }
    });
  };

  test('hands out distinct positive ids', async (t, store) => {
    const ids = await Promise.all(Array.from({ length: 100 }, () => store.allocateId()));
    t.equal(new Set(ids).size, 100);
    t.ok(ids.every((id) => Number.isSafeInteger(id) && id > 0));
  });

  test('an entry is its parts joined, and is readable once acknowledged', async (t, store) => {
    const { id, writer } = await newLedger(store);
    const large = Buffer.alloc(5000, 'x');
    await writer.append([Buffer.from('a'), Buffer.alloc(0), Buffer.from('b')], 'os');
    await writer.append([], 'fsync');
    await writer.append([Buffer.from('c'), Buffer.alloc(0), large], 'os');
    t.same((await readAll(store, id, 3)).map(String), ['ab', '', `c${large}`]);
  });

  test('keeps interleaved ledgers apart', async (t, store) => {
    const ledgers = await newLedgers(store, 5);
    for (const bytes of [10, 3000, 100, 40_000]) await interleave(ledgers, 8, bytes);
    t.ok(await holdsExactly(store, ledgers));
  });

  test('appends settle in call order, whatever their durability', async (t, store) => {
    const ledger = await newLedger(store);
    const numbers = Array.from({ length: 300 }, (_, number) => number);
    const settled: number[] = [];
    await Promise.all(numbers.map((n) => ledger.append(500, n % 7 === 0 ? 'fsync' : 'os').then(() => settled.push(n))));
    t.same(settled, numbers);
    t.ok(await holdsExactly(store, [ledger]));
  });

  test('a read ends at lastEntry, or with the entry that reaches maxBytes', async (t, store) => {
    const ledger = await newLedger(store);
    await interleave([ledger], 10, 100);
    const read = (firstEntry: number, lastEntry: number, maxBytes: number) =>
      store.read(ledger.id, { firstEntry, lastEntry, maxBytes });
    t.same(await read(2, 4, 10_000), ledger.entries.slice(2, 5));
    t.same(await read(2, 9, 200), ledger.entries.slice(2, 4));
    t.same(await read(2, 9, 201), ledger.entries.slice(2, 5));
    t.same(await read(9, 9, 0), ledger.entries.slice(9));
    await t.rejects(read(10, 10, 1), RangeError);
  });

  test('takes an entry of the largest size, and after a larger one takes no more', async (t, store) => {
    const ledger = await newLedger(store);
    await ledger.append(store.maxEntryBytes);
    await t.rejects(ledger.writer.append([Buffer.alloc(store.maxEntryBytes + 1)], 'os'), RangeError);
    await t.rejects(ledger.writer.append([Buffer.alloc(1)], 'os'), RangeError);
    t.ok(await holdsExactly(store, [ledger]));
    t.equal(store.failure, undefined);
  });

  test('a closed ledger has the appends that were under way, and takes no more', async (t, store) => {
    const ledger = await newLedger(store);
    await Promise.all([ledger.append(10, 'os'), ledger.writer.sync(), ledger.append(10, 'os'), ledger.writer.close()]);
    await t.rejects(ledger.writer.append([], 'os'), { code: 'CLOSED' });
    t.ok(await holdsExactly(store, [ledger]));
  });

  test('recovery fences the writer, and counts the same each time', async (t, store) => {
    const ledger = await newLedger(store);
    const underWay = Promise.all([ledger.append(10), ledger.append(10, 'os')]);
    t.same(await Promise.all([store.recover(ledger.id), store.recover(ledger.id)]), [2, 2]);
    await underWay;
    await t.rejects(ledger.append(10), { code: 'FENCED' });
    await t.rejects(ledger.writer.close(), { code: 'FENCED' });
    t.equal(await store.recover(ledger.id), 2);
  });

  test('a ledger that was never created has no entries, and cannot be created after recovery', async (t, store) => {
    const id = await store.allocateId();
    await t.rejects(store.read(id, FIRST_ENTRY), { code: 'NO_SUCH_LEDGER' });
    t.equal(await store.recover(id), 0);
    await t.rejects(store.create(id), { code: 'FENCED' });
  });

  test('a ledger has one writer', async (t, store) => {
    const { id } = await newLedger(store);
    await t.rejects(store.create(id), { code: 'FENCED' });
  });

  test('deletes an open ledger and no other, and a missing one is no error', async (t, store) => {
    const [doomed, kept] = [await newLedger(store), await newLedger(store)];
    await interleave([doomed, kept], 20, 3000);
    await store.delete(doomed.id);
    await store.delete(doomed.id);
    await store.delete(kept.id + 1000);
    await t.rejects(store.read(doomed.id, FIRST_ENTRY), { code: 'NO_SUCH_LEDGER' });
    await t.rejects(doomed.append(1), { code: 'CLOSED' });
    t.equal(await store.recover(doomed.id), 0);
    t.ok(await holdsExactly(store, [kept]));
  });

  test('closing finishes the appends under way, and refuses all else', async (t, store) => {
    const ledger = await newLedger(store);
    const appends = Promise.all(Array.from({ length: 200 }, () => ledger.append(3000)));
    await store.close();
    await t.resolves(appends);
    await t.rejects(ledger.append(1), { code: 'CLOSED' });
    await t.rejects(store.allocateId(), { code: 'CLOSED' });
    await t.rejects(store.read(ledger.id, FIRST_ENTRY), { code: 'CLOSED' });
    await t.rejects(store.recover(ledger.id), { code: 'CLOSED' });
    await t.rejects(store.delete(ledger.id), { code: 'CLOSED' });
  });
}
