// The job that the console is for: find what is stuck, look at the message, and skip or replay it.
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { button, confirm, link, listedMessages, openDialog, rowOf, see } from './browser.ts';
import { openStage, visit } from './stage.ts';

const stage = await openStage();
t.teardown(() => stage[Symbol.asyncDispose]());
const { admin, kafka, producer, channel, native } = stage;

t.test('a Kafka consumer that is stuck on a record goes on after three clicks', async (t) => {
  await admin.createTopic({ name: 'orders', partitionCount: 2 });
  const timestamp = String(Date.now() - 10 * 60_000);
  const values = ['{"id":1}', '{"id":2,"total":', '{"id":3}', '{"id":4}'];
  await producer.send({ topic: 'orders', messages: values.map((value) => ({ value, timestamp, partition: 1 })) });

  const handled = new Set<number>();
  let failures = 0;
  const retry = { initialRetryTime: 100, maxRetryTime: 200, retries: 10_000 };
  const consumer = kafka.consumer({ groupId: 'billing', heartbeatInterval: 200, maxWaitTimeInMs: 100, retry });
  t.teardown(() => consumer.disconnect());
  await consumer.subscribe({ topic: 'orders', fromBeginning: true });
  await consumer.run({
    async eachMessage({ message, heartbeat }) {
      await heartbeat();
      try {
        handled.add(JSON.parse(String(message.value)).id);
      } catch (cause) {
        failures++;
        // On a SyntaxError kafkajs would give up, where on any other it tries the record again.
        throw new Error('cannot read the order', { cause });
      }
    },
  });
  await eventually(() => failures > 1, 'the consumer to fail twice');

  const page = await visit(t, stage);
  await see(rowOf(page, 'billing'), /10 min/);
  await see(rowOf(page, 'billing'), 'Looks stuck');
  t.same([...handled], [1]);

  await link(page, 'billing').click();
  await see(page, 'Not moving in partition 1 of orders');
  await see(page.getByRole('region', { name: 'Value' }), '{"id":2,"total":');
  const dialog = await openDialog(page, 'Skip this message');
  await see(dialog, 'Offset 1 in partition 1 of orders');
  await confirm(dialog);

  await eventually(() => handled.has(4), 'the consumer to go on');
  t.same([...handled], [1, 3, 4]);
  await see(page, 'Caught up');
  t.equal((await admin.topic({ name: 'orders' })).messages, 4, 'the topic keeps the record');
});

t.test('chosen dead letters go back to their queue, and another is dropped', async (t) => {
  await channel.assertQueue('emails.dead');
  await channel.assertQueue('emails', { deadLetterExchange: '', deadLetterRoutingKey: 'emails.dead' });
  const sent: string[] = [];
  let isMended = false;
  await channel.consume('emails', (message) => {
    if (!message) return;
    if (!isMended) return channel.reject(message, false);
    sent.push(`${message.content} ${message.properties.correlationId}`);
    channel.ack(message);
  });
  for (const name of ['first', 'second', 'third', 'fourth']) {
    channel.sendToQueue('emails', Buffer.from(name), { persistent: true, correlationId: `of-${name}` });
  }
  const deadCount = async () => (await channel.checkQueue('emails.dead')).messageCount;
  await eventually(async () => (await deadCount()) === 4, 'the dead letters');
  isMended = true;

  const page = await visit(t, stage);
  await see(rowOf(page, 'emails.dead'), 'No consumers');
  await link(page, 'emails.dead').click();
  await see(page, 'A dead letter from emails: rejected, 1 time.');
  t.equal(await deadCount(), 4, 'looking takes nothing');
  await confirm(await openDialog(page, 'Replay this message'));
  await see(page, 'Choose all 3');

  for (const name of ['second', 'fourth'])
    await listedMessages(page).filter({ hasText: name }).getByRole('checkbox').check();
  await confirm(await openDialog(page, 'Replay 2 chosen'));
  await eventually(() => sent.length === 3, 'the replayed messages');
  t.same(sent, ['first of-first', 'second of-second', 'fourth of-fourth']);

  await see(page, 'Choose all 1');
  const dialog = await openDialog(page, 'Skip this message');
  await see(dialog, 'deleted for good');
  await button(dialog, 'Cancel').click();
  t.equal(await deadCount(), 1, 'Cancel does nothing');
  await confirm(await openDialog(page, 'Skip this message'));
  await see(page, 'Nothing is waiting');
  t.equal(await deadCount(), 0);
  t.equal(sent.length, 3);
});

t.test('a native subscription is in the same view, and its message is skipped the same way', async (t) => {
  const options = { topic: 'payments', subscription: 'fraud-check' };
  await (await native.subscribe(options)).close();
  await producer.send({ topic: 'payments', messages: [{ value: 'poison' }, { value: 'sound' }] });

  const page = await visit(t, stage, { at: '#/backlogs' });
  await see(rowOf(page, 'billing'), 'Kafka group');
  await see(rowOf(page, 'emails'), 'AMQP queue');
  await see(rowOf(page, 'fraud-check'), 'Native subscription');
  await link(page, 'fraud-check').click();
  await confirm(await openDialog(page, 'Skip this message'));
  const consumer = await native.subscribe(options);
  t.equal(String((await consumer.receive({ timeoutMs: 30_000 }))?.value), 'sound');
});

t.test('the cursor that holds disk is named, and a group that is as far behind holds none', async (t) => {
  await admin.createTopic({ name: 'clicks', config: { 'retention.ms': 60_000, 'segment.bytes': 1024 * 1024 } });
  await (await native.subscribe({ topic: 'clicks', subscription: 'forgotten' })).close();
  await admin.seek({ kind: 'group', scope: 'public/default', name: 'idle' }, [{ topic: 'clicks', to: 'earliest' }]);
  const messages = [{ value: Buffer.alloc(600_000), timestamp: String(Date.now() - 3_600_000) }];
  for (const _ of range(6)) await producer.send({ topic: 'clicks', messages });

  const page = await visit(t, stage, { at: '#/backlogs' });
  await link(page, 'Holds on disk').click();
  await see(page.locator('tbody tr').first(), 'forgotten');
  const heldBy = async (name: string) => (await rowOf(page, name).getByRole('cell').last().innerText()).trim();
  t.match(await heldBy('forgotten'), /^[\d.]+ MiB$/);
  t.equal(await heldBy('idle'), '0');
});
