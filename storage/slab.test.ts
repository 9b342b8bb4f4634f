import t from 'tap';
import { BufferLoan } from './buffer-loan.ts';
import { BatchCache, CachedTail } from './log/batch-cache.ts';
import { stampBatch } from './records/batch.ts';
import { buildBatch } from './records/batch-builder.ts';
import { MAX_SLAB_BYTES, MIN_SLAB_BYTES, Slab } from './slab.ts';

const BYTES = 9000;
/** The latest slab to come back goes out first. The probe is not released, so that it hides no later one. */
const isSpare = (slab) => Slab.take(slab.bytes.length) === slab;

function cachedInSlab() {
  const built = buildBatch([{ timestampMs: 1, key: null, value: Buffer.alloc(BYTES, 'v'), headers: [] }]);
  const slab = Slab.take(built.length);
  const batch = slab.bytes.subarray(0, built.copy(slab.bytes));
  stampBatch(batch, 0, 0);
  const tail = new CachedTail(new BatchCache(1 << 20));
  tail.add(batch);
  slab.release();
  return { slab, tail };
}

t.test('a slab is large enough, and wastes at most an eighth', async (t) => {
  const sizes = [MIN_SLAB_BYTES, MIN_SLAB_BYTES + 1, 16_383, 16_385, 250_000, MAX_SLAB_BYTES];
  for (const bytes of sizes) {
    const { length } = Slab.take(bytes).bytes;
    t.ok(length >= bytes && length <= bytes * 1.125, `${length} for ${bytes}`);
  }
});

t.test('a slab is used again only after its last release', async (t) => {
  const slab = Slab.take(BYTES).hold();
  t.equal(Slab.under(slab.bytes.subarray(5, 9)), slab);
  slab.release();
  t.notOk(isSpare(slab));
  slab.release();
  t.throws(() => slab.release(), /more often/);
  t.ok(isSpare(slab));
});

t.test('the cache holds a slab until it drops the batch', async (t) => {
  const { slab, tail } = cachedInSlab();
  t.notOk(isSpare(slab));
  tail.dropBefore(1);
  t.ok(isSpare(slab));
});

t.test('a reader with a loan holds it until the loan is given back', async (t) => {
  const { slab, tail } = cachedInSlab();
  const loan = new BufferLoan();
  t.equal(tail.read(0, 1, loan).length, 1);
  tail.dropBefore(1);
  t.notOk(isSpare(slab));
  loan.giveBack();
  t.ok(isSpare(slab));
});

t.test('a reader with no loan holds it for good', async (t) => {
  const { slab, tail } = cachedInSlab();
  t.equal(tail.read(0, 1).length, 1);
  tail.dropBefore(1);
  t.notOk(isSpare(slab));
});
