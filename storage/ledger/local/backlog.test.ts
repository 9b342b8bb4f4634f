import t from 'tap';
import { newLedger, readAll } from '../test-support/ledgers.ts';
import { SimulatedMachine } from '../test-support/simulated-machine.ts';

const FILES = 10;

/** Fills journal files faster than they are synced. */
async function behindTheDisk(seed) {
  const machine = new SimulatedMachine({}, seed);
  const store = await machine.open();
  const ledger = await newLedger(store);
  const release = machine.hold('sync', '');
  for (let file = 0; file < FILES; file++) await ledger.append(16 * 1024, 'os');
  await machine.settle();
  return { machine, ledger, release };
}

t.test('a long journal is flushed a little at a time, without waiting for all of it to be synced', async (t) => {
  const { machine, release } = await behindTheDisk(1);
  const syncedByCheckpoint = [];
  const synced = new Set();
  machine.disk.intercept = ({ name, path }) => {
    if (name === 'sync' && path.endsWith('.journal')) synced.add(path);
    if (name === 'sync' && path.includes('checkpoint')) syncedByCheckpoint.push(synced.size);
  };
  release();
  await machine.settle();
  t.ok(syncedByCheckpoint.length >= FILES / 2);
  t.ok(syncedByCheckpoint[1] <= FILES / 2, `${syncedByCheckpoint}`);
  t.equal(machine.disk.paths('.ledgers').length, FILES);
});

t.test('a power cut at any step of that leaves a prefix, which holds all that a sync covered', async (t) => {
  const outcomes = new Set();
  for (let cutAt = 1; cutAt <= 90; cutAt++) {
    const { machine, ledger, release } = await behindTheDisk(cutAt);
    let [calls, isSynced] = [0, false];
    machine.disk.intercept = () => {
      if (++calls === 30) {
        ledger.writer.sync().then(() => {
          isSynced = true;
        }, Boolean);
      }
      if (calls === cutAt) machine.disk.cutPower();
    };
    release();
    await machine.settle();
    machine.disk.intercept = () => {};
    if (calls < cutAt) machine.disk.cutPower();
    const store = await machine.open();
    const found = await readAll(store, ledger.id, await store.recover(ledger.id));
    const isPrefix = found.every((entry, index) => entry.equals(ledger.entries[index]));
    if (!isPrefix || (isSynced && found.length < FILES)) t.fail(`a cut at call ${cutAt} left ${found.length} entries`);
    outcomes.add(isSynced ? 'synced' : found.length < FILES && 'cut short');
  }
  t.ok(outcomes.has('synced') && outcomes.has('cut short'));
});
