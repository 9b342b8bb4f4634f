import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { get } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { Kafka, logLevel } from 'kafkajs';
import t from 'tap';
import { eventually } from '../../compat-tests/support/eventually.ts';
import { spawnHeadrace } from '../../compat-tests/support/headrace-process.ts';
import { StartupError, startBroker } from '../index.ts';

const example = (name) => readFileSync(new URL(`../../examples/line-protocol/${name}`, import.meta.url), 'utf8');
const EXAMPLE = {
  'line-protocol.js': example('line-protocol.js').replace(
    "from 'headrace'",
    `from ${JSON.stringify(import.meta.resolve('../index.ts'))}`,
  ),
  'headrace.yaml': example('headrace.yaml').replace('7070', '0').replace('65536', '8'),
};

const dial = (endpoint) => connect(Number(new URL(endpoint).port), '127.0.0.1');

async function send(endpoint, lines, answerCount) {
  let answers = '';
  const socket = dial(endpoint).on('data', (data) => {
    answers += data;
  });
  socket.write(lines);
  await eventually(() => answers.split('\n').length > answerCount, 'the answers');
  socket.destroy();
  return answers;
}

const handler = (name, running = {}) => ({
  name,
  endpoint: (authority) => `tcp://${authority}`,
  start: async () => ({ accept() {}, async stop() {}, ...running }),
});

t.test('the example loads from its config file, with typed options, and is in the ready file', async (t) => {
  const folder = t.testdir(EXAMPLE);
  const broker = await spawnHeadrace({
    dataDir: join(folder, 'data'),
    args: ['--config', join(folder, 'headrace.yaml')],
  });
  try {
    t.match(broker.endpoints.lines, /^tcp:\/\/127\.0\.0\.1:\d+$/);
    t.equal(
      await send(broker.endpoints.lines, 'a\nb\nfar too long\n', 3),
      '0\n1\nerror: a line is longer than 8 bytes\n',
    );
    t.equal(await (await fetch(`${broker.endpoints.http}/lines/1`)).text(), 'b');
    t.equal((await fetch(`${broker.endpoints.http}/lines/2`)).status, 404);
  } finally {
    process.kill(broker.pid, 'SIGTERM');
    t.match(await broker.exited, { code: 0 });
  }
});

t.test("the example's records survive a restart, and reach a Kafka consumer", async (t) => {
  const folder = t.testdir(EXAMPLE);
  const protocols = [{ module: join(folder, 'line-protocol.js'), options: { topic: 'notes' } }];
  const options = { dataDir: join(folder, 'data'), kafkaInitialRebalanceDelay: 0, logLevel: 'silent', protocols };
  const first = await startBroker(options);
  await send(first.endpoints.lines, 'one\ntwo\n', 2).finally(() => first.stop());

  const broker = await startBroker(options);
  const kafka = new Kafka({ brokers: [broker.endpoints.kafka], logLevel: logLevel.NOTHING });
  const consumer = kafka.consumer({ groupId: 'readers', maxWaitTimeInMs: 50 });
  const values = [];
  try {
    await consumer.subscribe({ topic: 'notes', fromBeginning: true });
    await consumer.run({ eachMessage: async ({ message }) => void values.push(String(message.value)) });
    await eventually(() => values.length === 2, 'both records');
    t.same(values, ['one', 'two']);
  } finally {
    await consumer.disconnect();
    await broker.stop();
  }
});

t.test("the example refuses other sites' pages, and a plug-in that does not ask for that serves them", async (t) => {
  const open = handler('open', { http: { prefix: '/open', handle: async () => ({ status: 200 }) } });
  const protocols = [{ module: join(t.testdir(EXAMPLE), 'line-protocol.js') }, { handler: open }];
  const broker = await startBroker({ logLevel: 'silent', httpAllowedHosts: ['mq.example.com'], protocols });
  t.teardown(() => broker.stop());
  await send(broker.endpoints.lines, 'one\n', 1);
  const statusOf = async (path, headers) => {
    const [response] = await once(get(broker.endpoints.http + path, { headers, agent: false }), 'response');
    return response.resume().statusCode;
  };
  for (const headers of [
    { origin: 'https://site.example' },
    { 'sec-fetch-site': 'cross-site' },
    { host: 'site.example' },
  ]) {
    t.same(
      [await statusOf('/lines/0', headers), await statusOf('/open', headers)],
      [403, 200],
      JSON.stringify(headers),
    );
  }
  t.equal(await statusOf('/lines/0', { host: 'mq.example.com', origin: 'http://mq.example.com' }), 200);
});

t.test('a plug-in that borrows its input is lent the same memory for every chunk', async (t) => {
  const memories = new Set();
  const accept = ({ socket }) => {
    socket.on('data', (chunk) => memories.add(chunk.buffer) && socket.write('\n')).resume();
  };
  const broker = await startBroker({ protocols: [{ handler: { ...handler('a', { accept }), borrowsInput: true } }] });
  t.teardown(() => broker.stop());
  for (const line of ['one', 'two']) await send(broker.endpoints.a, line, 1);
  t.equal(memories.size, 1);
});

t.test('a plug-in that cannot be used is refused with the cause', async (t) => {
  const folder = t.testdir({
    ...EXAMPLE,
    'broken.js': 'throw new Error("no luck");',
    'named.js': 'export const a = 1;',
    'empty.js': 'export default () => {};',
  });
  const module = (name, options) => ({ module: join(folder, name), options });
  const http = (prefix) => ({ http: { prefix, handle() {} } });
  const cases = [
    [[module('absent.js')], /absent\.js does not exist/],
    [[module('broken.js')], /cannot load the protocol module .*broken\.js: no luck/],
    [[module('named.js')], /must export by default a function/],
    [[module('empty.js')], /empty\.js has no method endpoint/],
    [[module('line-protocol.js', { maxLineBytes: 0 })], /could not make its handler: maxLineBytes must be/],
    [[module('line-protocol.js', { topic: 'no spaces' })], /the protocol lines could not start/],
    [[{ path: 'a.js' }], /protocols must be \{ module, port, options \}/],
    [[{ handler: handler('a'), port: 70_000 }], /a port from 0 to 65535/],
    [[{ handler: handler('a/b') }], /a name is a lower-case letter/],
    ...['kafka', 'native', 'http'].map((name) => [[{ handler: handler(name) }], /which the broker uses itself/]),
    [[{ handler: handler('a') }, { handler: handler('a') }], /protocols\[1\] is named "a", as another is/],
    [[{ handler: handler('a', { stop: undefined }) }], /has no method stop/],
    [[{ handler: handler('a', http('/api')) }], /prefix "\/api", which amqp has/],
    [[{ handler: handler('a', http('/readyz')) }], /which the broker has/],
    [[{ handler: handler('a', http('a/b')) }], /a prefix is one segment/],
  ];
  for (const [protocols, message] of cases) {
    const error = await startBroker({ protocols }).then(
      (broker) => broker.stop(),
      (error) => error,
    );
    t.ok(error instanceof StartupError);
    t.match(error.message, message);
  }
});

t.test("a plug-in's faults cost only the connection or request that met them", async (t) => {
  const fail = () => {
    throw new Error('a secret');
  };
  const faulty = handler('faulty', { accept: fail, http: { prefix: '/faulty', handle: fail } });
  const broker = await startBroker({ protocols: [{ handler: faulty }], logLevel: 'silent' });
  t.teardown(() => broker.stop());
  t.equal(await text(dial(broker.endpoints.faulty)), '');
  const response = await fetch(`${broker.endpoints.http}/faulty`);
  t.equal(response.status, 500);
  t.notMatch(await response.text(), /secret/);
  const port = Number(new URL(broker.endpoints.faulty).port);
  await t.rejects(startBroker({ protocols: [{ handler: faulty, port }] }), /taken.*its port in protocols/);
});

t.test('HTTP routes answer 503 until the broker is ready, and bodies are bounded', async (t) => {
  const probe = await startBroker();
  const httpPort = Number(new URL(probe.endpoints.http).port);
  await probe.stop();
  const url = `http://127.0.0.1:${httpPort}/echo`;
  const echo = handler('echo', {
    http: { prefix: '/echo', handle: async (request) => ({ status: 200, body: await request.body(4) }) },
  });
  const start = async () => {
    t.equal((await fetch(url)).status, 503);
    return echo.start();
  };
  const broker = await startBroker({ httpPort, protocols: [{ handler: { ...echo, start } }], logLevel: 'silent' });
  t.teardown(() => broker.stop());
  t.equal(await (await fetch(url, { method: 'POST', body: 'four' })).text(), 'four');
  t.equal((await fetch(url, { method: 'POST', body: Buffer.alloc(1 << 20) })).status, 413);

  const quitter = dial(url).resume();
  quitter.end('POST /echo HTTP/1.1\r\nhost: localhost\r\ncontent-length: 4\r\n\r\nfo');
  await once(quitter, 'close');
  t.equal((await fetch(url)).status, 200, 'after a client that left in the middle of its body');
});

t.test("a plug-in's state is kept, and cannot land among the broker's or another plug-in's", async (t) => {
  const views = {};
  const protocols = ['topics', 'other'].map((name) => ({
    handler: {
      ...handler(name),
      start(view) {
        views[name] = view;
        return handler(name).start();
      },
    },
  }));
  const options = { dataDir: t.testdir(), logLevel: 'silent', protocols };
  const put = (key) => views.topics.metadata.commit([{ type: 'put', key, value: Buffer.from('kept') }]);
  const first = await startBroker(options);
  await put('plugins/topics/a');
  for (const key of ['topics/a', 'plugins/other/a', 'plugins/topics2/a'])
    await t.rejects(put(key), /plugins\/topics\//);
  t.not(await views.topics.stateLog('groups', 0), await views.other.stateLog('groups', 0));
  await first.stop();

  const second = await startBroker(options);
  t.equal(String((await views.topics.metadata.get('plugins/topics/a')).value), 'kept');
  await second.stop();
});
