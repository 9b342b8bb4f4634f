import t from 'tap';
import { smallestSustainingHeap } from './kafka-heap/judge.ts';
import { resultsOf, row, sample } from './test-support/figures.ts';
import { isClose, isMet, judge } from './verdicts.ts';

const TWICE = { measure: 'throughput', atLeast: 2 };

function verdictOn(target, ours, theirs) {
  return judge([row('a', { targets: [target] })], resultsOf(['a', 'headrace', ours], ['a', 'kafka', theirs]))[0];
}

t.test('a target is judged by the medians, and the range pairs the extremes', async (t) => {
  const close = verdictOn(TWICE, [100, 400, 800], [100, 200, 400]);
  t.match(close, { against: 'Kafka, defaults', ratio: { median: 2, min: 0.25, max: 8 } });
  t.same([isMet(close), isClose(close)], [true, true], 'exactly on the target');
  const outcome = (ours) => [isMet, isClose].map((test) => test(verdictOn(TWICE, ours, [100])));
  t.same(outcome([190, 199, 300]), [false, true], 'one good run does not meet it');
  t.same(outcome([150, 199]), [false, false]);
  t.same(outcome([200, 300]), [true, false]);
});

t.test('costs and latency must be low', async (t) => {
  const cpu = (value) => [{ cpuMicrosecondsPerMessage: value }];
  const p99 = (p99Ms) => [{ latency: { p50Ms: 1, p99Ms, p999Ms: 99 } }];
  t.ok(isMet(verdictOn({ measure: 'cpu', atMost: 0.2 }, cpu(1), cpu(6))));
  t.notOk(isMet(verdictOn({ measure: 'cpu', atMost: 0.2 }, cpu(1), cpu(4))));
  t.ok(isMet(verdictOn({ measure: 'p99', atMost: 1 }, p99(2), p99(3))));
  t.notOk(isMet(verdictOn({ measure: 'p99', atMost: 1 }, p99(3), p99(2))));
  t.notOk(isMet(verdictOn({ measure: 'p99', atMost: 1 }, [{}], p99(2))), 'a run that reported no latency');
});

t.test('a row is judged by broker CPU only when the client limits both sides', async (t) => {
  const ours = [{ clientCores: 0.95, cpuMicrosecondsPerMessage: 1 }];
  const theirs = (clientCores) => [{ clientCores, cpuMicrosecondsPerMessage: 4 }];
  t.match(verdictOn(TWICE, ours, theirs(0.9)), { byCpu: true, ratio: { median: 4 } });
  const oneSided = verdictOn(TWICE, ours, theirs(0.5));
  t.same([oneSided.byCpu, oneSided.ratio.median], [undefined, 1]);
});

t.test('a failed run on either side is a miss, and a side that was not run gives no verdict', async (t) => {
  t.notOk(isMet(verdictOn(TWICE, [900, 'lost a message', 900], [100])));
  t.notOk(isMet(verdictOn(TWICE, [900], ['hung'])));
  t.equal(verdictOn(TWICE, [900], []), undefined);
});

t.test('a row with a baseline is compared with Headrace on that row', async (t) => {
  const rows = [row('crossing', { baseline: 'base', targets: [TWICE] })];
  const results = resultsOf(['crossing', 'headrace', [50]], ['base', 'headrace', [100]], ['base', 'rabbitmq', [1]]);
  t.match(judge(rows, results), [{ against: 'Headrace, base', ratio: { median: 0.5 } }]);
});

t.test('start is judged against each peer, and memory against Kafka in the worst row', async (t) => {
  const peak = (peakResidentBytes) => [{ peakResidentBytes }];
  const results = resultsOf(
    ['a', 'headrace', peak(10)],
    ['a', 'kafka', peak(100)],
    ['b', 'headrace', peak(60)],
    ['b', 'kafka', peak(100)],
  );
  results.footprints = [
    { broker: 'headrace', protocol: 'kafka', startMs: 400, idleResidentBytes: 20 },
    { broker: 'kafka', protocol: 'kafka', startMs: 2000, idleResidentBytes: 100 },
    { broker: 'headrace', protocol: 'amqp', startMs: 300, idleResidentBytes: 20 },
    { broker: 'rabbitmq', protocol: 'amqp', startMs: 6000, idleResidentBytes: 20 },
  ];
  t.same(
    judge([row('a'), row('b')], results).map((each) => [
      each.against,
      each.bound.atMost,
      each.ratio.median,
      isMet(each),
    ]),
    [
      ['Kafka', 0.1, 0.2, false],
      ['RabbitMQ', 0.1, 0.05, true],
      ['Kafka', 0.25, 0.2, true],
      ['Kafka', 0.5, 0.6, false],
    ],
  );
});

t.test("Kafka's heap shrinks until throughput falls or it fails", async (t) => {
  const trial = (heapMb, ...rates) => ({
    heapMb,
    samples: Object.fromEntries(rates.map((messagesPerSecond, index) => [index, [sample({ messagesPerSecond })]])),
  });
  const reference = trial(1024, 100, 100);
  t.equal(smallestSustainingHeap([trial(256, 50, 100), reference, trial(512, 85, 110)]), 512);
  t.equal(smallestSustainingHeap([reference, { ...trial(512), failure: 'died' }, trial(256, 100, 100)]), 1024);
  t.equal(smallestSustainingHeap([{ ...reference, failure: 'died' }]), undefined);
});
