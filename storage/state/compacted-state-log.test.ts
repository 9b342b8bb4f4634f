import fc from 'fast-check';
import t from 'tap';
import { failing, StorageRig } from '../test-support/storage-rig.ts';

const openState = async (opening) => (await opening).stateLog('test', 0);
const contentOf = (state) => Object.fromEntries([...state.entries()].map(([key, value]) => [key, `${value}`.trim()]));
const put = (key, text, bytes = 0) => ({ key, value: Buffer.from(text.padEnd(bytes)) });

t.test('a write is seen once it is stored, and never if it fails', async (t) => {
  const rig = new StorageRig();
  const state = await openState(rig.open());
  const writing = state.write([put('a', '1'), put('ключ', '')]);
  t.same(contentOf(state), {});
  await writing;
  rig.before = failing('append');
  await t.rejects(state.write([put('a', '2')]), { code: 'WRITE_FAILED' });
  rig.before = () => {};
  t.same(contentOf(state), { a: '1', ключ: '' });
  t.same(contentOf(await openState(rig.open())), { a: '1', ключ: '' });
});

t.test('its size follows what it holds, not what was written', async (t) => {
  const rig = new StorageRig();
  const state = await openState(rig.open());
  await state.write([put('old', 'kept')]);
  for (let count = 0; count < 2000; count++) await state.write([put('busy', `${count}`, 10_000)]);
  await rig.settle();
  t.ok(rig.ledgers.sizeBytes < 2_000_000, `${rig.ledgers.sizeBytes} bytes are left of 20 MB`);
  t.same(contentOf(await openState(rig.cutPower())), { old: 'kept', busy: '1999' });
});

t.test('what a start has to read does not grow with the number of starts', async (t) => {
  const rig = new StorageRig();
  for (let count = 0; count < 30; count++) {
    const storage = await rig.open();
    await (await openState(storage)).write([put(`${count % 2}`, `${count}`)]);
    await rig.settle();
    await storage.close();
  }
  let reads = 0;
  rig.before = (operation) => void (operation === 'read' && reads++);
  t.same(contentOf(await openState(rig.open())), { 0: '28', 1: '29' });
  t.ok(reads > 0 && reads < 20, `${reads} reads`);
});

t.test('a power cut at any step of compaction, among live writes, loses and revives nothing', async (t) => {
  const change = fc.record({ key: fc.constantFrom('a', 'b', 'c', 'd', 'e', 'f'), deletes: fc.nat(3) });
  const bursts = fc.array(fc.array(change, { minLength: 1, maxLength: 4 }), { minLength: 15, maxLength: 25 });
  const property = fc.asyncProperty(bursts, fc.nat(90), async (bursts, steps) => {
    const rig = new StorageRig();
    const state = await openState(rig.open());
    const history = [{}];
    let acknowledged = 0;
    let left = steps;
    const cut = new Promise((resolve) => {
      rig.before = () => left-- <= 0 && new Promise(() => resolve('cut'));
    });
    for (const burst of bursts) {
      const writes = burst.map(({ key, deletes }) => {
        const { [key]: _, ...rest } = history.at(-1);
        const count = history.push(deletes === 0 ? rest : { ...rest, [key]: `${history.length}` }) - 1;
        const written = state.write([deletes === 0 ? { key, value: null } : put(key, `${count}`, 100_000)]);
        return written.then(() => (acknowledged = count));
      });
      if ((await Promise.race([writes[0], cut])) === 'cut') break;
    }
    await rig.settle();
    rig.before = () => {};
    const found = JSON.stringify(Object.entries(contentOf(await openState(rig.cutPower()))).sort());
    return history.slice(acknowledged).some((table) => JSON.stringify(Object.entries(table).sort()) === found);
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 100 }));
});

t.test('a write that is refused at close does not make compaction spin on one that is under way', async (t) => {
  const rig = new StorageRig();
  const storage = await rig.open();
  const state = await openState(storage);
  await state.write([put('large', '', 300_000), put('busy', '1')]);
  await state.write([put('filler', '', 800_000)]);
  await state.write([{ key: 'filler', value: null }]);
  const heldAppends = [];
  rig.before = (operation) => operation === 'append' && new Promise((resolve) => heldAppends.push(resolve));
  await rig.settle();
  t.equal(heldAppends.length, 1, 'compaction is copying the first key');

  const writing = state.write([put('busy', '2')]);
  const closing = storage.close();
  await rig.settle();
  await t.rejects(state.write([put('late', '')]), { code: 'CLOSED' });
  heldAppends.shift()();
  await rig.settle();
  heldAppends.shift()();
  await Promise.all([writing, closing]);
  rig.before = () => {};
  t.same(contentOf(await openState(rig.open())), { large: '', busy: '2' });
});
