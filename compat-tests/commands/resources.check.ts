import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import amqplib from 'amqplib';
import t from 'tap';
import { Client } from '../../src/client/index.ts';
import { eventually } from '../support/eventually.ts';
import { openStage } from './stage.ts';

t.setTimeout(280_000);
const PATIENCE = { timeout: 120_000 };
const { endpoints, headrace, run, json, kafka, amqp } = await openStage(t);

t.test('topics', PATIENCE, async (t) => {
  const admin = kafka.client.admin();
  t.teardown(() => admin.disconnect());
  await headrace('topics create orders --partitions 2 retention.ms=60000 segment.ms=60000');
  await headrace('topics configure orders --partitions 3 --unset segment.ms max.message.bytes=2048');
  t.strictSame((await json('topics show orders')).config, { 'retention.ms': '60000', 'max.message.bytes': '2048' });
  await headrace('produce orders --partition 2', { input: 'a\nb\nc\n' });
  t.match(await headrace('topics list'), /^orders +public\/default +3 +3 +\d+ B$/m);

  t.match(await run('topics purge orders --partition 2 --before 2'), {
    code: 1,
    stderr: /deletes 2 records .*add --yes/s,
  });
  await headrace('topics purge orders --partition 2 --before 2 -y');
  t.hasStrict(
    (await admin.fetchTopicOffsets('orders')).find(({ partition }) => partition === 2),
    { low: '2', high: '3' },
  );

  t.match(await run('topics create orders'), { code: 6 });
  t.match(await run('topics show ordrs'), { code: 4, stderr: /the nearest is "orders"\n$/ });
  t.match(await run('topics lst'), { code: 2, stderr: /Did you mean list/ });
  t.match(await run('topics delete orders'), { code: 1 });
  t.strictSame(await admin.listTopics(), ['orders']);
  await headrace('topics delete orders --yes');
  t.strictSame(await admin.listTopics(), []);
});

t.test('queues and forwarders', PATIENCE, async (t) => {
  const channel = await amqp.channel(t);
  await headrace('topics create events');
  await headrace('produce events', { input: 'a\nb\nc\n' });
  await headrace('queues create copies type=quorum');
  await headrace('queues configure copies max-length=2');
  await channel.assertQueue('copies', { arguments: { 'x-queue-type': 'quorum' } });
  await headrace('forwarders create out topic=events exchange=amq.default routingKey=copies start=earliest');
  await eventually(async () => (await json('forwarders list'))[0].messages === 0, 'the forwarder to catch up');
  t.equal(await headrace('consume --queue copies --until-empty'), 'b\nc\n');
  t.match(await headrace('forwarders show out'), /^lastError +-$/m);
  await headrace('forwarders seek out --to 2 --yes');
  await eventually(async () => (await channel.checkQueue('copies')).messageCount === 1, 'the record again');
  t.strictSame(await json('queues purge copies --yes'), { purged: 1 });
  await headrace('forwarders delete out --yes');
  await headrace('queues delete copies --yes');
  t.strictSame(await json('backlog --all'), []);
});

t.test('subscriptions', PATIENCE, async (t) => {
  await headrace('topics create clicks');
  await headrace('produce clicks', { input: 'a\nb\nc\n' });
  await headrace('subscriptions create audit --topic clicks start=earliest');
  t.match(await headrace('subscriptions list'), /^subscription +audit +public\/default +3 /m);
  const [first] = await json('peek clicks --subscription audit');
  await headrace(`subscriptions skip audit --topic clicks ${first.id} --yes`);
  const client = new Client(endpoints.native);
  t.teardown(() => client.close());
  const consumer = await client.subscribe({ topic: 'clicks', subscription: 'audit' });
  t.equal(String((await consumer.receive()).value), 'b');
});

t.test('users, tokens and ACLs', PATIENCE, async (t) => {
  const file = join(t.testdir(), 'password');
  writeFileSync(file, '\ufeffs3cret\r\n');
  await headrace(['users', 'create', 'ann', '--tags', 'management', '--new-password-file', file]);
  await headrace('users grant ann --read .*');
  const logIn = () => amqplib.connect(endpoints.amqp.replace('//', '//ann:s3cret@'));
  await (await logIn()).close();

  const asAnn = { env: { HEADRACE_USER: 'ann', HEADRACE_PASSWORD: 's3cret' } };
  await headrace('topics create open');
  t.equal(await headrace('peek open', asAnn), 'No messages.\n');
  t.match(await run('produce open --value x', asAnn), { code: 5 });
  await headrace('acls add ann write --topic op --prefixed');
  t.match(await headrace('acls list ann'), /^User:ann +allow +write +topic +op +prefixed +\*$/m);
  const withToken = { env: { HEADRACE_TOKEN: await headrace('users issue-token ann --http') } };
  t.equal(await headrace('produce open --value x', withToken), 'Stored 1 message.\n');
  t.match(await run('users list', withToken), { code: 5 });

  await headrace('acls remove ann write --topic op --prefixed --yes');
  t.strictSame(await json('acls list'), []);
  await headrace(`users revoke-token ann ${(await json('users show ann')).tokens[0].id} --yes`);
  t.match(await run('topics list', withToken), { code: 5 });
  await headrace('users revoke ann --yes');
  await t.rejects(logIn());
  await headrace('users delete ann --yes');
  const refused = await run('topics list', asAnn);
  t.equal(refused.code, 5);
  t.notMatch(refused.stderr, 's3cret');
});

t.test("a port that is not the broker's HTTP port gets one line", PATIENCE, async (t) => {
  const { code, stderr } = await run(['backlog', '--url', endpoints.amqp.replace('amqp://', 'http://ann:s3cret@')]);
  t.equal(code, 7);
  t.match(stderr, /^headrace: no answer from http:\/\/127.0.0.1:\d+: .*\n$/);
});
