import t from 'tap';
import { BufferLoan } from '../buffer-loan.ts';
import { stampBatch } from '../records/batch.ts';
import { batchOf } from '../test-support/storage-rig.ts';
import { BatchCache, CachedTail } from './batch-cache.ts';

/** Not the size of Node's pool, whose batches are copied. */
const SLAB_BYTES = 9000;
const MAX_BYTES = 100_000;

t.test('small batches are packed, and stay intact for their readers after they have been dropped', async (t) => {
  const tail = new CachedTail(new BatchCache(MAX_BYTES));
  const pooled = (offset) => {
    const batch = batchOf([String(offset).padEnd(1000)]);
    stampBatch(batch, offset, 0);
    return Buffer.alloc(Buffer.poolSize, batch).subarray(0, batch.length);
  };
  const add = (from, to) => {
    for (let offset = from; offset < to; offset++) {
      tail.noteReader();
      tail.add(pooled(offset));
    }
  };
  add(0, 50);
  const [kept] = tail.read(0, 1);
  const [lent] = tail.read(20, 1, new BufferLoan());
  t.ok(kept.equals(pooled(0)), 'the cache holds fifty, where their pools would leave room for twelve');
  add(50, 500);
  t.equal(tail.read(20, 1), undefined);
  t.ok(kept.equals(pooled(0)) && lent.equals(pooled(20)));
  t.ok(tail.read(450, MAX_BYTES).every((batch, index) => batch.equals(pooled(450 + index))));
});

t.test('an allocation that two logs share is counted until both have let it go', (t) => {
  const cache = new BatchCache(MAX_BYTES);
  const [drained, stalled] = [new CachedTail(cache), new CachedTail(cache)];
  for (let offset = 0; offset < 1000; offset++) {
    const batch = batchOf(['a']);
    stampBatch(batch, offset, 0);
    const slab = Buffer.alloc(SLAB_BYTES, batch);
    drained.add(slab.subarray(0, batch.length));
    stalled.add(slab.subarray(batch.length, 2 * batch.length));
    drained.dropBefore(offset + 1);
    stalled.noteReader();
  }
  const held = Array.from({ length: 1000 }, (_, offset) => stalled.read(offset, 1)).filter(Boolean).length;
  t.ok(held > 0 && held * SLAB_BYTES <= MAX_BYTES, `${held} allocations are held`);
  stalled.dropBefore(1000);
  t.equal(cache.sizeBytes, 0);
  t.end();
});

t.test('a log that nobody reads gives up its share, and gets it back with a reader', async (t) => {
  const cache = new BatchCache(MAX_BYTES);
  const [watched, ignored] = [new CachedTail(cache), new CachedTail(cache)];
  const add = (tail, offset) => {
    const batch = Buffer.alloc(SLAB_BYTES, batchOf(['a']));
    stampBatch(batch, offset, 0);
    tail.add(batch);
  };
  for (let offset = 0; offset < 100; offset++) {
    watched.noteReader();
    add(watched, offset);
    add(ignored, offset);
  }
  t.equal(ignored.read(99, 1), undefined);
  t.equal(watched.read(90, MAX_BYTES).length, 10, 'the other has more than half of the cache');
  ignored.noteReader();
  add(ignored, 100);
  t.equal(ignored.read(100, 1).length, 1);
});
