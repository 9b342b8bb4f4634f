import fc from 'fast-check';
import t from 'tap';
import { buildMarker } from '../records/marker.ts';
import { batchOf, readAll, StorageRig } from '../test-support/storage-rig.ts';
import { PRODUCER_EXPIRY_MS } from './producer-table.ts';

const openLog = async (opening) => (await opening).logs.open('log', { ledgerBytes: 1 << 30 });
const send = (log, id, sequence, more = {}) =>
  log.append(batchOf(['a'], { producer: { id, sequence, transactional: true, ...more } }));
const end = (log, producerId, committed, producerEpoch = 0) =>
  log.append(buildMarker({ producerId, producerEpoch, committed, timestampMs: 1 }));

t.test('the stable offset and the aborted list agree with a model through rolls, rewrites and kills', async (t) => {
  const kinds = ['send', 'send', 'send', 'commit', 'abort', 'abort', 'roll', 'rewrite', 'kill'];
  const steps = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(2)), { minLength: 10, maxLength: 50 });
  const property = fc.asyncProperty(steps, async (steps) => {
    const rig = new StorageRig();
    let log = await openLog(rig.open());
    const sequences = [0, 0, 0];
    const open = new Map();
    const aborted = [];
    for (const [kind, id] of steps) {
      const offset = log.endOffset;
      if (kind === 'send') {
        await send(log, id, sequences[id]++);
        if (!open.has(id)) open.set(id, offset);
      } else if (kind === 'commit' || kind === 'abort') {
        await end(log, id, kind === 'commit');
        if (kind === 'abort' && open.has(id))
          aborted.push({ producerId: id, firstOffset: open.get(id), lastOffset: offset });
        open.delete(id);
      } else if (kind === 'roll') await log.roll();
      else if (kind === 'kill') log = await openLog(rig.open());
      else if (log.ledgers[id]) await log.rewrite(log.ledgers[id], (batch) => [batch]);
      if (log.stableOffset !== Math.min(log.endOffset, ...open.values())) return false;
    }
    aborted.sort((a, b) => a.firstOffset - b.firstOffset);
    for (let from = 0; from < log.endOffset; from++) {
      const expected = aborted.filter(({ firstOffset, lastOffset }) => lastOffset >= from && firstOffset < from + 3);
      if (JSON.stringify(await log.abortedBetween(from, from + 3)) !== JSON.stringify(expected)) return false;
    }
    return true;
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 100 }));
});

t.test('a transaction stays open for readers until its marker is stored', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  await send(log, 7, 0);
  let finishWrite = () => {};
  rig.before = (operation) => operation === 'append' && new Promise((resolve) => (finishWrite = resolve));
  const ending = end(log, 7, true);
  await rig.settle();
  t.equal(log.stableOffset, 0);
  finishWrite();
  await ending;
  t.equal(log.stableOffset, 2);
});

t.test('only its own batches join an open transaction, and a marker fences older epochs', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  await send(log, 7, 0);
  rig.clock.advance(2 * PRODUCER_EXPIRY_MS);
  await send(log, 8, 0, { transactional: false });
  await t.rejects(send(log, 7, 1, { transactional: false }), { code: 'TRANSACTION_OPEN' });
  await t.rejects(send(log, 7, 0, { epoch: 1 }), { code: 'TRANSACTION_OPEN' });
  t.match(log.producers()[0], { id: 7, epoch: 0, lastSequence: 0, transactionOffset: 0 });
  await end(log, 7, false, 1);
  await t.rejects(send(log, 7, 1), { code: 'STALE_PRODUCER_EPOCH' });
  await t.rejects(end(log, 7, true), { code: 'STALE_PRODUCER_EPOCH' });
  await t.resolves(send(log, 7, 0, { epoch: 1 }));
});

t.test('deleted records stay deleted through a power cut, and whole ledgers are freed', async (t) => {
  const rig = new StorageRig();
  let log = await openLog(rig.open());
  await log.append(batchOf(['a']));
  await log.roll();
  await log.append(batchOf(['b', 'c']), 'os');
  await t.rejects(log.deleteBefore(4), { code: 'OFFSET_OUT_OF_RANGE' });
  await log.deleteBefore(2);
  await log.deleteBefore(1);
  log = await openLog(rig.cutPower());
  t.same([log.startOffset, log.ledgers.length, await readAll(log)], [2, 1, ['2:c']]);
  t.match(await log.findByTime(0), { offset: 2 });
});
