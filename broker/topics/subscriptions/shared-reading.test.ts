import t from 'tap';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { Slab } from '../../../storage/slab.ts';
import { claim, SubscriptionsRig } from '../test-support/subscriptions-rig.ts';
import { MIN_READ_AHEAD_BYTES } from './shared-reading.ts';

const KIB = 1024;

async function openRig(cacheBytes: number) {
  const rig = Object.assign(new SubscriptionsRig(), { options: { cacheBytes } });
  await rig.open();
  return { rig, openReader: () => rig.subscriptions.openReader(rig.topic, 0, 'earliest') };
}

t.test('readers share one allowance for reading ahead, and give it back', async (t) => {
  const { rig, openReader } = await openRig(100 * KIB);
  for (let count = 0; count < 100; count++) await rig.write([`a=${'x'.repeat(4 * KIB)}`]);
  const readCached = t.capture(rig.log, 'readCached', rig.log.readCached);
  const firstReadOf = async (reader) => {
    readCached();
    await claim(reader, 1);
    return readCached()[0].args[1];
  };
  const [first, second, third, fourth] = await Promise.all([openReader(), openReader(), openReader(), openReader()]);

  t.equal(await firstReadOf(first), 100 * KIB + MIN_READ_AHEAD_BYTES);
  t.ok((await firstReadOf(second)) < MIN_READ_AHEAD_BYTES + 5 * KIB, 'the next gets what is left');
  t.equal((await claim(second)).length, 99, 'and reads everything all the same');
  first.close();
  t.equal(await firstReadOf(third), 100 * KIB + MIN_READ_AHEAD_BYTES, 'after a close');
  await claim(third);
  t.equal(await firstReadOf(fourth), 100 * KIB + MIN_READ_AHEAD_BYTES, 'after a reader has caught up');
});

t.test('a batch is cached once a second reader is open, or the only one comes back to it', async (t) => {
  const { rig, openReader } = await openRig(100 * KIB);
  await rig.write(['a=0', 'b=1']);
  const only = await openReader();
  const [passed] = await claim(only);
  const again = await only.read(1);
  t.not(again.batch, passed.batch);
  t.equal((await only.read(1)).batch, again.batch);
  t.equal((await claim(await openReader()))[0].batch, again.batch);
});

t.test('a reader that borrows records frees their slab, and the cache keeps a copy', async (t) => {
  const { rig, openReader } = await openRig(100 * KIB);
  const slab = Slab.take(8 * KIB);
  const record = { timestampMs: 0, key: null, value: Buffer.alloc(8000, 'x'), headers: [] };
  await rig.log.append(buildBatch([record], (bytes) => slab.bytes.subarray(0, bytes)));
  const [holds, releases] = [t.capture(slab, 'hold', slab.hold), t.capture(slab, 'release', slab.release)];
  const readers = await Promise.all([openReader(), openReader()]);
  for (const reader of readers) reader.lendRecords();
  const [[first], [second]] = await Promise.all(readers.map((reader) => claim(reader)));
  await rig.settle();

  t.same([holds().length, releases().length], [2, 2]);
  slab.bytes.fill(0);
  t.same([first.value, second.value], [record.value, record.value]);
});
