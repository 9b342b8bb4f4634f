import { get } from 'node:http';
import t from 'tap';
import { NO_LAG } from '../../broker/operations/lag.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { EventLoopDelay, UNREAD_MS } from './event-loop-delay.ts';
import { MAX_LABEL_LENGTH } from './family.ts';
import { Gatherer, MAX_ROWS, SOURCE_TIMEOUT_MS } from './gatherer.ts';
import { metricsRoutes } from './routes.ts';
import { MAX_RESPONSES } from './scraper.ts';
import { scrape, startSpied } from './test-support/scrape.ts';

const basic = (user, password) => ({ authorization: `Basic ${btoa(`${user}:${password}`)}` });
const backlog = (name, more = {}) => ({
  kind: 'job',
  scope: '/',
  name,
  ...NO_LAG,
  consumers: 0,
  positions: [],
  ...more,
});
const offer = (view, list) => view.operations.backlogs.register('job', async () => ({ kind: 'job', list }));

/** Unlike `fetch`, it can set the host. */
function statusOf({ http }, headers = {}, path = '/metrics', method = 'GET') {
  return new Promise((resolve, reject) => {
    get(`${http}${path}`, { headers, method, agent: false }, (response) => resolve(response.resume().statusCode)).on(
      'error',
      reject,
    );
  });
}

const localRequest = () => ({ method: 'GET', path: '/metrics', isLoopback: true, header: () => undefined });

t.test('where clients must log in, it takes a password or a token of a user with the monitoring tag', async (t) => {
  const { endpoints, view } = await startSpied(t, {
    requireLogin: true,
    adminUser: 'admin',
    adminPassword: 'a long secret',
  });
  const { password } = view.users.get('admin');
  await view.users.put({ name: 'watcher', password, tags: ['monitoring'] });
  await view.users.put({ name: 'app', password, tags: ['management'] });
  const { token, secret } = await view.tokens.issue({ user: 'watcher', isForHttp: true });
  const bearer = { authorization: `Bearer ${secret}` };
  t.equal(await statusOf(endpoints), 401);
  t.equal(await statusOf(endpoints, basic('guest', 'guest')), 401);
  t.equal(await statusOf(endpoints, basic('watcher', 'wrong')), 401);
  t.equal(await statusOf(endpoints, basic('app', 'a long secret')), 403);
  t.equal(await statusOf(endpoints, basic('watcher', 'a long secret')), 200);
  t.equal(await statusOf(endpoints, bearer), 200);
  await view.tokens.revoke('watcher', token.id);
  t.equal(await statusOf(endpoints, bearer), 401);
});

t.test('with no login it answers local programs only, and only reads', async (t) => {
  const { endpoints } = await startSpied(t);
  t.equal(await statusOf(endpoints), 200);
  t.equal(await statusOf(endpoints, { 'x-forwarded-for': '192.0.2.1' }), 401);
  t.equal(await statusOf(endpoints, { host: 'other.example' }), 401);
  t.equal(await statusOf(endpoints, basic('guest', 'wrong')), 401);
  t.equal(await statusOf(endpoints, {}, '/metrics', 'HEAD'), 200);
  t.equal(await statusOf(endpoints, {}, '/metrics', 'POST'), 405);
  t.equal(await statusOf(endpoints, {}, '/metrics/more'), 404);
  const open = await startSpied(t, { allowAnonymous: true });
  t.equal(await statusOf(open.endpoints, { host: 'other.example' }), 200);
  t.equal(await statusOf(open.endpoints, { host: 'other.example', 'user-agent': 'Mozilla/5.0' }), 401);
});

t.test('a plug-in that has the prefix keeps it', async (t) => {
  const http = { prefix: '/metrics', handle: async () => ({ status: 200, body: 'mine 1\n' }) };
  const start = async () => ({ http, accept() {}, async stop() {} });
  const { endpoints } = await startSpied(t, { protocols: [{ handler: { name: 'mine', endpoint: String, start } }] });
  t.match((await scrape(endpoints)).samples, { length: 1, 0: { name: 'mine' } });
});

t.test('names stay text and stay apart, and stay with their broker', async (t) => {
  const [one, other] = [await startSpied(t), await startSpied(t)];
  const names = ['a"} 1\nforged 2\n#', 'back\\slash\\n\\', 'cr\r', '日本語', '$&', 'a,scope:b'];
  const long = ['x'.repeat(30_000), `${'x'.repeat(30_000)}y`];
  offer(one.view, async () => [
    ...[...names, ...long].map((name) => backlog(name)),
    backlog('a', { scope: 'b,scope:/' }),
  ]);
  const metrics = await scrape(one.endpoints);
  const shown = metrics.all('headrace_backlog_messages').map(({ labels }) => labels.name);
  t.same(shown.slice(0, names.length), names);
  t.same(
    shown.slice(names.length).map(({ length }) => length),
    [MAX_LABEL_LENGTH, MAX_LABEL_LENGTH, 1],
  );
  t.same((await scrape(other.endpoints)).all('headrace_backlog_messages'), []);
});

t.test('a metric of many series comes whole, and is declared once', async (t) => {
  const { endpoints, view } = await startSpied(t);
  offer(view, async () => Array.from({ length: 2500 }, (_, messages) => backlog(`${messages}`, { messages })));
  const series = (await scrape(endpoints)).all('headrace_backlog_messages');
  t.equal(series.filter(({ labels, value }, index) => labels.name === `${index}` && value === index).length, 2500);
});

t.test('the answer is compressed for a client that takes that', async (t) => {
  const { endpoints } = await startSpied(t);
  for (const encoding of ['gzip', 'identity']) {
    const response = await fetch(`${endpoints.http}/metrics`, { headers: { 'accept-encoding': encoding } });
    t.equal(response.headers.get('content-encoding') ?? 'identity', encoding);
    t.match(await response.text(), /^headrace_build_info\{/m);
  }
});

t.test('a source that fails costs only its own series, and none outlives its backlog', async (t) => {
  const { endpoints, view } = await startSpied(t);
  const answers = [[backlog('gone')], undefined, []];
  offer(view, async () => answers.shift() ?? Promise.reject(new Error('broken')));
  const look = async () => {
    const { all, value } = await scrape(endpoints);
    return [all('headrace_backlog_messages').length, value('headrace_metrics_source_failed', { source: 'job' })];
  };
  t.same(
    [await look(), await look(), await look()],
    [
      [1, 0],
      [0, 1],
      [0, 0],
    ],
  );
});

t.test('a slow source is left out and not asked again meanwhile, and a large one keeps its oldest', async (t) => {
  const { view } = await startSpied(t);
  const [clock, logger] = [new ManualClock(), recordingLogger()];
  const answers = [];
  offer(view, () => new Promise((resolve) => answers.push(resolve)));
  const gatherer = new Gatherer({ ...view, livenessClock: clock, logger });
  const first = gatherer.gather();
  await eventually(() => clock.pendingTimers === 1, 'the other sources');
  clock.advance(SOURCE_TIMEOUT_MS);
  t.same(
    (await first).outcomes.filter(({ hasFailed }) => hasFailed),
    [{ source: 'job', hasFailed: true, omitted: 0 }],
  );
  t.equal(logger.lines.length, 1);

  const second = gatherer.gather();
  answers[0](Array.from({ length: MAX_ROWS + 5 }, (_, seconds) => backlog(`${seconds}`, { seconds })));
  const { kinds, outcomes } = await second;
  t.equal(answers.length, 1);
  t.match(outcomes.at(-1), { source: 'job', hasFailed: false, omitted: 5 });
  t.equal(Math.min(...kinds.get('job').backlogs.map(({ seconds }) => seconds)), 5);
});

t.test('scrapes that overlap share one gathering, and only a few may be unread', async (t) => {
  const { view } = await startSpied(t);
  const clock = new ManualClock();
  let listings = 0;
  offer(view, async () => [backlog(`${++listings}`)]);
  const routes = metricsRoutes({ ...view, livenessClock: clock });
  t.equal(clock.pendingTimers, 0, 'nothing runs before the first');
  const responses = await Promise.all(Array.from({ length: MAX_RESPONSES }, () => routes.handle(localRequest())));
  t.equal(listings, 1);
  for (const { body } of responses) await body.next();
  await t.rejects(routes.handle(localRequest()), { status: 503 });
  await responses[0].body.return();
  t.equal((await routes.handle(localRequest())).status, 200);
  await eventually(() => clock.pendingTimers === 1, "only the event loop's timer to be left");
  await routes.stop();
  t.equal(clock.pendingTimers, 0);
});

t.test("the event loop's delay is measured while it is read", async (t) => {
  const clock = new ManualClock();
  let lateMs = 0;
  const delay = new EventLoopDelay({ nowMs: () => clock.nowMs() + lateMs, setTimer: clock.setTimer.bind(clock) });
  delay.read();
  lateMs = 300;
  clock.advance(1000);
  t.equal(delay.read().latencySumMs, 300);
  clock.advance(UNREAD_MS + 1000);
  t.equal(clock.pendingTimers, 0);
  delay.read();
  t.equal(clock.pendingTimers, 1);
});
