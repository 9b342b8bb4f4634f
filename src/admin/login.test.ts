import t from 'tap';
import { loginOf, passwordOf } from '../../compat-tests/access/test-support/guarded-broker.ts';
import { ManualClock } from '../../storage/test-support/manual-clock.ts';
import { MAX_SESSIONS, MAX_SESSIONS_PER_USER, SESSION_IDLE_MS, SESSION_LIFETIME_MS } from './limits.ts';
import { digestOf, Sessions, stampOf } from './sessions.ts';
import { connected, startAdministered } from './test-support/admin-broker.ts';
import { checkedClient, exchange, GUEST } from './test-support/checked-client.ts';

const broker = await startAdministered(t, { requireLogin: false });
const { admin } = broker;
const url = broker.endpoints.http;
const port = new URL(url).port;

const post = (login, headers = {}) =>
  exchange(`${url}/v1/session`, { method: 'POST', headers, body: JSON.stringify(login) });
const cookieOf = async (login) => (await post(login)).headers['set-cookie'][0].split(';')[0];
const withCookie = (cookie, headers = {}) => checkedClient(url, null, { cookie, ...headers });
const addUser = (name, tags = ['management']) => admin.createUser({ name, tags, password: passwordOf(name) });

t.test('a session starts with a password, and ends with a logout', async (t) => {
  t.strictSame(await checkedClient(url, null).session(), { session: null });
  const { body, headers } = await post(loginOf('admin'));
  t.strictSame(body.roles, ['management', 'policymaker', 'monitoring', 'administrator']);
  t.match(headers['set-cookie'][0], new RegExp(`^headrace_${port}=[^;]+; Max-Age=43200; HttpOnly; SameSite=Strict$`));
  const browser = withCookie(`headrace_1=1.other; ${headers['set-cookie'][0].split(';')[0]}; theme=dark`);
  t.equal((await browser.overview()).session.user, 'admin');
  await browser.logOut();
  await t.rejects(browser.overview(), { status: 401 }, 'the broker has forgotten it, whatever the browser keeps');
  t.match((await post(loginOf('admin'), { 'x-forwarded-proto': 'https' })).headers['set-cookie'][0], /; Secure$/);
});

t.test('a wrong password, an unknown user and a user with no tag get no session', async (t) => {
  await addUser('untagged', []);
  const logins = [{ username: 'admin', password: 'wrong' }, loginOf('nobody'), loginOf('untagged')];
  const [wrong, unknown, untagged] = await Promise.all(logins.map((login) => post(login)));
  t.strictSame([wrong.status, wrong.body], [401, unknown.body]);
  t.equal(untagged.status, 403);
  t.notOk([wrong, unknown, untagged].some(({ headers }) => headers['set-cookie']));
});

t.test('a session ends with its password or its user, and follows its tags', async (t) => {
  await addUser('ann', ['monitoring']);
  const first = withCookie(await cookieOf(loginOf('ann')));
  await first.activity();
  await admin.updateUser('ann', { tags: ['management'] });
  await t.rejects(first.activity(), { status: 403 });
  const old = broker.view.users.get('ann');
  await admin.updateUser('ann', { password: 'another' });
  await broker.view.users.put(old);
  await t.rejects(first.overview(), { status: 401 }, 'even once the old password is back');

  const second = withCookie(await cookieOf(loginOf('ann')));
  await admin.deleteUser('ann');
  await broker.view.users.put(old);
  await t.rejects(second.overview(), { status: 401 });
});

t.test('a session is of no use to other pages, and holds guest to loopback', async (t) => {
  const cookie = await cookieOf(GUEST);
  await withCookie(cookie, { 'sec-fetch-site': 'same-origin' }).overview();
  await t.rejects(withCookie(cookie, { 'sec-fetch-site': 'same-site' }).logOut(), { status: 403 });
  await t.rejects(withCookie(cookie, { 'x-forwarded-for': '192.0.2.1' }).overview(), { status: 401 });
  t.equal((await post(GUEST, { origin: 'http://localhost:1' })).status, 403);
  t.equal((await post(loginOf('admin'), { host: 'site.example', origin: 'http://site.example' })).status, 403);
  t.equal((await post(GUEST, { host: 'site.example' })).status, 401);
});

t.test("a browser's own password dialog is kept away from the console", async (t) => {
  const challenge = async (headers) => (await exchange(`${url}/v1/topics`, { headers })).headers['www-authenticate'];
  t.match(await challenge({}), /^Basic /);
  t.match(await challenge({ 'x-requested-with': 'headrace' }), /^Bearer /);
  const cached = broker.as('admin', { 'user-agent': 'Mozilla/5.0' });
  t.strictSame(await cached.session(), { session: null }, 'a login that the browser has cached is not taken');
});

t.test("a token has its user's rights until it is revoked", async (t) => {
  await addUser('robot');
  const { id, secret } = await admin.issueToken('robot', { description: 'deploys', isForHttp: true });
  const robot = checkedClient(url, { token: secret });
  t.equal((await robot.overview()).session.user, 'robot');
  await t.rejects(robot.users(), { status: 403 });
  t.hasStrict(await admin.tokens('robot'), { items: [{ id, description: 'deploys', expiresAtMs: null }] });
  await admin.revokeToken('robot', id);
  await t.rejects(robot.overview(), { status: 401 });
  await t.rejects(admin.revokeToken('robot', id), { status: 404 });
});

t.test("a token that was made for a native client gets none of its user's powers here", async (t) => {
  const { id, secret } = await admin.issueToken('admin');
  const refusal = { status: 401, message: /native clients only/ };
  await t.rejects(checkedClient(url, { token: secret }).users(), refusal);
  await t.rejects(checkedClient(url, { token: secret.replace(id, `http${id}`) }).users(), { status: 401 });
});

t.test('a user made here logs in on the other ports, and keeps what a change leaves out', async (t) => {
  await addUser('zoë');
  await t.rejects(addUser('zoë'), { status: 409, code: 'exists' });
  const patterns = { configure: '', write: '^a', read: '^b' };
  await admin.setPermission('zoë', '/', patterns);
  await t.rejects(admin.setPermission('zoë', 'missing', patterns), { status: 404 });
  await t.rejects(admin.setPermission('zoë', '/', { ...patterns, read: '(' }), { status: 400 });
  const user = await admin.updateUser('zoë', { tags: ['monitoring'] });
  t.strictSame(user, {
    name: 'zoë',
    tags: ['monitoring'],
    hasPassword: true,
    permissions: [{ user: 'zoë', virtualHost: '/', ...patterns }],
  });
  await connected(t, broker.kafka('zoë').admin());
  t.hasStrict(await broker.as('zoë').connections({ search: 'ZOË' }), { items: [{ protocol: 'kafka', user: 'zoë' }] });
  t.hasStrict(await admin.updateUser('zoë', { password: null }), { tags: ['monitoring'], hasPassword: false });
  await t.rejects(broker.as('zoë').overview(), { status: 401 });
});

t.test('sessions are bounded in time and in number', async (t) => {
  const clock = new ManualClock();
  const { users } = broker.view;
  const sessions = new Sessions(users, clock);
  const start = (user) => digestOf(sessions.start(user, stampOf(users, user)));

  const [idle, busy] = [start('admin'), start('admin')];
  for (let ageMs = SESSION_IDLE_MS / 2; ageMs < SESSION_LIFETIME_MS; ageMs += SESSION_IDLE_MS / 2) {
    clock.advance(SESSION_IDLE_MS / 2);
    t.equal(sessions.resume(busy), 'admin');
    if (ageMs === SESSION_IDLE_MS) t.equal(sessions.resume(idle), null);
  }
  clock.advance(SESSION_IDLE_MS / 2);
  t.equal(sessions.resume(busy), null);

  const bystander = start('guest');
  const own = Array.from({ length: MAX_SESSIONS_PER_USER + 1 }, () => start('admin'));
  t.strictSame(
    [own[0], own[1], bystander].map((each) => sessions.resume(each)),
    [null, 'admin', 'guest'],
  );
  for (let count = 0; count < MAX_SESSIONS; count++) start(`user-${count}`);
  t.equal(sessions.resume(bystander), null);
});
