import { once } from 'node:events';
import { createServer, request as httpRequest } from 'node:http';
import { text } from 'node:stream/consumers';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { openStage } from './stage.ts';

t.setTimeout(240_000);
const PATIENCE = { timeout: 120_000 };
const idIn = (peeked) => /^id +(\S+)/m.exec(peeked)[1];

t.test('a Kafka group that is stuck on a record is found, and goes on once that is skipped', PATIENCE, async (t) => {
  const { headrace, run, json, kafka } = await openStage(t);
  await headrace('topics create orders');
  await headrace('produce orders', { input: '{"n":1}\n{"n":\n{"n":3}\n' });

  const handled = [];
  const consumer = kafka.client.consumer({ groupId: 'billing', heartbeatInterval: 50, maxWaitTimeInMs: 100 });
  t.teardown(() => consumer.disconnect());
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({
    autoCommitThreshold: 1,
    // It tries a record again for as long as it stays a member.
    eachMessage: async ({ message, heartbeat }) => {
      const attempt = async () => handled.push(JSON.parse(message.value).n);
      await eventually(() => attempt().catch(heartbeat), 'a record to be handled', { timeoutMs: PATIENCE.timeout });
    },
  });
  await eventually(async () => (await json('backlog'))[0]?.messages === 2, 'the group to be stuck');

  t.match(await headrace('backlog'), /^group +billing +public\/default +2 +\d+s /m);
  t.hasStrict(await run('backlog --max-messages 1'), {
    code: 3,
    stderr: 'headrace: 1 reader with more than 1 message\n',
  });
  const peeked = await headrace('peek --group billing -n 1');
  t.match(peeked, /orders, partition 0, offset 1\n.*\n {4}\{"n":\n$/s);

  const skip = `groups skip billing ${idIn(peeked)}`;
  t.match(await run(skip), { code: 1, stderr: /gives up 1 message of the group "billing".*add --yes/s });
  t.match(await run(`${skip} --yes`), { code: 6, stderr: /--force/ });
  t.strictSame(handled, [1]);
  t.equal(await headrace(`${skip} --yes --force`), 'Skipped 1 message.\n');
  await eventually(() => handled.length === 2, 'the record after it');
  t.strictSame(handled, [1, 3]);
  await eventually(async () => (await json('backlog')).length === 0, 'the backlog to be gone');

  await consumer.disconnect();
  t.match(await headrace('groups seek billing --to earliest --dry-run'), 'It would get 3 messages again');
  await headrace('groups seek billing --by -1 --yes');
  t.equal(await headrace('consume --group billing --until-empty'), '{"n":3}\n');
  t.equal((await json('groups show billing')).messages, 0);
});

t.test('dead letters are found, and a chosen one is replayed to the queue where it died', PATIENCE, async (t) => {
  const { headrace, run, json, amqp } = await openStage(t);
  const channel = await amqp.channel(t);
  await channel.assertQueue('mail.dead');
  await channel.assertQueue('mail', { deadLetterExchange: '', deadLetterRoutingKey: 'mail.dead' });
  let isMended = false;
  const sent = [];
  await channel.consume('mail', (message) => {
    if (!isMended) return channel.reject(message, false);
    sent.push([String(message.content), message.properties.correlationId]);
    channel.ack(message);
  });
  for (const name of ['spam', 'receipt', 'reminder 1', 'reminder 2'])
    channel.sendToQueue('mail', Buffer.from(name), { correlationId: name });
  await eventually(async () => (await channel.checkQueue('mail.dead')).messageCount === 4, 'the dead letters');

  t.match(await headrace('backlog'), /^queue +mail\.dead +\/ +4 /m);
  const peeked = await headrace('peek --queue mail.dead --text receipt');
  t.match(peeked, /^died +in mail: rejected, count 1$/m);
  isMended = true;
  t.equal(await headrace(`queues replay mail.dead ${idIn(peeked)}`), 'Replayed 1 message.\n');
  await eventually(() => sent.length > 0, 'the replayed message');
  t.strictSame(sent, [['receipt', 'receipt']]);
  t.match(await run(`queues replay mail.dead ${idIn(peeked)}`), { code: 3, stderr: /1 message could not be replayed/ });

  await headrace('queues skip mail.dead --text spam --yes');
  t.equal(await headrace('queues replay mail.dead --all --yes'), 'Replayed 2 messages.\n');
  await eventually(() => sent.length === 3, 'the rest');
  t.strictSame(
    sent.map(([body]) => body),
    ['receipt', 'reminder 1', 'reminder 2'],
  );
  t.strictSame(await json('peek --queue mail.dead'), []);
});

t.test('a long skip says how far it got when it is interrupted or fails', PATIENCE, async (t) => {
  const { headrace, run, start, json, endpoints, amqp } = await openStage(t);
  await headrace('queues create events type=stream');
  await headrace('produce --queue events --value kept');
  const channel = await amqp.channel(t);
  await channel.assertQueue('jobs');
  await headrace('produce --queue jobs', { input: 'job\n'.repeat(3500) });
  t.match(await run(['queues', 'skip', 'jobs', '--text', '', '--yes']), { code: 2, stderr: /--text is empty/ });

  let mayPassSkip = async () => true;
  const relay = createServer(async (request, response) => {
    const { url, method, headers } = request;
    if (url.endsWith('/skip') && !(await mayPassSkip())) return response.destroy();
    request.pipe(
      httpRequest(endpoints.http + url, { method, headers, agent: false }, (answer) =>
        answer.pipe(response.writeHead(answer.statusCode, answer.headers)),
      ),
    );
  }).listen(0, '127.0.0.1');
  await once(relay, 'listening');
  t.teardown(() => relay.close());
  const skip = `queues skip jobs --all --yes --url 127.0.0.1:${relay.address().port}`;

  const child = start(skip);
  let notes = '';
  child.stderr.on('data', (chunk) => (notes += chunk));
  mayPassSkip = async () => child.kill('SIGINT') && eventually(() => notes.includes('Stopping'), 'it to notice');
  const [output, [code]] = await Promise.all([text(child.stdout), once(child, 'close')]);
  t.strictSame([output, code], ['Skipped 1000 messages.\n', 3]);
  t.match(notes, 'interrupted, with 2500 messages left');

  let parts = 0;
  mayPassSkip = async () => parts++ === 0;
  t.match(await run(skip), { code: 7, stderr: /1000 messages had been skipped before this/ });
  t.match(await json('backlog'), { length: 1, 0: { name: 'jobs', messages: 1500 } }, 'and a stream is not behind');
});
