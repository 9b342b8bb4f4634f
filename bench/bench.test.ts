import t from 'tap';
import { headrace, peers } from './brokers.ts';
import { CONFIRM_WINDOW, Flow } from './load/amqp-flow.ts';
import { EarlyArrivals, Receipts } from './load/kafka-receipts.ts';
import { parseConsumerOutput } from './load/kafka-tools.ts';
import { randomBatch } from './load/kafka-wire.ts';
import { requireColdRead } from './load/page-cache.ts';
import { compare } from './report.ts';
import { ROWS } from './rows.ts';
import { planComparisons, schedule } from './schedule.ts';
import { summarise } from './statistics.ts';
import { row } from './test-support/figures.ts';
import { shareOf, startSending } from './workload.ts';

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

t.test('a row with a baseline brings it along, and no peer runs either for its sake', async (t) => {
  const rows = [row('plain'), row('base', { protocol: 'amqp' }), row('crossing', { baseline: 'base' })];
  const planned = (chosen, keep = (_broker) => true) => {
    const brokersOf = (protocol) => [headrace([]), peers(1024)[protocol]].filter(keep);
    const turns = [
      ...schedule(
        planComparisons(rows, ({ name }) => chosen.includes(name), brokersOf),
        1,
      ),
    ];
    return turns.map((turn) => `${turn.broker.name}: ${turn.rows.map(({ name }) => name)}`);
  };
  t.same(planned(['crossing']), ['headrace: crossing', 'headrace: base']);
  t.same(planned(['plain', 'base', 'crossing']), [
    'headrace: plain,crossing',
    'kafka: plain',
    'headrace: base',
    'rabbitmq: base',
  ]);
  t.same(
    planned(['crossing'], ({ name }) => name !== 'headrace'),
    [],
  );
});

t.test('rows with targets run before the others', async (t) => {
  const rows = [row('shown'), row('judged', { targets: [{ measure: 'throughput', atLeast: 1 }] })];
  const [turn] = schedule([{ protocol: 'kafka', brokers: [headrace([])], rows }], 1);
  t.same(turn.rows, rows.toReversed());
});

t.test('rows have distinct names, and every baseline is one of them', async (t) => {
  const names = ROWS.map(({ name }) => name);
  t.same([...new Set(names)], names);
  t.same(
    ROWS.filter(({ baseline }) => baseline !== undefined && !names.includes(baseline)),
    [],
  );
});

t.test("the count of Kafka's consumer tool is checked", async (t) => {
  const output = (count) =>
    'start.time, end.time, data.consumed.in.nMsg, rebalance.time.ms, fetch.time.ms\n' +
    `2026-01-01 10:00:00:000, 2026-01-01 10:00:03:000, ${count}, 500, 2500\n`;
  t.same(parseConsumerOutput(output(70), 70), { messages: 70, reportedSeconds: 2.5 });
  t.throws(() => parseConsumerOutput(output(69), 70), /70 records were sent and 69 arrived/);
  t.throws(() => parseConsumerOutput('Exception', 70), /printed no result/);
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

t.test('the check of batches that arrive before their receipts', async (t) => {
  const batch = randomBatch(100, 10);
  const receipts = new Receipts(1, 10);
  for (const offset of [0, 10]) receipts.add(0, offset, batch);
  const follow = (offsets, change = (_bytes, _offset) => {}) => {
    const arrivals = new EarlyArrivals();
    for (const offset of offsets) {
      const bytes = Buffer.from(batch);
      bytes.writeBigInt64BE(BigInt(offset));
      change(bytes, offset);
      arrivals.add(0, bytes);
      // A connection reuses its buffer.
      bytes.fill(0);
    }
    arrivals.verify(receipts.startReading());
  };
  const damageSecond = (bytes, offset) => offset === 10 && bytes.fill(0, 500, 520);

  t.doesNotThrow(() => follow([0, 10]));
  t.throws(() => follow([0]), /2 items were sent and 1 arrived/, 'a lost tail');
  t.throws(() => follow([0, 0]), /item 0 arrived when 1 was due/, 'a duplicate');
  t.throws(() => follow([0, 10], damageSecond), /item 1 is not what was sent/, 'damage under a known checksum');
});

t.test('a read that the page cache served does not pass as cold', async (t) => {
  t.doesNotThrow(() => requireColdRead(950, 1000));
  t.throws(() => requireColdRead(500, 1000), /only 50% of it came from the disk/);
});

t.test('a slow run goes on until it has sent enough, within a cap', async (t) => {
  const limits = { seconds: 1, maxBytes: 2000, extension: { minBytes: 200, maxSeconds: 5 } };
  let nowMs = 0;
  const shouldSend = startSending(shareOf(limits, 2), () => nowMs);
  t.same([999, 1000].map(shouldSend), [true, false], 'at first only the most bytes stop it');
  nowMs = 1000;
  t.same([99, 100].map(shouldSend), [true, false], 'after its time, the least do');
  nowMs = 5000;
  t.same([0, 1].map(shouldSend), [true, false], 'at the cap it stops once it has sent anything');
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
