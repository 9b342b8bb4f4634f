import t from 'tap';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { ErrorCode } from '../error-codes.ts';
import { FETCH_SESSION_EVICTION_MS } from '../limits.ts';
import { Fetch } from '../requests/fetch-api.ts';
import { batchOf, fetchRequest, kafkaFor, valuesIn, versionsOf } from '../test-support/kafka-fixture.ts';
import { SessionCache } from './session-cache.ts';

const connect = await kafkaFor(t);
const kafka = await connect();
const other = await connect();
const partitionsIn = ({ responses }) => responses.flatMap(({ partitions }) => partitions);
const indexesIn = (response) => partitionsIn(response).map(({ partitionIndex }) => partitionIndex);

/** Opens a session on all partitions of a new topic. `next` sends the following request, with only what it is given. */
async function openSession(numPartitions, version = 12) {
  const topic = await kafka.createTopic({ numPartitions });
  const all = Array(numPartitions).fill({});
  const first = await kafka.send(Fetch, version, fetchRequest(topic, all, { sessionEpoch: 0 }));
  const { sessionId } = first;
  let epoch = 0;
  const next = (changed = [], { forget = [], via = kafka, version: asked = version, ...fields } = {}) => {
    const forgottenTopicsData = [{ topic: topic.name, topicId: topic.topicId, partitions: forget }];
    const sessionEpoch = fields.sessionEpoch ?? ++epoch;
    return via.send(
      Fetch,
      asked,
      fetchRequest(topic, changed, { sessionId, sessionEpoch, forgottenTopicsData, ...fields }),
    );
  };
  return { topic, first, sessionId, next };
}

t.test('in every version, requests and responses hold only what has changed', async (t) => {
  for (const version of versionsOf(Fetch, 7)) {
    const { topic, first, sessionId, next } = await openSession(3, version);
    t.ok(sessionId > 0);
    t.same(indexesIn(first), [0, 1, 2]);
    t.strictSame(await next().then((response) => [response.sessionId, response.responses]), [sessionId, []]);
    await kafka.produce(topic, batchOf('a'), { index: 1 });
    const news = await next();
    t.has(news.responses, [version < 13 ? { topic: topic.name } : { topicId: topic.topicId }]);
    t.same(await Promise.all(partitionsIn(news).map(valuesIn)), [['a']]);
    t.same(indexesIn(await next()), [1], 'the position moves only when the client says so');
    t.same(indexesIn(await next([{ partition: 1, fetchOffset: 1 }])), []);
  }
});

t.test('a long poll wakes for a partition that the request does not list', async (t) => {
  const { topic, next } = await openSession(2);
  const polling = next([], { maxWaitMs: 500_000 });
  await other.produce(topic, batchOf('a'), { index: 1 });
  t.same(indexesIn(await polling), [1]);
});

t.test('partitions are forgotten and added, and forgetting the last ends the session', async (t) => {
  const { topic, next } = await openSession(2);
  await kafka.produce(topic, batchOf('a'));
  t.same(indexesIn(await next([], { forget: [0] })), []);
  t.same(indexesIn(await next([{ partition: 0, fetchOffset: 1 }])), [0]);
  t.has(await next([], { forget: [0, 1] }), { errorCode: 0, sessionId: 0 });
  t.has(await next(), { errorCode: ErrorCode.FetchSessionIdNotFound });
});

t.test("a partition's error is repeated until it is mended, and then its health is news", async (t) => {
  const { next } = await openSession(2);
  const outOfRange = [{ partitionIndex: 1, errorCode: ErrorCode.OffsetOutOfRange }];
  t.has(partitionsIn(await next([{ partition: 1, fetchOffset: 9 }])), outOfRange);
  t.has(partitionsIn(await next()), outOfRange);
  t.has(partitionsIn(await next([{ partition: 1 }])), [{ errorCode: 0, highWatermark: 0 }]);
});

t.test('a wrong epoch, or a change between names and ids, is refused and harms nothing', async (t) => {
  const { next, sessionId } = await openSession(1);
  t.has(await next([], { sessionEpoch: 2 }), { errorCode: ErrorCode.InvalidFetchSessionEpoch, sessionId: 0 });
  t.has(await next([], { sessionEpoch: 1, version: 13 }), { errorCode: ErrorCode.FetchSessionTopicIdError });
  t.has(await next([], { via: other }), { errorCode: 0, sessionId });
  t.has(await next([], { sessionEpoch: 1 }), { errorCode: ErrorCode.InvalidFetchSessionEpoch });
});

t.test('a full request ends the session that it names', async (t) => {
  for (const sessionEpoch of [0, -1]) {
    const { next } = await openSession(2);
    const full = await next([{}], { sessionEpoch });
    t.same(indexesIn(full), [0]);
    t.equal(full.sessionId > 0, sessionEpoch === 0);
    t.has(await next(), { errorCode: ErrorCode.FetchSessionIdNotFound, sessionId: 0 });
  }
});

t.test('partitions take turns at a response that has room for one', async (t) => {
  const { topic, next } = await openSession(3);
  for (const index of [0, 1, 2]) await kafka.produce(topic, batchOf('a'), { index });
  const served = [];
  while (served.length < 6) {
    const partitions = partitionsIn(await next([], { maxBytes: 1 }));
    served.push(partitions.filter(({ records }) => records.length > 0).map(({ partitionIndex }) => partitionIndex));
  }
  t.same(served, [[0], [1], [2], [0], [1], [2]]);
});

function cacheWith(limits) {
  const clock = new ManualClock();
  const cache = new SessionCache(clock, { maxSessions: 100, maxBytes: 10_000, ...limits });
  const ask = (sessionId, sessionEpoch, count, principal = 'guest') => {
    const fields = { sessionId, sessionEpoch, forgottenTopicsData: [] };
    return cache.scopeOf(fetchRequest({ name: 't' }, Array(count).fill({}), fields), 12, principal);
  };
  return { clock, ask };
}

t.test('a full cache declines new sessions, until one of its own has been idle for long', async (t) => {
  for (const limits of [{ maxSessions: 2 }, { maxBytes: 500 }]) {
    const { clock, ask } = cacheWith(limits);
    const [busy, idle] = [ask(0, 0, 1).sessionId, ask(0, 0, 1).sessionId];
    t.has(ask(0, 0, 1), { sessionId: 0, wanted: [{ topic: 't' }] });
    await clock.advance(FETCH_SESSION_EVICTION_MS);
    t.equal(ask(busy, 1, 0).sessionId, busy);
    t.ok(ask(0, 0, 1).sessionId > 0);
    t.equal(ask(idle, 1, 0).errorCode, ErrorCode.FetchSessionIdNotFound);
    t.equal(ask(busy, 2, 0).sessionId, busy);
  }
});

t.test('a session that outgrows the cache ends, and gives back its room', async (t) => {
  const { ask } = cacheWith({ maxBytes: 500 });
  t.equal(ask(ask(0, 0, 2).sessionId, 1, 3).errorCode, ErrorCode.FetchSessionIdNotFound);
  t.equal(ask(0, 0, 3).sessionId, 0);
  t.ok(ask(0, 0, 2).sessionId > 0);
});

t.test("a session is its owner's alone, and a request that was overtaken is refused", async (t) => {
  const { ask } = cacheWith({});
  const { sessionId } = ask(0, 0, 1);
  t.equal(ask(sessionId, 1, 0, 'other').errorCode, ErrorCode.FetchSessionIdNotFound);
  ask(sessionId, -1, 0, 'other');
  const [slow, fast] = [ask(sessionId, 1, 0), ask(sessionId, 2, 0)];
  t.equal(slow.settle([]).errorCode, ErrorCode.InvalidFetchSessionEpoch);
  t.strictSame(fast.settle([]), []);
});
