import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { request } from 'node:http';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { writeTestTls } from '../../compat-tests/support/certificates.ts';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { startBroker } from '../start-broker.ts';
import { attachTestBroker, startTestBroker } from './index.ts';
import { BRIEF, brokerFor, textsOf } from './test-support/clients.ts';

async function post({ endpoints }, path, { headers = {}, method = 'POST', body = '' } = {}) {
  const [response] = await once(
    request(endpoints.http + path, { method, headers, agent: false }).end(body),
    'response',
  );
  return { status: response.statusCode, ...JSON.parse(await text(response)) };
}

const basic = (login) => ({ authorization: `Basic ${btoa(login)}` });

async function plainBrokerFor(t, options) {
  const broker = await startBroker({ logLevel: 'silent', ...options });
  t.teardown(() => broker.stop());
  return broker;
}

async function checkKit(t, broker) {
  await broker.topic('t').seed(['one', Buffer.from([0xff])]);
  await broker.crash();
  await t.rejects(broker.topic('t').waitForMessages(1, BRIEF), { name: 'TestBrokerError', code: 'timeout' });
  await broker.restart();
  t.same(
    (await broker.topic('t').messages()).map(({ value }) => value),
    [Buffer.from('one'), Buffer.from([0xff])],
  );
  t.equal(broker.env.HEADRACE_URL, broker.endpoints.http);
  await broker.stop();
}

t.test('a broker in a child process has the same API', async (t) => {
  const broker = await brokerFor(t, { childProcess: true });
  await checkKit(t, broker);
  await t.rejects(fetch(broker.endpoints.http));
  await t.rejects(startTestBroker({ profile: 'default' }), /use startBroker/);
  await t.rejects(startTestBroker({ childProcess: true, protocols: [{ handler: {} }] }), /name its module/);
});

t.test('the child ends when its parent is killed', async (t) => {
  const kit = JSON.stringify(new URL('./index.ts', import.meta.url));
  const script = `console.log((await (await import(${kit})).startTestBroker({ childProcess: true })).endpoints.http)`;
  const args = ['--import', 'tsx', '--input-type=module', '-e', script];
  const parent = spawn(process.execPath, args, { env: { PATH: process.env.PATH } });
  t.teardown(() => parent.kill('SIGKILL'));
  const url = `${String((await once(parent.stdout, 'data'))[0]).trim()}/readyz`;
  t.equal((await fetch(url)).status, 200);
  parent.kill('SIGKILL');
  // The child has the parent's standard error, which therefore closes only when both are gone.
  await once(parent.stderr.resume(), 'close');
  await t.rejects(fetch(url));
});

t.test('an attached broker has the same API, and runs on afterwards', async (t) => {
  const running = await plainBrokerFor(t, { profile: 'test' });
  await checkKit(t, await attachTestBroker(running.endpoints.http));
  t.match(await post(running, '/.test/topic/messages', { body: '\ufeff{"topic":"t"}\r\n' }), {
    status: 200,
    messages: [{ value: 'one' }, { value: { encoding: 'base64', data: '/w==' } }],
  });
  t.match(await post(running, '/.test', { method: 'GET' }), { commands: ['info', 'reset'] });
  t.match(await post(running, '/.test/resett'), { status: 404, reason: /the nearest is "reset"/ });
  t.match(await post(running, '/.test/reset', { method: 'GET' }), { status: 405 });
  t.match(await post(running, '/.test/reset?topic=t'), { status: 400 });
  for (const body of ['{', 'null', '[]', '{"topic":"t"}'])
    t.match(await post(running, '/.test/reset', { body }), { status: 400 }, body);
  await running.stop();
  await t.rejects(attachTestBroker(running.endpoints.http), { code: 'unreachable' });
  await t.rejects(attachTestBroker(running.endpoints.kafka), /HTTP port/);
});

t.test('a broker with TLS is attached to only with its authority', async (t) => {
  const { options, authority } = writeTestTls(t.testdir());
  const { endpoints } = await brokerFor(t, options);
  await t.rejects(attachTestBroker(endpoints.http), { code: 'unreachable', message: /certificate/ });
  await checkKit(t, await attachTestBroker(endpoints.http, { ca: authority.cert }));
});

t.test('without the profile there is no control, and the refusal says why', async (t) => {
  const running = await plainBrokerFor(t);
  t.match(await post(running, '/.test/reset'), { status: 404, reason: /--profile test/ });
  await t.rejects(attachTestBroker(running.endpoints.http), /--profile test/);
});

t.test("other sites' pages are refused", async (t) => {
  const broker = await brokerFor(t);
  await broker.topic('t').seed(['kept']);
  for (const headers of [
    { origin: 'https://site.example' },
    { origin: 'null' },
    { 'sec-fetch-site': 'cross-site' },
    { host: 'site.example' },
    { origin: 'https://site.example', ...basic('guest:guest') },
    { host: 'site.example', origin: 'http://site.example', ...basic('guest:guest') },
  ]) {
    t.match(await post(broker, '/.test/reset', { headers }), { status: 403 }, JSON.stringify(headers));
  }
  t.match(await post(broker, '/.test/reset', { headers: { 'x-forwarded-for': '192.0.2.1' } }), { status: 401 });
  t.same(textsOf(await broker.topic('t').messages()), ['kept']);
});

t.test('where clients must log in, only an administrator has control', async (t) => {
  const broker = await brokerFor(t, { requireLogin: true, adminUser: 'root', adminPassword: 'p@ss' });
  const user = { method: 'PUT', headers: { ...basic('root:p@ss'), 'content-type': 'application/json' } };
  await fetch(`${broker.endpoints.http}/api/users/ada`, { ...user, body: '{"password":"x","tags":"monitoring"}' });
  const attached = await attachTestBroker(broker.endpoints.http.replace('//', '//root:p%40ss@'));
  for (const step of ['reset', 'crash', 'restart']) {
    await attached[step]();
    const logins = [{}, ...['guest:guest', 'root:wrong', 'ada:x'].map(basic)];
    const answers = await Promise.all(logins.map((headers) => post(broker, '/.test/reset', { headers })));
    t.same(
      answers.map(({ status }) => status),
      [401, 401, 401, 403],
      `after a ${step}`,
    );
  }
});

t.test('a plug-in keeps the prefix /test, and its port across a crash', async (t) => {
  const http = { prefix: '/test', handle: async () => ({ status: 200, body: '{"mine":true}' }) };
  const greeted = [];
  const start = async () => ({ accept: ({ socket }) => greeted.push(socket.end()), stop: async () => {}, http });
  const broker = await brokerFor(t, {
    protocols: [{ handler: { name: 'own', endpoint: (at) => `http://${at}`, start } }],
  });
  await broker.restart();
  t.match(await post(broker, '/test/reset'), { mine: true });
  await fetch(broker.endpoints.own).catch(() => {});
  t.ok(await eventually(() => greeted.length > 0, 'the connection'));
});
