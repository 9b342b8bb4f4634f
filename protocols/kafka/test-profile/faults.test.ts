import t from 'tap';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { GUARDED_REQUESTS } from '../acls/test-support/guarded-requests.ts';
import { guardedWorld } from '../acls/test-support/guarded-world.ts';
import { Fetch } from '../requests/fetch-api.ts';
import { Produce } from '../requests/produce.ts';
import { interceptedKafka } from '../test-support/intercepted-kafka.ts';
import { batchOf, fetchRequest, produceRequest, valuesIn, versionsOf } from '../test-support/kafka-fixture.ts';
import { errorsIn } from '../test-support/response-errors.ts';
import { servedApis } from '../wire/test-support/served-apis.ts';

const apis = await servedApis();

t.test('every request can be given an error, and then changes nothing', async (t) => {
  const kafka = await interceptedKafka(t);
  const root = await kafka.session();
  const world = await guardedWorld({ root, view: kafka.view });
  const before = await world.state();
  t.strictSame([...kafka.controls.requestTypes].sort(), apis.map(({ name }) => name).sort());
  const wrong = [];
  for (const api of apis) {
    const rows = GUARDED_REQUESTS[api.name]?.(world) ?? [{ request: {} }];
    const { request, needs = [], from = 0, to = Number.POSITIVE_INFINITY } = rows[0];
    // Until version 3 DescribeLogDirs has no place for an error of the whole request.
    const versions = versionsOf(api, api.name === 'DescribeLogDirs' ? 3 : from).filter((version) => version <= to);
    for (const version of new Set([versions[0], versions.at(-1)])) {
      kafka.once(api.name, { kind: 'error', code: 'REQUEST_TIMED_OUT' });
      const errors = errorsIn(await root.send(api, version, request));
      if (errors.join() !== '7') wrong.push(`${api.name} v${version} gave [${errors}]`);
      const { topics, group } = kafka.seen.at(-1);
      for (const [, type, name] of needs) {
        // ConsumerGroupDescribe needs rights on topics that only its response names.
        if (type !== 'group' && (type !== 'topic' || api.name === 'ConsumerGroupDescribe')) continue;
        const isNamed = type === 'topic' ? topics.includes(name) : group === name;
        const isDeclared = kafka.controls.subjectsOf(api.name).includes(type);
        if (!isNamed || !isDeclared) wrong.push(`${api.name} v${version} did not name its ${type}`);
      }
    }
  }
  t.strictSame(wrong, []);
  t.strictSame(await world.state(), before);
});

t.test('an error for one topic leaves the others of the request alone', async (t) => {
  const kafka = await interceptedKafka(t);
  const session = await kafka.session();
  const [good, bad] = [await session.createTopic(), await session.createTopic()];
  const topicData = [good, bad].flatMap((topic) => produceRequest(topic, batchOf('x')).topicData);
  kafka.once('Produce', { kind: 'error', code: 19, topic: bad.name });
  const { responses } = await session.send(Produce, 13, { acks: -1, timeoutMs: 1000, topicData });
  t.strictSame(responses.map(errorsIn), [[], [19]]);
  t.strictSame([await valuesIn(await session.fetch(good)), await valuesIn(await session.fetch(bad))], [['x'], []]);

  const { sessionId } = await session.send(Fetch, 16, fetchRequest(bad, [{}], { sessionEpoch: 0 }));
  kafka.once('Fetch', { kind: 'error', code: 'OffsetOutOfRange', topic: bad.name });
  const incremental = await session.send(Fetch, 16, {
    maxWaitMs: 0,
    minBytes: 1,
    topics: [],
    sessionId,
    sessionEpoch: 1,
  });
  t.strictSame(kafka.seen.at(-1).topics, [bad.name], "a session's topics are named though the request lists none");
  t.strictSame(errorsIn(incremental), [1]);
});

t.test('kafkajs retries, and only a dropped reply stores twice', async (t) => {
  const kafka = await interceptedKafka(t);
  const session = await kafka.session();
  const stored = async (fault, options = {}) => {
    const topic = await session.createTopic();
    const producer = await kafka.producer(options);
    kafka.once('Produce', fault);
    await producer.send({ topic: topic.name, messages: [{ value: 'x' }] });
    const tries = kafka.seen.filter(({ type, topics }) => type === 'Produce' && topics[0] === topic.name).length;
    return { tries, values: await valuesIn(await session.fetch(topic)) };
  };
  t.strictSame(await stored({ kind: 'error', code: 'NOT_LEADER_FOR_PARTITION' }), { tries: 2, values: ['x'] });
  t.strictSame(await stored({ kind: 'disconnect' }), { tries: 2, values: ['x'] });
  t.strictSame(await stored({ kind: 'drop-reply' }), { tries: 2, values: ['x', 'x'] });
  t.strictSame(await stored({ kind: 'drop-reply' }, { idempotent: true }), { tries: 2, values: ['x'] });
});

t.test('requests behind a delayed or cut one do not overtake it', async (t) => {
  const kafka = await interceptedKafka(t);
  const [session, other] = [await kafka.session(), await kafka.session()];
  const topic = await session.createTopic();
  let release: () => void;
  kafka.once('Produce', {
    kind: 'delay',
    until: new Promise<void>((resolve) => {
      release = resolve;
    }),
  });
  const sends = ['a', 'b'].map((value) => session.produce(topic, batchOf(value)));
  await eventually(() => kafka.seen.some(({ type }) => type === 'Produce'), 'the request');
  t.strictSame(await valuesIn(await other.fetch(topic)), []);
  release();
  await Promise.all(sends);
  kafka.once('Produce', { kind: 'disconnect' });
  const cut = await Promise.allSettled(['c', 'd'].map((value) => session.produce(topic, batchOf(value))));
  t.strictSame(
    cut.map(({ status }) => status),
    ['rejected', 'rejected'],
  );
  t.strictSame(await valuesIn(await other.fetch(topic)), ['a', 'b']);
});

t.test('a delay that never ends does not hold up a stop', async (t) => {
  const kafka = await interceptedKafka(t);
  const session = await kafka.session();
  kafka.once('Metadata', { kind: 'delay', until: new Promise(() => {}) });
  const refused = t.rejects(session.describe('any'), /closed/);
  await eventually(() => kafka.seen.length > 0, 'the request');
  await kafka.stop();
  await refused;
});

t.test('a fault that cannot be played is refused with the reason', async (t) => {
  const { controls } = await interceptedKafka(t);
  t.equal(controls.refusalOf('Produce', { kind: 'error', code: 87 }), undefined);
  for (const code of ['NO_SUCH', 0, 'NONE', 40_000, 1.5, '']) {
    t.match(controls.refusalOf('Produce', { kind: 'error', code }), /not a Kafka error/);
  }
  t.match(controls.refusalOf('Produce', { kind: 'nack' }), /AMQP/);
  t.match(controls.refusalOf('Publish', { kind: 'disconnect' }), /no request/);
});
