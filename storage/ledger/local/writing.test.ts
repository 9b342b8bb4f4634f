import t from 'tap';
import { holdsExactly, interleave, newLedger, newLedgers } from '../test-support/ledgers.ts';
import { systemError } from '../test-support/simulated-disk.ts';
import { SimulatedMachine } from '../test-support/simulated-machine.ts';

function countCalls(machine: SimulatedMachine, name: string) {
  const counter = { count: 0 };
  machine.disk.intercept = (call) => {
    if (call.name === name) counter.count++;
  };
  return counter;
}

t.test('one sync covers the ids, and one the appends, of many ledgers', async (t) => {
  const machine = new SimulatedMachine({ fileBytes: 1 << 20, bufferBytes: 1 << 20 });
  const store = await machine.open();
  const syncs = countCalls(machine, 'sync');
  const ledgers = [];
  for (let count = 0; count < 200; count++) ledgers.push(await newLedger(store));
  t.equal(syncs.count, 1);
  await interleave(ledgers, 1, 100);
  t.equal(syncs.count, 2);
});

t.test('during a sync, `os` appends go on unless they follow an `fsync` one in their ledger', async (t) => {
  const machine = new SimulatedMachine();
  const [mixed, plain] = await newLedgers(await machine.open(), 2);
  const release = machine.hold('sync', '');
  const settled: string[] = [];
  const held = [
    mixed.append(10, 'fsync').then(() => settled.push('fsync')),
    mixed.append(10, 'os').then(() => settled.push('os')),
    plain.writer.sync().then(() => settled.push('nothing to sync')),
  ];
  for (let entry = 0; entry < 10; entry++) await plain.append(5000, 'os');
  t.same(settled, ['nothing to sync'], 'even across several journal files');
  release();
  await Promise.all(held);
  t.same(settled, ['nothing to sync', 'fsync', 'os']);
});

t.test('appends wait while too much of the journal is still to be flushed', async (t) => {
  const machine = new SimulatedMachine({ maxSealedFiles: 2 });
  const store = await machine.open();
  const ledger = await newLedger(store);
  const release = machine.hold('sync', '');
  let acknowledged = 0;
  const appends = Array.from({ length: 10 }, () => ledger.append(16 * 1024, 'os').then(() => acknowledged++));
  await machine.settle();
  t.equal(acknowledged, 3);
  release();
  await Promise.all(appends);
  t.ok(await holdsExactly(store, [ledger]));
});

for (const [name, pathPart] of [
  ['write', '.journal'],
  ['sync', '.journal'],
  ['syncDirectory', '/journal'],
  ['sync', '.ledgers'],
  ['sync', 'checkpoint'],
  ['syncDirectory', '/ledgers'],
] as const) {
  t.test(`a failed ${name} of ${pathPart} stops writes for good, and reads go on`, async (t) => {
    const machine = new SimulatedMachine();
    const store = await machine.open();
    const [old, ...busy] = await newLedgers(store, 3);
    await old.append(100);
    await old.writer.close();
    machine.failOnce(name, pathPart);
    await t.rejects(interleave(busy, 200, 200), { code: 'WRITE_FAILED', message: /EIO/ });
    await machine.settle();

    const syncs = countCalls(machine, 'sync');
    t.match(store.failure, { code: 'WRITE_FAILED' });
    for (const attempt of [busy[0].append(1, 'os'), busy[0].writer.sync(), store.allocateId(), store.delete(old.id)]) {
      await t.rejects(attempt, { code: 'WRITE_FAILED' });
    }
    t.ok(await holdsExactly(store, [old]));
    await machine.passSeconds(3);
    await store.close();
    t.equal(syncs.count, 0, 'no sync is tried again');
    t.equal(machine.disk.openFiles, 0);
    t.ok(await holdsExactly(await machine.open(), [old]));
  });
}

t.test('what a failed sync left in the cache is written again before a restart relies on it', async (t) => {
  const machine = new SimulatedMachine();
  const ledger = await newLedger(await machine.open());
  machine.failOnce('sync', '.journal');
  await t.rejects(ledger.append(100), { code: 'WRITE_FAILED' });
  machine.disk.killProcess();
  t.equal(await (await machine.open()).recover(ledger.id), 1);
  machine.disk.cutPower();
  t.ok(await holdsExactly(await machine.open(), [ledger]));
});

t.test('a full disk is reported as such', async (t) => {
  const machine = new SimulatedMachine();
  const ledger = await newLedger(await machine.open());
  machine.failOnce('write', '.journal', 'ENOSPC');
  await t.rejects(ledger.append(100), { code: 'FULL' });
});

t.test('closing reports a sync that fails', async (t) => {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  await (await newLedger(store)).append(100, 'os');
  machine.failOnce('sync', '.journal');
  await t.rejects(store.close(), { code: 'WRITE_FAILED' });
  t.equal(machine.disk.openFiles, 0);
});

t.test('a flush that cannot write is logged and tried again', async (t) => {
  const machine = new SimulatedMachine();
  const store = await machine.open();
  const ledgers = await newLedgers(store, 2);
  machine.failOnce('write', '.ledgers');
  await interleave(ledgers, 40, 200);
  await machine.settle();
  t.same(machine.disk.paths('.ledgers'), []);
  t.match(machine.logger.lines, [{ level: 'error', fields: { err: { code: 'EIO' } } }]);
  await machine.passSeconds(1);
  t.equal(machine.disk.paths('.ledgers').length, 1);
  t.ok(await holdsExactly(store, ledgers));
});

t.test('if flushes keep failing, appends fail instead of waiting without end', async (t) => {
  const machine = new SimulatedMachine({ maxSealedFiles: 2 });
  const ledgers = await newLedgers(await machine.open(), 2);
  machine.disk.intercept = ({ name, path }) => {
    if (name === 'write' && path.endsWith('.ledgers')) throw systemError('EIO', path);
  };
  await t.rejects(interleave(ledgers, 400, 200), { code: 'WRITE_FAILED' });
});
