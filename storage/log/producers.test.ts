import t from 'tap';
import { batchOf, readAll, StorageRig } from '../test-support/storage-rig.ts';
import { MAX_PRODUCERS_PER_LOG, PRODUCER_EXPIRY_MS } from './producer-table.ts';

const openLog = async (opening) => (await opening).logs.open('log', { ledgerBytes: 1 << 30 });
const send = async (log, producer, values = ['a']) => (await log.append(batchOf(values, { producer }))).baseOffset;

t.test('the last five batches are answered as the first time, and nothing else is let through', async (t) => {
  const log = await openLog(new StorageRig().open());
  for (let sequence = 0; sequence < 12; sequence += 2) await send(log, { id: 7, sequence }, ['a', 'b']);
  t.equal(await send(log, { id: 7, sequence: 2 }, ['a', 'b']), 2);
  await t.rejects(send(log, { id: 7, sequence: 0 }, ['a', 'b']), { code: 'OUT_OF_ORDER_SEQUENCE' });
  await t.rejects(send(log, { id: 7, sequence: 2 }), { code: 'OUT_OF_ORDER_SEQUENCE' });
  await t.rejects(send(log, { id: 7, sequence: 13 }), { code: 'OUT_OF_ORDER_SEQUENCE' });
  await t.rejects(send(log, { id: 7, epoch: 1, sequence: 12 }), { code: 'OUT_OF_ORDER_SEQUENCE' });
  t.equal(await send(log, { id: 7, epoch: 1, sequence: 0 }), 12);
  await t.rejects(send(log, { id: 7, sequence: 12 }), { code: 'STALE_PRODUCER_EPOCH' });
});

t.test('sequences wrap to 0', async (t) => {
  const log = await openLog(new StorageRig().open());
  await send(log, { id: 7, sequence: 2 ** 31 - 1 }, ['a', 'b']);
  t.equal(await send(log, { id: 7, sequence: 1 }), 2);
});

t.test('a repeat waits for its first copy to be stored', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  let finishWrite = () => {};
  rig.before = (operation) => operation === 'append' && new Promise((resolve) => (finishWrite = resolve));
  const answers = [];
  for (let copy = 0; copy < 2; copy++) send(log, { id: 7, sequence: 0 }).then((offset) => answers.push(offset));
  await rig.settle();
  t.same(answers, []);
  finishWrite();
  await rig.settle();
  t.same(answers, [0, 0]);
});

t.test('producers are remembered through rolls, kills and the deletion of their ledger', async (t) => {
  const rig = new StorageRig({ maxEntryBytes: 40 });
  let log = await openLog(rig.open());
  await send(log, { id: 7, sequence: 0 });
  for (let round = 0; round < 3; round++) {
    await log.roll();
    await log.append(batchOf(['other']));
    await log.deleteLedgers(() => true);
    log = await openLog(rig.open());
    t.equal(await send(log, { id: 7, sequence: 0 }), 0);
  }
  t.same(await readAll(log), ['3:other']);
});

t.test('a batch that a power cut took is stored when it is sent again', async (t) => {
  const rig = new StorageRig();
  let log = await openLog(rig.open());
  await send(log, { id: 7, sequence: 0 });
  await log.roll();
  await log.append(batchOf(['b'], { producer: { id: 7, sequence: 1 } }), 'os');
  log = await openLog(rig.cutPower());
  t.equal(await send(log, { id: 7, sequence: 0 }), 0);
  await send(log, { id: 7, sequence: 1 }, ['b']);
  t.same(await readAll(log), ['0:a', '1:b']);
});

t.test('silent producers are forgotten, by age and by count', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  await send(log, { id: 0, sequence: 0 });
  rig.clock.advance(PRODUCER_EXPIRY_MS);
  await send(log, { id: 1, sequence: 0 });
  t.equal(await send(log, { id: 0, sequence: 50 }), 2);
  await Promise.all(
    Array.from({ length: MAX_PRODUCERS_PER_LOG - 1 }, (_, id) => send(log, { id: id + 2, sequence: 0 })),
  );
  await t.rejects(send(log, { id: 0, sequence: 60 }), { code: 'OUT_OF_ORDER_SEQUENCE' });
  await t.resolves(send(log, { id: 1, sequence: 60 }));
});
