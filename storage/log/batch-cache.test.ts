import t from 'tap';
import { stampBatch } from '../records/batch.ts';
import { batchOf } from '../test-support/storage-rig.ts';
import { BatchCache, CachedTail } from './batch-cache.ts';

const SLAB_BYTES = 8192;
const MAX_BYTES = 100_000;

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
  }
  const held = Array.from({ length: 1000 }, (_, offset) => stalled.read(offset, 1)).filter(Boolean).length;
  t.ok(held > 0 && held * SLAB_BYTES <= MAX_BYTES, `${held} allocations are held`);
  stalled.dropBefore(1000);
  t.equal(cache.sizeBytes, 0);
  t.end();
});
