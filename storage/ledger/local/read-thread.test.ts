import { open, readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { setImmediate as nextTurn } from 'node:timers/promises';
import t from 'tap';
import { BufferLoan } from '../../buffer-loan.ts';
import { ManualClock } from '../../test-support/manual-clock.ts';
import { recordingLogger } from '../../test-support/recording-logger.ts';
import { interleave, newLedgers } from '../test-support/ledgers.ts';
import { openLocalLedgerStore } from './local-ledger-store.ts';
import { MAX_SHARED_SLABS } from './shared-slabs.ts';

const ENTRY_COUNT = 30;

async function storeWithThread(t, tuning = {}) {
  const home = t.testdir();
  const [clock, logger] = [new ManualClock(), recordingLogger()];
  const journalDirectory = join(home, 'journal');
  const directories = { journalDirectory, ledgerDirectory: join(home, 'ledgers') };
  const settings = { ...directories, clock, logger, bufferBytes: 1 << 22, readThreadAfterBytes: 1, ...tuning };
  const store = await openLocalLedgerStore(settings);
  const ledgers = await newLedgers(store, 3);
  await interleave(ledgers, ENTRY_COUNT, 20_000);
  const read = ({ id }, firstEntry = 0) =>
    store.read(id, { firstEntry, lastEntry: ENTRY_COUNT - 1, maxBytes: 1 << 20, loan: new BufferLoan() });
  const usesThread = async () => (await read(ledgers[0]))[0].buffer instanceof SharedArrayBuffer;
  const untilThreadUsed = async (isUsed) => {
    while ((await usesThread()) !== isUsed && logger.lines.length === 0) await nextTurn();
    t.same(logger.lines, []);
  };
  await untilThreadUsed(true);
  return { store, ledgers, read, usesThread, untilThreadUsed, clock, journalDirectory };
}

t.test('the thread reads what was written, from any file, however many ask at once', async (t) => {
  const { store, ledgers, read } = await storeWithThread(t, { fileBytes: 1 << 20 });
  const starts = ledgers.flatMap((ledger) => [0, 1, 5, 19, 29].map((first) => ({ ledger, first })));
  const results = await Promise.all(starts.map(({ ledger, first }) => read(ledger, first)));
  for (const [index, { ledger, first }] of starts.entries()) {
    const entries = results[index];
    t.ok(entries.length > 0 && entries.every((entry, place) => entry.equals(ledger.entries[first + place])));
  }
  await store.close();
});

t.test('shared memory is bounded, and none of it is left to the collector', async (t) => {
  const { store, ledgers } = await storeWithThread(t);
  const [{ id, entries }] = ledgers;
  const memories = new Set();
  for (let round = 0; round < 3; round++) {
    const loans = Array.from({ length: 2 * MAX_SHARED_SLABS }, () => new BufferLoan());
    const reads = [];
    for (const [index, loan] of loans.entries()) {
      const firstEntry = index % 10;
      reads.push([await store.read(id, { firstEntry, lastEntry: 20, maxBytes: 1 << 20, loan }), firstEntry]);
    }
    t.ok(reads.every(([read, first]) => Buffer.concat(read).equals(Buffer.concat(entries.slice(first, 21)))));
    const shared = reads.map(([read]) => read[0].buffer).filter((memory) => memory instanceof SharedArrayBuffer);
    t.ok(shared.length > 0);
    for (const memory of shared) memories.add(memory);
    for (const loan of loans) loan.giveBack();
  }
  t.ok(memories.size <= MAX_SHARED_SLABS, `${memories.size} were made`);
  await store.close();
});

t.test('damage is reported with its file and position, and spares other ledgers', async (t) => {
  const { store, ledgers, read, journalDirectory } = await storeWithThread(t);
  const [name] = await readdir(journalDirectory);
  const file = await open(join(journalDirectory, name), 'r+');
  await file.write('!', (await file.readFile()).indexOf(`<${ledgers[0].id}:7>`));
  await file.close();
  await t.rejects(read(ledgers[0]), { code: 'CORRUPT', message: /\.journal.*entry 7 of ledger/ });
  t.equal((await read(ledgers[1])).length, ENTRY_COUNT);
  await store.close();
});

t.test('an idle thread ends, and another starts when it is wanted', async (t) => {
  const { store, usesThread, untilThreadUsed, clock } = await storeWithThread(t);
  clock.advance(20_000);
  t.notOk(await usesThread());
  await untilThreadUsed(true);
  await store.close();
});
