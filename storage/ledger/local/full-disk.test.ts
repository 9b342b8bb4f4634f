import t from 'tap';
import { holdsExactly, interleave, newLedger, newLedgers, TestLedger } from '../test-support/ledgers.ts';
import { SimulatedMachine } from '../test-support/simulated-machine.ts';

const RESERVE_BYTES = 16 * 1024;
const FULL = { code: 'FULL' };

async function open(options = {}, hardLinks = true) {
  const machine = new SimulatedMachine({ reserveBytes: RESERVE_BYTES, ...options });
  machine.disk.hardLinks = hardLinks;
  const store = await machine.open();
  await machine.settle();
  return { machine, disk: machine.disk, store };
}

async function privileged(store, isCopy = false) {
  const id = await store.allocateId();
  return new TestLedger(id, await store.create(id, { usesReserve: true, isCopy }));
}

/** Appends until one is refused, and resolves to how many were not. */
async function fill(ledger, bytes = 200) {
  for (let count = 0; ; count++) {
    try {
      await ledger.append(bytes);
    } catch (error) {
      if (error.code !== 'FULL') throw error;
      ledger.entries.pop();
      return count;
    }
  }
}

t.test('a full disk refuses ordinary appends in order, and takes them again once it has room', async (t) => {
  const { machine, disk, store } = await open();
  const [ledger, state] = [await newLedger(store), await privileged(store)];
  await ledger.append(100);
  disk.leaveFree(150);
  const outcomes = await Promise.allSettled([ledger.append(500), state.append(500), ledger.append(1)]);
  t.match(outcomes, [{ reason: FULL }, { status: 'fulfilled' }, { reason: FULL }]);
  ledger.entries.length = 1;
  t.equal(store.failure, undefined);
  t.ok(await holdsExactly(store, [ledger]));

  await machine.passSeconds(3);
  await t.rejects((await newLedger(store)).append(1), FULL);
  disk.freeAll();
  await machine.passSeconds(1);
  const later = await newLedger(store);
  await later.append(100);
  t.equal(disk.contents('/ledgers/reserve').length, RESERVE_BYTES);
  disk.cutPower();
  t.ok(await holdsExactly(await machine.open(), [ledger, state, later]));
});

t.test('a ledger that was refused takes nothing more, and does not close as if it were whole', async (t) => {
  const { machine, disk, store } = await open();
  const ledger = await newLedger(store);
  disk.leaveFree(0);
  await fill(ledger);
  disk.freeAll();
  await machine.passSeconds(1);
  await t.rejects(ledger.append(1), FULL);
  await t.resolves(ledger.writer.sync());
  t.match(await Promise.allSettled([ledger.append(1), ledger.writer.close()]), [{ reason: FULL }, { reason: FULL }]);
});

t.test('compaction leaves room for acknowledgements, and they leave room for a deletion', async (t) => {
  const { machine, disk, store } = await open();
  const [bulk, copy, state] = [await newLedger(store), await privileged(store, true), await privileged(store)];
  await interleave([bulk], 100, 1000);
  await machine.passSeconds(3);
  disk.leaveFree(0);
  t.ok((await fill(copy)) > 20);
  t.ok((await fill(state)) > 10);
  await store.delete(bulk.id);
  await machine.passSeconds(1);
  t.equal(store.shortage, undefined);
  t.ok(await holdsExactly(store, [copy, state]));
});

t.test('acknowledgements go on while another program takes every byte that is given up', async (t) => {
  const { disk, store } = await open();
  const state = await privileged(store);
  for (let count = 0; count < 40; count++) {
    disk.leaveFree(0);
    await state.append(20);
  }
  t.ok(await holdsExactly(store, [state]));
});

for (const hardLinks of [true, false]) {
  t.test(
    `deleting one of two mixed ledgers frees a full disk, ${hardLinks ? 'with' : 'without'} the journal on it`,
    async (t) => {
      const { machine, disk, store } = await open({ maxSealedFiles: 2 }, hardLinks);
      const [doomed, kept] = await newLedgers(store, 2);
      disk.leaveFree(200_000);
      await t.rejects(interleave([doomed, kept], 1000, 200), FULL);
      kept.entries.length = await store.recover(kept.id);
      await store.close();

      const restarted = await machine.open();
      await restarted.delete(doomed.id);
      await machine.passSeconds(4);
      await t.resolves((await newLedger(restarted)).append(1000));
      t.ok(await holdsExactly(restarted, [kept]));
    },
  );
}

t.test('with not even a reserve, the store starts and is read, and recovers', async (t) => {
  const { machine, disk, store } = await open();
  const ledger = await newLedger(store);
  await interleave([ledger], 30, 1000);
  disk.cutPower();
  disk.remove('/ledgers/reserve');
  disk.leaveFree(0);
  const restarted = await machine.open();
  t.ok(await holdsExactly(restarted, [ledger]));
  await t.rejects(restarted.allocateId(), FULL);
  await t.rejects(restarted.delete(ledger.id), FULL);
  disk.freeAll();
  await machine.passSeconds(1);
  const later = await newLedger(restarted);
  await later.append(100);
  disk.cutPower();
  const again = await machine.open();
  t.ok(await holdsExactly(again, [ledger, later]));
  t.ok((await again.allocateId()) > later.id);
});

t.test('the reserve grows with what is stored, shrinks again, and comes back if it is removed', async (t) => {
  const { machine, disk, store } = await open();
  const ledger = await newLedger(store);
  await interleave([ledger], 70, 10_000);
  await machine.passSeconds(1);
  t.equal(disk.contents('/ledgers/reserve').length, 3 * RESERVE_BYTES);
  disk.remove('/ledgers/reserve');
  await store.delete(ledger.id);
  await machine.passSeconds(3);
  t.equal(disk.contents('/ledgers/reserve').length, RESERVE_BYTES);
});

for (const path of ['.journal', '.ledgers', 'checkpoint']) {
  t.test(`a sync of ${path} that fails for lack of space stops writes for good`, async (t) => {
    const { machine, store } = await open();
    machine.failOnce('sync', path, 'ENOSPC');
    await t.rejects(async () => interleave(await newLedgers(store, 2), 200, 200), { code: 'WRITE_FAILED' });
    await machine.passSeconds(3);
    await t.rejects(store.allocateId(), { code: 'WRITE_FAILED' });
  });
}
