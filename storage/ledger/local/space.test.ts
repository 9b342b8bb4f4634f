import t from 'tap';
import { holdsExactly, interleave, newLedger, newLedgers, readAll } from '../test-support/ledgers.ts';
import { SimulatedMachine } from '../test-support/simulated-machine.ts';

for (const hardLinks of [true, false]) {
  t.test(`large entries are written ${hardLinks ? 'once' : 'twice if the journal has its own disk'}`, async (t) => {
    const machine = new SimulatedMachine();
    machine.disk.hardLinks = hardLinks;
    const store = await machine.open();
    const ledgers = await newLedgers(store, 8);
    await interleave(ledgers, 10, 4000);
    await machine.passSeconds(4);
    t.equal(Math.round(machine.disk.writtenBytes / (8 * 10 * 4000)), hardLinks ? 1 : 2);
    t.ok(await holdsExactly(store, ledgers));
  });
}

t.test('a ledger deleted before it is flushed is not written again', async (t) => {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  const ledgers = await newLedgers(store, 2);
  await interleave(ledgers, 20, 200);
  await Promise.all(ledgers.map(({ id }) => store.delete(id)));
  const writtenBefore = machine.disk.writtenBytes;
  await machine.passSeconds(4);
  t.ok(machine.disk.writtenBytes - writtenBefore < 300);
  t.ok(machine.disk.usedBytes < 300);
});

for (const entryBytes of [200, 2000]) {
  t.test(`space comes back from files shared with a ledger that stays (entries of ${entryBytes} B)`, async (t) => {
    const machine = new SimulatedMachine();
    const store = await machine.open();
    const [kept, ...doomed] = await newLedgers(store, 4);
    await interleave([kept, ...doomed], 60_000 / entryBytes, entryBytes);
    await machine.passSeconds(4);
    for (const [index, { id }] of doomed.entries()) {
      await store.delete(id);
      await machine.passSeconds(4);
      t.ok(machine.disk.usedBytes < 1.25 * 60_000 * (3 - index));
    }
    machine.disk.cutPower();
    const reopened = await machine.open();
    t.ok(await holdsExactly(reopened, [kept]));
    t.equal(await reopened.recover(doomed[0].id), 0);
  });
}

t.test('a small deletion rewrites nothing, and still lasts once the journal has moved on', async (t) => {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  const [kept, doomed] = await newLedgers(store, 2);
  await doomed.append(300);
  await interleave([kept], 10, 4000);
  await store.delete(doomed.id);
  await interleave([kept], 10, 4000);
  await machine.passSeconds(4);
  t.ok(machine.disk.paths().includes('/ledgers/000000000001.ledgers'));
  await store.close();
  t.equal(await (await machine.open()).recover(doomed.id), 0);
});

t.test('a restart takes up the reclaiming that was cut short', async (t) => {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  const ledger = await newLedger(store);
  await interleave([ledger], 22, 4000);
  await store.delete(ledger.id);
  machine.disk.cutPower();
  await machine.open();
  await machine.passSeconds(4);
  t.ok(machine.disk.usedBytes < 300);
});

t.test('a read that has begun is not disturbed when its file is rewritten', async (t) => {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  const [kept, doomed] = await newLedgers(store, 2);
  await interleave([kept, doomed], 40, 200);
  await machine.settle();
  // Loads the index, which the rewrite needs too, so that it is the data that the read waits for.
  await readAll(store, kept.id, 40);
  const release = machine.hold('read', '.ledgers');
  const reading = readAll(store, kept.id, 40);
  await machine.settle();
  machine.disk.intercept = () => {};
  await store.delete(doomed.id);
  await machine.passSeconds(4);
  t.equal(machine.disk.paths('.ledgers').length, 2, 'the old file and the new');
  release();
  t.same(await reading, kept.entries);
});

t.test('small files are merged, so that they do not pile up', async (t) => {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  const kept = await newLedger(store);
  for (let round = 0; round < 60; round++) {
    const doomed = await newLedger(store);
    await Promise.all([kept.append(10), doomed.append(1000)]);
    await store.delete(doomed.id);
    await machine.passSeconds(2);
  }
  t.ok(machine.disk.paths('.ledgers').length < 12);
  t.ok(await holdsExactly(store, [kept]));
});

t.test('journal files are reused under load, and an idle store keeps no spare and no timer', async (t) => {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  const ledgers = await newLedgers(store, 4);
  let reuses = 0;
  machine.disk.intercept = ({ name, path }) => {
    if (name === 'rename' && path.endsWith('.journal')) reuses++;
  };
  await interleave(ledgers, 200, 100);
  t.ok(reuses >= 3);
  await machine.passSeconds(8);
  const journalBytes = machine.disk.paths('.journal').map((path) => machine.disk.contents(path).length);
  t.same(journalBytes, [24]);
  t.equal(machine.clock.pendingTimers, 0);
  t.ok(await holdsExactly(store, ledgers));
});

t.test('many readers of many files share a few descriptors', async (t) => {
  const machine = new SimulatedMachine({ maxOpenFiles: 3 });
  const store = await machine.open();
  const ledgers = await newLedgers(store, 20);
  for (const ledger of ledgers) await ledger.append(20_000);
  await machine.passSeconds(4);
  t.equal(machine.disk.paths('.ledgers').length, 20);
  let mostOpen = 0;
  machine.disk.intercept = () => {
    mostOpen = Math.max(mostOpen, machine.disk.openFiles);
  };
  t.ok((await Promise.all(ledgers.map((ledger) => holdsExactly(store, [ledger])))).every(Boolean));
  t.equal(mostOpen, 3 + 1, 'and the journal has one');
});

t.test('start-up opens no ledger file, and one small entry takes a few pages to find', async (t) => {
  const machine = new SimulatedMachine({ fileBytes: 256 * 1024, bufferBytes: 1 << 20 });
  const first = await machine.open();
  const ledgers = await newLedgers(first, 1500);
  await interleave(ledgers, 6, 100);
  await first.close();

  const touched: string[] = [];
  machine.disk.intercept = ({ path }) => touched.push(path);
  const store = await machine.open();
  await machine.passSeconds(4);
  t.notOk(touched.some((path) => path.endsWith('.ledgers')));
  const readBefore = machine.disk.readBytes;
  t.same(await readAll(store, ledgers[1000].id, 1), ledgers[1000].entries.slice(0, 1));
  t.ok(machine.disk.readBytes - readBefore < 64 * 1024);
  const sample = ledgers.filter((_, index) => index % 13 === 0);
  t.ok(await holdsExactly(store, sample));
});
