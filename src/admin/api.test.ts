import { request } from 'node:http';
import t from 'tap';
import { startBroker } from '../index.ts';
import { AdminClient } from './client.ts';
import {
  MAX_BODY_BYTES,
  MAX_BODY_VALUES,
  MAX_RUNNING_SEARCHES,
  MAX_SEARCHES,
  MAX_SEARCHES_PER_USER,
} from './limits.ts';
import { SearchQueue } from './search-queue.ts';
import { namesOf } from './test-support/admin-broker.ts';
import { checkedClient, exchange } from './test-support/checked-client.ts';

async function start(t, options = {}) {
  const broker = await startBroker({ logLevel: 'silent', ...options });
  t.teardown(() => broker.stop());
  return broker.endpoints;
}

const endpoints = await start(t);
const guest = checkedClient(endpoints.http);
const headers = { authorization: `Basic ${btoa('guest:guest')}` };

t.test('bad input is refused with its place and its cause', async (t) => {
  const seek = 'POST /backlogs/group/public%2Fdefault/g/seek';
  const publish = 'POST /publish/topic/public%2Fdefault/t';
  const cases = [
    ['GET /topics?serach=a', undefined, 400, /^unknown parameter "serach"; the nearest is "search"$/],
    ['GET /overview?x', undefined, 400, /none is taken here/],
    ['GET /topics?limit=0', undefined, 400, /^limit: /],
    ['GET /topics?limit=', undefined, 400, /^limit: /],
    ['GET /topics?limit=1&limit=2', undefined, 400, /given twice/],
    ['GET /topics?sizes=1', undefined, 400, /^sizes: /],
    ['GET /topics/%ff/a', undefined, 400, /percent-encoded/],
    ['GET /topic', undefined, 404, /openapi.json/],
    ['PUT /topics', '{}', 405, /GET, POST/],
    ['POST /topics', '', 400, /^name: is required$/],
    ['POST /topics', '{"nmae": "a"}', 400, /^unknown field "nmae"; the nearest is "name"$/],
    ['POST /topics', '{"name": ', 400, /not_json/],
    ['POST /topics', '[]', 400, /one JSON object/],
    ['POST /topics', `"${'x'.repeat(MAX_BODY_BYTES)}"`, 413, /limit/],
    ['POST /users', '{"name": "\\ud800"}', 400, /surrogate/],
    [seek, '{"moves": [{"to": "latest"}], "dryrun": true}', 400, /the nearest is "dryRun"/],
    [seek, '{"moves": [{"to": "end"}]}', 400, /^moves\[0\].to: must be "earliest"/],
    [publish, '{"messages": [{"value": "", "haeders": []}]}', 400, /^messages\[0\]: .*the nearest is "headers"/],
    [publish, '{"messages": [{"value": {"encoding": "base64", "data": "not base64"}}]}', 400, /^messages\[0\].value/],
    [publish, JSON.stringify({ messages: Array(MAX_BODY_VALUES).fill(0) }), 400, /more values than the limit/],
  ];
  for (const [line, body, status, reason] of cases) {
    const [method, path] = line.split(' ');
    t.match(
      await exchange(`${endpoints.http}/v1${path}`, { method, headers, body }),
      { status, body: { reason } },
      line,
    );
  }
});

t.test('a user who is demoted while sending a body is refused', async (t) => {
  await guest.createUser({ name: 'slow', password: 'slow', tags: ['administrator'] });
  await checkedClient(endpoints.http, { username: 'slow', password: 'slow' }).users();
  const sending = request(`${endpoints.http}/v1/users`, { method: 'POST', auth: 'slow:slow', agent: false });
  const answered = new Promise((resolve) =>
    sending.on('response', (response) => resolve(response.resume().statusCode)),
  );
  await new Promise((resolve) => sending.write('{"name": ', resolve));
  await guest.overview();
  await guest.updateUser('slow', { tags: ['management'] });
  sending.end('"late"}');
  t.equal(await answered, 403);
  t.strictSame(namesOf(await guest.users()), ['guest', 'slow']);
});

t.test('the overview tells what to connect to, and what an acknowledgement means', async (t) => {
  t.hasStrict(await guest.overview(), { endpoints, mode: 'memory', durability: 'none' });
  const stored = await start(t, { dataDir: t.testdir(), durability: 'os', advertisedHost: 'localhost' });
  const overview = await checkedClient(stored.http.replace('localhost', '127.0.0.1')).overview();
  t.hasStrict(overview, { endpoints: stored, mode: 'single', durability: 'os' });
});

t.test("a plug-in keeps a prefix that is the broker's too", async (t) => {
  const http = { prefix: '/v1', handle: async () => ({ status: 200, body: 'mine' }) };
  const handler = { name: 'old', endpoint: String, start: async () => ({ http, accept() {}, stop: async () => {} }) };
  const { http: url } = await start(t, { protocols: [{ handler }] });
  t.equal(await (await fetch(`${url}/v1/topics`)).text(), 'mine');
  await t.rejects(new AdminClient({ url, fetch }).topics(), { code: 'bad_response' });
});

t.test('the client says why there was no answer, and can be aborted', async (t) => {
  const gone = await startBroker({ logLevel: 'silent' });
  await gone.stop();
  const client = new AdminClient({ url: gone.endpoints.http, fetch });
  await t.rejects(client.overview(), { status: 0, code: 'unreachable', reason: /ECONNREFUSED/ });
  await t.rejects(client.withSignal(AbortSignal.abort()).overview(), { name: 'AbortError' });
});

t.test('a few searches run at once, a bounded number wait, and a failure frees its turn', async (t) => {
  const queue = new SearchQueue();
  const running = [];
  const search = (user) => queue.run(user, () => new Promise((resolve, reject) => running.push({ resolve, reject })));
  const searches = Array.from({ length: MAX_SEARCHES_PER_USER }, () => search('busy'));
  await t.rejects(search('busy'), { status: 429 });
  while (searches.length < MAX_SEARCHES) searches.push(search(`user-${searches.length}`));
  await t.rejects(search('late'), { status: 429 });
  t.equal(running.length, MAX_RUNNING_SEARCHES);
  running[1].reject(new Error('damaged'));
  await t.rejects(searches[1], /damaged/);
  t.equal(running.length, MAX_RUNNING_SEARCHES + 1);
  for (const [index, each] of searches.entries()) {
    running[index].resolve();
    await each.catch(() => {});
  }
  t.equal(running.length, MAX_SEARCHES);
});
