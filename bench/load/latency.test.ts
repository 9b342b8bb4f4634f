import t from 'tap';
import { ConfirmCounter } from './latency-amqp.ts';
import { PacedFlow, percentile } from './latency-flow.ts';
import { runPaced } from './latency-pacer.ts';

const MESSAGE_BYTES = 100;

function bodyOf(flow, messageNumber) {
  const body = Buffer.alloc(MESSAGE_BYTES);
  flow.writeBody(messageNumber, body, 0);
  return body;
}

/** One second at 1,000 a second, through a broker that takes 1 ms. The two tests say when each side stands still. */
function simulate({ brokerStalls = () => false, generatorStalls = () => false }, flow = new PacedFlow(1000, 100)) {
  let next = flow.released;
  flow.schedule(0, 1);
  for (let nowMs = 0; !flow.finished; nowMs++) {
    if (generatorStalls(nowMs)) continue;
    for (; next < flow.released && !brokerStalls(nowMs); next++) {
      flow.acknowledge(1);
      flow.deliver(bodyOf(flow, next), 0, MESSAGE_BYTES, nowMs);
    }
    flow.release(nowMs);
  }
  return flow.result();
}

t.test('a percentile is the least value that covers its share', async (t) => {
  const values = Float64Array.from({ length: 1000 }, (_, index) => index + 1);
  const at = (share) => percentile(values, share);
  t.same([0.5, 0.99, 0.999, 1].map(at), [500, 990, 999, 1000]);
  t.equal(percentile(Float64Array.of(1, 2, 30), 0.99), 30, 'rounded towards the worse');
  t.throws(() => percentile(new Float64Array(0), 0.5), RangeError);
});

t.test('messages fall due on the schedule, answered or not', async (t) => {
  const flow = new PacedFlow(500, MESSAGE_BYTES);
  flow.schedule(100, 1);
  const releasedAt = (nowMs) => {
    flow.release(nowMs);
    return flow.released;
  };
  t.same([99, 100, 101.9, 102, 600, 5000].map(releasedAt), [0, 1, 1, 2, 251, 500]);
});

t.test('a stall is charged in full to every message that fell due in it', async (t) => {
  const stall = (nowMs) => nowMs > 300 && nowMs < 500;
  t.same(simulate({}), { messages: 1000, latency: { p50Ms: 1, p99Ms: 1, p999Ms: 1 }, generatorLagP99Ms: 0 });

  // Messages 300 to 499 wait 200 ms down to 1 ms. A sender that waited for replies would have seen one slow message.
  const ofBroker = simulate({ brokerStalls: stall });
  t.same(ofBroker.latency, { p50Ms: 1, p99Ms: 190, p999Ms: 199 });
  t.equal(ofBroker.generatorLagP99Ms, 0);

  const ofGenerator = simulate({ generatorStalls: stall });
  t.equal(ofGenerator.latency.p99Ms, 191);
  t.equal(ofGenerator.generatorLagP99Ms, 189, 'the generator owns up to its part');
});

t.test('each stretch of the schedule is judged alone', async (t) => {
  const flow = new PacedFlow(1000, MESSAGE_BYTES);
  simulate({ brokerStalls: (nowMs) => nowMs < 500 }, flow);
  t.match(simulate({}, flow), { messages: 1000, latency: { p999Ms: 1 } });
  t.equal(flow.released, 2000);
});

t.test('a stretch that is cut short keeps every message that was due', async (t) => {
  const flow = new PacedFlow(1000, MESSAGE_BYTES);
  flow.schedule(0, 60);
  flow.cutShort(9);
  flow.release(5000);
  t.equal(flow.released, 10);
  flow.acknowledge(10);
  for (let next = 0; next < 10; next++) flow.deliver(bodyOf(flow, next), 0, MESSAGE_BYTES, 20);
  t.match(flow.result(), { messages: 10, latency: { p50Ms: 15, p99Ms: 20 } });
  t.match(simulate({}, flow), { messages: 1000, latency: { p999Ms: 1 } }, 'the next goes on from there');
});

t.test('the arrival check', async (t) => {
  const run = (numbers, { change = (body) => body, acknowledged = 3 } = {}) => {
    const flow = new PacedFlow(3, MESSAGE_BYTES);
    flow.schedule(0, 1);
    flow.release(1000);
    flow.acknowledge(acknowledged);
    for (const body of numbers.map((number) => change(bodyOf(flow, number)))) flow.deliver(body, 0, body.length, 1000);
    flow.result();
  };
  t.doesNotThrow(() => run([0, 1, 2]));
  t.throws(() => run([0, 1]), /2 delivered/, 'a lost tail');
  t.throws(() => run([0, 2]), /item 2 arrived when 1 was due/, 'a gap');
  t.throws(() => run([0, 0]), /item 0 arrived when 1 was due/, 'a duplicate');
  t.throws(() => run([0, 1, 2, 3]), /not what was sent/, 'a message that was never sent');
  t.throws(() => run([0], { change: (body) => body.fill(0, 50) }), /not what was sent/, 'a changed body');
  t.throws(() => run([0], { change: (body) => body.subarray(0, 99) }), /not what was sent/, 'a short body');
  t.throws(() => run([0, 1, 2], { acknowledged: 2 }), /2 acknowledged/, 'a missing acknowledgement');
  t.throws(() => run([], { acknowledged: 4 }), /More messages were acknowledged/);
});

t.test('each publish counts as confirmed once', async (t) => {
  const confirms = new ConfirmCounter();
  const counts = [confirms.add(3, false), confirms.add(3, false), confirms.add(1, false), confirms.add(5, true)];
  t.same([...counts, confirms.add(2, false)], [1, 0, 1, 3, 0]);
});

t.test('the pacer sends everything to a broker that answers nothing until then', async (t) => {
  const flow = new PacedFlow(10_000, MESSAGE_BYTES);
  const send = () => {
    if (flow.released < 200) return;
    flow.acknowledge(200);
    for (let next = 0; next < 200; next++) flow.deliver(bodyOf(flow, next), 0, MESSAGE_BYTES, performance.now());
  };
  const { messages, latency } = await runPaced(flow, { send, failed: new Promise(() => {}) }, 0.02);
  t.equal(messages, 200);
  t.ok(latency.p999Ms > 19.8, 'the first message waited for the last to fall due');
});

t.test('the pacer stops when a client fails', async (t) => {
  const clients = { send: () => {}, failed: Promise.reject(new Error('closed')) };
  await t.rejects(runPaced(new PacedFlow(10_000, MESSAGE_BYTES), clients, 60), /stopped with \d+ due, 0 acknowledged/);
});
