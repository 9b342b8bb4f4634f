import t from 'tap';
import { Receipts } from '../load/kafka-receipts.ts';
import { randomBatch } from '../load/kafka-wire.ts';
import { followedBy } from './long-log.ts';
import { hasFailed, renderScenario, type SizeOutcome } from './outcome.ts';
import { SentBodies } from './sent-bodies.ts';
import { TopicContents } from './topic-contents.ts';

function at(offset: number, batch: Buffer): Buffer {
  const stamped = Buffer.from(batch);
  stamped.writeBigInt64BE(BigInt(offset));
  return stamped;
}

t.test('a scenario fails by passing a limit, by growing, or by an error', async (t) => {
  const restarts = (...values: number[]): SizeOutcome[] =>
    values.map((value, size) => ({ size, findings: [{ title: 'Restart', value, limit: 1000, maxGrowth: 2 }] }));
  t.notOk(hasFailed(restarts(200, 400)));
  t.ok(hasFailed(restarts(200, 401)), 'growth');
  t.ok(hasFailed(restarts(900, 1001)), 'the limit');
  t.ok(hasFailed([{ size: 1, findings: [], failure: 'lost' }]));
  const text = renderScenario({ title: 'Topics', sizeTitle: String }, restarts(200, 401));
  t.match(text, "| Restart | 200 | **401, over the limit** | 1,000; 2x the tenth's |");
});

t.test('the check of many topics', async (t) => {
  const contents = new TopicContents(2);
  const [first, second] = [0, 1].map((offset) => {
    const batch = at(offset, contents.nextBatch(0));
    contents.acknowledge(0, offset);
    return batch;
  }) as [Buffer, Buffer];
  const verify = (...batches: Buffer[]) => contents.verify(0, Buffer.concat(batches));
  t.doesNotThrow(() => verify(first, second));
  t.throws(() => verify(first), /holds 1 of 2/);
  t.throws(() => verify(first, at(1, first)), /offset 1 is not what was sent/, 'other bytes');
  t.throws(() => verify(first, at(2, second)), /offset 1 is not what was sent/, 'another offset');
  t.throws(() => contents.acknowledge(0, 0), /when 2 was due/, 'a topic that started again');
});

t.test('the check of messages from many connections', async (t) => {
  const [one, two] = [Buffer.from('one'), Buffer.from('two')];
  const sent = new SentBodies();
  sent.add(one);
  sent.add(two);
  await t.resolves(sent.verify([two, one]));
  await t.rejects(sent.verify([one]), /1 of 2 messages did not arrive/);
  await t.rejects(sent.verify([one, one]), /came twice/);
});

t.test('the check of a long log', async (t) => {
  const batch = randomBatch(10, 1);
  const receipts = new Receipts(1, 1);
  receipts.add(0, 0, batch);
  const read = (...offsets: number[]): void => {
    const check = followedBy(receipts, 1);
    for (const offset of offsets) check.onBatch(0, at(offset, batch));
    check.verify();
  };
  t.doesNotThrow(() => read(0, 1));
  t.throws(() => read(1), /1 items were sent and 0 arrived/);
  t.throws(() => read(0), /1 later batches were sent and 0 arrived/);
});
