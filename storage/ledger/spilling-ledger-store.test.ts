import t from 'tap';
import { recordingLogger } from '../test-support/recording-logger.ts';
import { MemoryLedgerStore } from './memory/memory-ledger-store.ts';
import { SpillingLedgerStore } from './spilling-ledger-store.ts';

function openStore(maxHeldBytes) {
  const backing = new MemoryLedgerStore();
  const disk = { works: true };
  const scratch = {
    allocateUnowned: () => (disk.works ? backing.allocateId() : Promise.reject(new Error('no disk'))),
    collect: (id) => void backing.delete(id),
  };
  const store = new SpillingLedgerStore({ backing, scratch, maxHeldBytes, logger: recordingLogger() });
  return { store, disk };
}

async function fill(store, id, count, bytes) {
  const writer = await store.create(id);
  for (let left = count; left > 0; left--) await writer.append([Buffer.alloc(bytes)], 'os');
}

t.test('a small entry keeps no more memory alive than it is charged for', async (t) => {
  const { store } = openStore(10_000);
  await fill(store, 1, 1, 100);
  const [entry] = await store.read(1, { firstEntry: 0, lastEntry: 0, maxBytes: 1 });
  t.equal(entry.buffer.byteLength, 100);
});

t.test('a spill that failed is not held against messages that come after the memory has drained', async (t) => {
  const { store, disk } = openStore(10_000);
  disk.works = false;
  await t.rejects(fill(store, 1, 30, 1000), { code: 'FULL' });
  await store.delete(1);
  disk.works = true;
  await t.resolves(fill(store, 2, 30, 1000));
});
