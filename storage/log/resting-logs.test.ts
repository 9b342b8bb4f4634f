import assert from 'node:assert/strict';
import fc from 'fast-check';
import t from 'tap';
import { buildMarker } from '../records/marker.ts';
import { batchOf, failing, readAll, StorageRig } from '../test-support/storage-rig.ts';

const OPTIONS = { ledgerBytes: 200_000, mayRest: true };
const openLog = async (opening, id = 'log') => (await opening).logs.open(id, OPTIONS);
/** The first try only finds that it was used. */
const rest = (log) => log.tryToRest() || log.tryToRest();
const isResting = (log) => log.restingDueMs(OPTIONS, () => 0) !== undefined;

/** Holds up the next store operation of this kind, and returns the way to let it go on. */
function hold(rig, held) {
  let release = () => {};
  const released = new Promise<void>((resolve) => {
    release = resolve;
  });
  rig.before = (operation) => (operation === held ? released : undefined);
  return release;
}

async function transcriptOf(steps, rests) {
  const rig = new StorageRig({ cacheBytes: 50_000 });
  let log = await openLog(rig.open());
  const sequences = [0, 0, 0];
  const send = (id, sequence) => {
    const producer = { id, sequence, transactional: id > 0 };
    return log.append(batchOf([`${sequence}`.padEnd(id * 20_000)], { producer, timestampMs: 10 * sequence + id }));
  };
  const end = (producerId, committed) =>
    log.append(buildMarker({ producerId, producerEpoch: 0, committed, timestampMs: 1 }));
  const actions = {
    send: (id) => send(id, sequences[id]++),
    repeat: (id) => send(id, Math.max(sequences[id] - 1, 0)),
    skip: (id) => send(id, sequences[id] + 5),
    commit: (id) => end(id, true),
    abort: (id) => end(id, false),
    roll: () => log.roll(),
    trim: (id) => log.deleteBefore(Math.min(log.startOffset + id, log.endOffset)),
    progress: () => log.recordCompaction({ cleanedOffset: log.endOffset, tombstones: [] }),
    shrink: async (id) => log.configure({ ...OPTIONS, ledgerBytes: 30_000 * (id + 1) }),
    kill: async () => {
      log = await openLog(rig.open());
    },
  };
  const pause = async () => {
    await rig.settle();
    if (rests) assert.ok(rest(log), 'the log did not rest');
  };
  const transcript = [];
  for (const [kind, id] of steps) {
    rig.clock.advance(7);
    const outcome = await actions[kind](id).catch((error) => error.code);
    await pause();
    transcript.push([outcome, log.epoch, log.startOffset, log.endOffset, log.stableOffset]);
    const found = [
      await log.findByTime(20),
      await log.abortedBetween(0, log.endOffset),
      (await readAll(log)).map((record) => record.trimEnd()),
    ];
    transcript.push(JSON.stringify([log.ledgers, log.producers(), log.compaction, log.endOfEpoch(0), found]));
    await pause();
  }
  return [transcript, rig.ledgers.sizeBytes];
}

t.test('a log that rests after every step does and stores just what one that never rests does', async (t) => {
  const kinds = [
    'send',
    'send',
    'send',
    'repeat',
    'skip',
    'commit',
    'abort',
    'roll',
    'trim',
    'progress',
    'shrink',
    'kill',
  ];
  const steps = fc.array(fc.tuple(fc.constantFrom(...kinds), fc.nat(2)), { minLength: 15, maxLength: 30 });
  const property = fc.asyncProperty(steps, async (steps) => {
    assert.deepEqual(await transcriptOf(steps, true), await transcriptOf(steps, false));
  });
  await t.resolves(fc.assert(property, { seed: 1, numRuns: 15 }));
});

t.test('a log does not rest while work is under way', async (t) => {
  const rig = new StorageRig({ cacheBytes: 0 });
  const log = await openLog(rig.open());
  const works = {
    create: () => log.append(batchOf(['a'])),
    append: () => log.append(batchOf(['b'])),
    read: () => log.read(0, 100),
    commit: () => log.deleteBefore(1),
    close: () => log.roll(),
  };
  for (const [operation, work] of Object.entries(works)) {
    const release = hold(rig, operation);
    const working = work();
    await rig.settle();
    t.notOk(rest(log), `during ${operation}`);
    release();
    await working;
    await rig.settle();
    t.ok(rest(log), `after ${operation}`);
  }
});

t.test('a log whose write failed stays awake until it has recovered', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  await log.append(batchOf(['a']));
  rig.before = failing('append');
  await t.rejects(log.append(batchOf(['lost'])), { code: 'WRITE_FAILED' });
  t.notOk(rest(log));
  rig.before = () => undefined;
  await log.append(batchOf(['b']));
  t.ok(rest(log));
  t.same(await readAll(log), ['0:a', '1:b']);
});

t.test('a resting log answers a poll without waking, and keeps its watchers', async (t) => {
  const rig = new StorageRig();
  const log = await openLog(rig.open());
  await log.append(batchOf(['a']));
  rest(log);
  const seen = [];
  log.watch(() => seen.push(log.closed ? 'closed' : log.endOffset));
  t.same([log.readCached(1, 100), await log.read(1, 100), log.stableOffset, isResting(log)], [[], [], 1, true]);
  await log.append(batchOf(['b']));
  rest(log);
  await rig.storage.logs.delete('log');
  await rig.settle();
  t.same([seen, rig.ledgers.sizeBytes], [[2, 'closed'], 0]);
});

t.test('the logs that stay awake fit the budget, and include the busy one', async (t) => {
  const rig = new StorageRig({ awakeLogBytes: 4 * 4096 });
  const storage = rig.open();
  const busy = await openLog(storage, 'busy');
  const logs = [];
  for (let count = 0; count < 20; count++) {
    logs.push(await openLog(storage, `log-${count}`));
    await Promise.all([busy, logs.at(-1)].map((log) => log.append(batchOf(['a']))));
    await rig.settle();
  }
  t.same([logs.filter((log) => !isResting(log)).length, isResting(busy)], [3, false]);
});
