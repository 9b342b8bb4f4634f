import t from 'tap';
import { filterBatch } from '../../storage/records/batch-rebuild.ts';
import { range } from '../load/bytes.ts';
import { randomBatch, resealBatch } from '../load/kafka-wire.ts';
import { KeyedLog } from './disturbance-keyed-log.ts';
import { expectBacklog } from './disturbance-reader.ts';

function read(check, batches) {
  for (const batch of batches) check.onBatch(0, batch);
  check.verify();
}

function placed(batch, index) {
  batch.writeBigInt64BE(BigInt(index * batch.readInt32BE(57)));
  return batch;
}

function changed(batch) {
  const copy = Buffer.from(batch);
  copy[copy.length - 10] ^= 1;
  return copy;
}

t.test('the check of a compacted topic', async (t) => {
  const log = new KeyedLog(60 * 1024);
  const written = range(log.batchCount).map((index) => placed(log.batch(index), index));
  const latest = new Map();
  for (const batch of written) await filterBatch(batch, ({ key, offset }) => latest.set(key.toString('hex'), offset));
  const isLatest = ({ key, offset }) => latest.get(key.toString('hex')) === offset;
  const compacted = await Promise.all(written.map((batch) => filterBatch(batch, isLatest)));
  const [earlier, damaged] = [compacted.slice(0, -1), changed(compacted.at(-1))];

  t.doesNotThrow(() => read(log.expectCompacted(), compacted));
  t.throws(() => read(log.expectCompacted(), written), /arrived when \d+ was due/, 'not compacted');
  t.throws(() => read(log.expectCompacted(), earlier), /keys are left/, 'a lost tail');
  t.throws(() => read(log.expectCompacted(), [...earlier, damaged]), /fails its checksum/);
  resealBatch(damaged);
  t.throws(() => read(log.expectCompacted(), [...earlier, damaged]), /not what was sent/);
});

t.test('the check of a backlog', async (t) => {
  const [first, second, third] = range(3).map((index) => placed(randomBatch(100, 10), index));
  const check = () => expectBacklog({ topic: { partitionCount: 1 }, messages: 30 });
  t.doesNotThrow(() => read(check(), [first, second, third]));
  t.throws(() => read(check(), [first, second]), /30 messages were sent and 20 arrived/);
  t.throws(() => read(check(), [first, third]), /item 2 arrived when 1 was due/);
  t.throws(() => read(check(), [first, changed(second)]), /not what was sent/);
});
