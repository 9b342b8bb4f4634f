import { mkdtempSync, readdirSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t, { type Test } from 'tap';
import { monotonicClock } from '../clock.ts';
import { recordingLogger } from '../test-support/recording-logger.ts';
import { openLocalLedgerStore } from './local/local-ledger-store.ts';
import { MemoryLedgerStore } from './memory/memory-ledger-store.ts';
import { ledgerStoreContract } from './test-support/ledger-store-contract.ts';
import { holdsExactly, interleave, newLedger, newLedgers } from './test-support/ledgers.ts';

const maxEntryBytes = 2 * 1024 * 1024;

function localOptions(t: Test) {
  const directory = mkdtempSync(join(tmpdir(), 'headrace-ledgers-'));
  t.teardown(() => rmSync(directory, { recursive: true }));
  return {
    ledgerDirectory: join(directory, 'data', 'ledgers'),
    journalDirectory: join(directory, 'data', 'journal'),
    logger: recordingLogger(),
    clock: monotonicClock,
    bufferBytes: 256 * 1024,
    fileBytes: 64 * 1024,
    maxSealedFiles: 2,
    maxEntryBytes,
  };
}

t.test('the memory store', async (t) => {
  ledgerStoreContract(t, async () => new MemoryLedgerStore({ maxEntryBytes }));

  t.test('refuses appends past its size, until a ledger is deleted', async (t) => {
    const store = new MemoryLedgerStore({ maxBytes: 100 });
    const first = await newLedger(store);
    await first.append(100);
    await t.rejects(first.append(1), { code: 'FULL' });
    t.equal(store.sizeBytes, 100);
    await store.delete(first.id);
    await (await newLedger(store)).append(60);
    t.equal(store.sizeBytes, 60);
  });
});

t.test('the local store on a real disk', async (t) => {
  ledgerStoreContract(t, (t) => openLocalLedgerStore(localOptions(t)));

  t.test('has copied, adopted and journalled entries after reopening, and new ids', async (t) => {
    const options = localOptions(t);
    const first = await openLocalLedgerStore(options);
    const ledgers = await newLedgers(first, 4);
    for (const bytes of [1000, 30_000, 10]) await interleave(ledgers, 20, bytes);
    await first.close();
    t.equal(readdirSync(options.journalDirectory).length, 1);

    const second = await openLocalLedgerStore(options);
    t.ok(await holdsExactly(second, ledgers));
    t.ok((await second.allocateId()) > Math.max(...ledgers.map(({ id }) => id)));
    await second.close();
    t.same(options.logger.lines, []);
  });

  t.test('writes a group of more parts than one system call takes', async (t) => {
    const store = await openLocalLedgerStore({ ...localOptions(t), bufferBytes: 1 << 24, fileBytes: 1 << 24 });
    const ledger = await newLedger(store);
    await Promise.all(Array.from({ length: 3000 }, () => ledger.append(10)));
    t.ok(await holdsExactly(store, [ledger]));
    await store.close();
  });
});
