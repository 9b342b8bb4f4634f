import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { openStage } from './stage.ts';

t.setTimeout(280_000);
const PATIENCE = { timeout: 120_000 };
const { headrace, run, start, json, kafka, amqp } = await openStage(t);

t.test(
  'lines become records that a Kafka client reads, and a topic can be copied through a pipe',
  PATIENCE,
  async (t) => {
    await headrace('topics create in --partitions 3');
    await headrace('topics create out --partitions 3');
    const lines = range(2500).map((n) => `k${n % 7}:value ${n}`);
    t.equal(
      await headrace('produce in --key-separator : -H from=a=b', { input: lines.join('\r\n') }),
      'Stored 2500 messages.\n',
    );
    await headrace('produce out --from-json', { input: await headrace('consume in --until-empty --json') });

    const consumer = kafka.client.consumer({ groupId: 'check', maxWaitTimeInMs: 50 });
    t.teardown(() => consumer.disconnect());
    const read = [];
    await consumer.subscribe({ topic: 'out', fromBeginning: true });
    await consumer.run({
      eachMessage: async ({ message }) => void read.push(`${message.key}:${message.value} ${message.headers.from}`),
    });
    await eventually(() => read.length >= lines.length, 'the copy');
    const byKey = (texts) => texts.toSorted((a, b) => a.slice(0, 2).localeCompare(b.slice(0, 2)));
    t.strictSame(byKey(read), byKey(lines.map((line) => `${line} a=b`)));

    t.match(await json('peek in --key k3 --text 2495'), { length: 1, 0: { value: { data: 'value 2495' } } });
    t.equal((await json('peek in --since 1h -n 1000')).length, 1000);
    t.strictSame(await json('peek in --since 2999-01-01T00:00Z'), []);
    t.match(await run('peek in --since 2026-01-01T00:00'), { code: 2, stderr: /a time with its zone/ });
    t.match(await run('produce in --key-separator :', { input: 'no key\n' }), { code: 2, stderr: /line 1 has no ":"/ });
  },
);

t.test('large binary values come back whole, and none reaches the terminal raw', PATIENCE, async (t) => {
  const [file, bytes] = [join(t.testdir(), 'value'), randomBytes(200_000)];
  writeFileSync(file, bytes);
  await headrace('queues create blobs');
  await headrace(['produce', '--queue', 'blobs', '--file', file]);
  await headrace(['produce', '--queue', 'blobs', '-H', 'h=\x1b[2J\nid forged', '--value', '\u202etext\nid forged']);
  const peeked = await headrace('peek --queue blobs');
  t.match(peeked, '(200000 bytes in all; --json gives them)');
  t.notMatch(peeked, /[^\n -~]|^id forged/m);
  t.ok((await run('consume --queue blobs -n 1')).bytes.equals(Buffer.concat([bytes, Buffer.from('\n')])));
  t.equal((await (await amqp.channel(t)).checkQueue('blobs')).messageCount, 1, 'only what was printed is gone');
});

t.test('consume waits for messages, and leaves alone those that others hold', PATIENCE, async (t) => {
  const channel = await amqp.channel(t);
  await channel.assertQueue('jobs');
  await channel.bindQueue('jobs', 'amq.topic', 'jobs.*');
  channel.sendToQueue('jobs', Buffer.from('held'));
  await channel.waitForConfirms();
  await channel.get('jobs');
  const consuming = headrace('consume --queue jobs -n 1');
  await headrace('produce --exchange amq.topic --key jobs.new --value next');
  t.equal(await consuming, 'next\n');
  t.match(await run('produce --exchange amq.topic --key other --value lost'), {
    code: 3,
    stderr: /nowhere to route 1 message/,
  });
});

t.test('nothing is acknowledged once the output is closed', PATIENCE, async (t) => {
  await headrace('queues create kept');
  const child = start('consume --queue kept');
  child.stdout.destroy();
  const exited = once(child, 'exit');
  await headrace('produce --queue kept --value one');
  t.strictSame(await exited, [0, null]);
  t.equal((await json('queues show kept')).messages, 1);
});
