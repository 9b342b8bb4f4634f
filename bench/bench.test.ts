import t from 'tap';
import { headrace, peers } from './brokers.ts';
import { CONFIRM_WINDOW, Flow } from './load/amqp-flow.ts';
import { Receipts } from './load/kafka-receipts.ts';
import { randomBatch } from './load/kafka-wire.ts';
import { compare } from './report.ts';
import { ROWS } from './rows.ts';
import { schedule } from './schedule.ts';
import { summarise } from './statistics.ts';

t.test('a summary is the median and the range', async (t) => {
  t.same(summarise([100, 9, 20]), { median: 20, min: 9, max: 100 }, 'sorted as numbers');
  t.same(summarise([4, 1, 2, 1000]), { median: 3, min: 1, max: 1000 }, 'an even count');
  t.same(summarise([7]), { median: 7, min: 7, max: 7 });
  t.throws(() => summarise([]), RangeError);
});

t.test('a ratio is ours over theirs, and is marked when the ranges overlap', async (t) => {
  const ours = summarise([10, 20, 30]);
  t.same(compare([ours, summarise([40, 80, 90])]), ['20 (10–30)', '80 (40–90)', '0.25x']);
  t.equal(compare([ours, summarise([5, 8, 10])])[2], '~2.50x');
  t.same(compare([ours]), ['20 (10–30)'], 'one broker has no ratio');
});

t.test('the brokers take turns at going first', async (t) => {
  const rows = ROWS.filter(({ protocol }) => protocol === 'kafka');
  const turns = [...schedule([{ protocol: 'kafka', brokers: [headrace([]), peers(1024).kafka], rows }], 2)];
  t.same(
    turns.map(({ broker, rows }) => `${broker.name} ${[...new Set(rows.map((row) => row.durability))]}`),
    ['headrace os', 'headrace fsync', 'kafka os,fsync', 'kafka os,fsync', 'headrace os', 'headrace fsync'],
  );
});

t.test('the Kafka arrival check', async (t) => {
  const batches = [0, 1, 2].map(() => randomBatch(100, 10));
  const receipts = new Receipts(1, 10);
  for (const [index, batch] of batches.entries()) receipts.add(0, index * 10, batch);
  const stored = (index, offset = index * 10) => {
    const batch = Buffer.from(batches[index]);
    batch.writeBigInt64BE(BigInt(offset));
    return batch;
  };
  const read = (...found) => {
    const check = receipts.startReading();
    for (const batch of found) check.onBatch(0, batch);
    check.verify();
  };
  const damaged = stored(1);
  damaged[500] ^= 1;

  t.doesNotThrow(() => read(stored(0), stored(1), stored(2)));
  t.throws(() => read(stored(0), stored(1)), /3 items were sent and 2 arrived/, 'a lost tail');
  t.throws(() => read(stored(0), stored(2)), /item 2 arrived when 1 was due/, 'a gap');
  t.throws(() => read(stored(0), stored(0)), /item 0 arrived when 1 was due/, 'a duplicate');
  t.throws(() => read(stored(0), damaged), /not what was sent/, 'a changed bit');
  t.throws(() => read(stored(0), stored(2, 10)), /not what was sent/, 'a batch at the offset of another');
  t.throws(() => receipts.add(0, 10, batches[0]), /was not free/, 'an offset acknowledged twice');
});

/** A flow that has published one window, and will publish no more. */
function publishedFlow(queueCount) {
  const flow = new Flow(queueCount, 100);
  flow.start({ seconds: Number.POSITIVE_INFINITY, maxBytes: 1 });
  flow.claim();
  return flow;
}

t.test('the AMQP arrival check', async (t) => {
  const all = Array.from({ length: CONFIRM_WINDOW }, (_, number) => number);
  const deliver = (numbers, change = (body) => body) => {
    const flow = publishedFlow(3);
    for (const body of numbers.map((number) => change(flow.body(number)))) flow.deliver(body, 0, body.length);
    flow.verify();
  };

  t.doesNotThrow(() => deliver([1, 0, ...all.slice(2)]), 'queues may overtake each other');
  t.throws(() => deliver(all.slice(0, -1)), /334 items were sent and 333 arrived/, 'a lost tail');
  t.throws(() => deliver([3, 0]), /item 1 arrived when 0 was due/, 'out of order in one queue');
  t.throws(() => deliver([0, 0]), /item 0 arrived when 1 was due/, 'a duplicate');
  t.throws(() => deliver([0], (body) => body.fill(0, 50)), /not what was sent/, 'a changed body');
  t.throws(() => deliver([0], (body) => body.subarray(0, 99)), /not what was sent/, 'a short body');
});

t.test('an AMQP flow finishes only when every message is confirmed, in whatever order', async (t) => {
  const flow = publishedFlow(1);
  for (let number = 0; number < flow.published; number++) flow.deliver(flow.body(number), 0, 100);
  flow.confirm(CONFIRM_WINDOW, false);
  flow.confirm(CONFIRM_WINDOW - 2, true);
  t.notOk(flow.finished);
  flow.confirm(CONFIRM_WINDOW - 1, false);
  t.ok(flow.finished);
  t.throws(() => flow.confirm(CONFIRM_WINDOW + 1, false), /before it was published/);
});
