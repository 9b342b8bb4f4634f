import { once } from 'node:events';
import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { Codec, maxTimestampOf } from '../batch.ts';
import { buildBatch } from '../batch-builder.ts';
import { validateBatch } from '../batch-validation.ts';
import { compressed, ENCODINGS, withSection } from '../test-support/batches.ts';
import { CheckQueue, checkAhead, isCheckableAhead } from './check-queue.ts';
import { RING_SLOTS } from './check-ring.ts';
import { CheckThread } from './check-thread.ts';

const PEEKED = ENCODINGS.filter(({ codec }) => codec === Codec.lz4 || codec === Codec.zstd);
const checkOf = (batch, requireKeys = false) => ({ batch, requireKeys, largestDeltaMs: undefined });

function batchOf(largestDeltaMs, encoding, valueBytes = 2000) {
  const record = (timestampMs) => ({ timestampMs, key: null, value: Buffer.alloc(valueBytes, 'abc'), headers: [] });
  return compressed(buildBatch([record(0), record(largestDeltaMs)]), encoding);
}

/** Checks with the result that each must have. Each sound one has its own, so that a mix-up shows. */
function mixedChecks(count) {
  return Array.from({ length: count }, (_, index) => {
    const encoding = PEEKED[index % PEEKED.length];
    const batch = batchOf(index, encoding);
    const faulty = [
      () => checkOf(batch, true),
      () => checkOf(withSection(batch, batch.subarray(61, -1), encoding.codec)),
      () => checkOf(withSection(batch, encoding.compress(Buffer.from('no records')), encoding.codec)),
    ][index % 7];
    return faulty ? [faulty(), undefined] : [checkOf(batch), index];
  });
}

async function runMixed(t, queue) {
  const requests = [1, 16, 3 * RING_SLOTS, 40].map(mixedChecks);
  await Promise.all(requests.map((request) => queue.run(request.map(([check]) => check))));
  t.strictSame(
    requests.flat().map(([check]) => check.largestDeltaMs),
    requests.flat().map(([, expected]) => expected),
  );
}

t.test('a light load is checked with no thread', async (t) => {
  const queue = new CheckQueue({ bytesPerPeriod: 2 ** 30, periodMs: 1000 });
  await runMixed(t, queue);
  t.notOk(queue.hasThread);
});

t.test('a thread starts under load, ends after it, and starts again', async (t) => {
  const queue = new CheckQueue({ bytesPerPeriod: 1, periodMs: 50 });
  for (let round = 0; round < 2; round++) {
    const running = runMixed(t, queue);
    await eventually(() => queue.hasThread, 'a thread to start', { intervalMs: 1 });
    await running;
    await eventually(() => !queue.hasThread, 'the thread to end');
  }
});

t.test('the worker by itself gives the same results, round and round the ring', async (t) => {
  const mixed = mixedChecks(3 * RING_SLOTS);
  const results = new Map();
  const jobs = mixed.map(([check], index) => ({ check, finish: (result) => results.set(index, result) }));
  const done = new EventTarget();
  const pump = () => {
    do {
      thread.fill(() => jobs.shift());
      thread.sleep();
    } while (thread.isIdle && jobs.length > 0);
    if (thread.isIdle) done.dispatchEvent(new Event('done'));
  };
  const thread = new CheckThread(pump, () => done.dispatchEvent(new Event('done')));
  t.teardown(() => thread.stop());
  const finished = once(done, 'done');
  pump();
  await finished;
  t.equal(results.size, mixed.length);
  t.strictSame(
    mixed.map((_, index) => results.get(index)),
    mixed.map(([, expected]) => expected),
  );
});

t.test('a thread that ends leaves no job unfinished', async (t) => {
  const results = [];
  const jobs = mixedChecks(10).map(([check]) => ({ check, finish: (result) => results.push(result) }));
  let hasEnded = false;
  const thread = new CheckThread(
    () => {},
    () => {
      hasEnded = true;
    },
  );
  thread.fill(() => jobs.shift());
  thread.stop();
  await eventually(() => hasEnded, 'the thread to end');
  t.equal(results.length, 10);
});

for (const encoding of PEEKED) {
  t.test(`${encoding.name}: validation trusts a check only for its own batch and rules`, async (t) => {
    const check = checkOf(batchOf(9, encoding));
    await checkAhead([check]);
    t.equal(validateBatch(check.batch, {}, check), undefined, 'nothing is left to wait for');
    t.equal(maxTimestampOf(check.batch), 9);
    t.throws(() => validateBatch(check.batch, { maxTimestampMs: 8 }, check), { reason: 'timestamp' });
    await t.rejects(validateBatch(check.batch, { requireKeys: true }, check), /no key/);
    await t.rejects(validateBatch(check.batch, { maxDecompressedBytes: 100 }, check), { reason: 'too-large' });
    const other = withSection(check.batch, Buffer.from('damaged'), encoding.codec);
    await t.rejects(validateBatch(other, {}, check), { reason: 'corrupt' });
    check.batch[30] ^= 1;
    t.throws(() => validateBatch(check.batch, {}, check), /checksum/);
  });

  t.test(`${encoding.name}: records too large to check ahead are checked in their turn`, async (t) => {
    const check = checkOf(batchOf(9, encoding, 2_000_000));
    t.ok(isCheckableAhead(check.batch));
    await checkAhead([check]);
    t.equal(check.largestDeltaMs, undefined);
    await t.resolves(validateBatch(check.batch, {}, check));
  });
}
