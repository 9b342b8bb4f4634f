import { buffer } from 'node:stream/consumers';
import amqp from 'amqplib';
import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { button, confirm, field, link, listedMessages, openDialog, see } from './browser.ts';
import { openStage, visit } from './stage.ts';

const stage = await openStage();
t.teardown(() => stage[Symbol.asyncDispose]());
const { admin, producer, channel } = stage;
const topicAt = (name: string, query = '') => `#/topics/public%2Fdefault/${name}${query}`;

t.test('a topic is searched by text, key, offset and time, and the link holds the search', async (t) => {
  const startMs = Date.UTC(2024, 0, 1);
  const messages = range(120).map((index) => ({
    key: `key-${index % 40}`,
    value: index === 77 ? 'a needle & thread' : `hay ${index}`,
    timestamp: String(startMs + index * 60_000),
  }));
  await admin.createTopic({ name: 'stack', config: { 'retention.ms': -1 } });
  await producer.send({ topic: 'stack', messages });
  const page = await visit(t, stage, { at: topicAt('stack') });
  const opened = (offset: number) => see(page, `Offset ${offset} in partition 0 of stack`);
  const searchFor = async (name: string, value: string) => {
    await field(page, name).fill(value);
    await button(page, 'Search').click();
  };
  const clear = () =>
    link(page, 'Clear the search')
      .click()
      .then(() => opened(119));
  await opened(119);

  await searchFor('Text', 'needle &');
  await opened(77);
  await see(page, '1 message, of 120 looked at');
  await clear();
  await searchFor('Key', 'key-3');
  await opened(3);
  t.same(await listedMessages(page).locator('b').allInnerTexts(), ['0:3', '0:43', '0:83']);
  await clear();
  await searchFor('From time', '2024-01-01T01:40');
  await opened(100);
  await clear();
  await searchFor('From offset', '10');
  await opened(10);
  await link(page, 'Search further').click();
  await opened(60);
  await listedMessages(page).filter({ hasText: 'hay 62' }).getByRole('link').click();
  await opened(62);

  const colleague = await visit(t, stage, { at: new URL(page.url()).hash });
  await see(colleague, 'Offset 62 in partition 0 of stack');
  t.equal(await field(colleague, 'From offset').inputValue(), '10');
  await page.goBack();
  await page.goBack();
  await opened(10);
  await page.goForward();
  await opened(60);
  await link(page, 'Offset 60 in partition 0 of stack').click();
  t.match(page.url(), 'partition=0&offset=60');
  await searchFor('Text', 'no such thing');
  await see(page, 'No message matches');
});

t.test('JSON keeps its digits, binary is in hex, and a long value can be had whole', async (t) => {
  const long = Buffer.from(JSON.stringify({ filler: 'x'.repeat(200_000), last: 'the end' }));
  const values = [
    '{"id":12345678901234567890,"price":1.10,"tags":[]}',
    Buffer.from('\x00\x01Avro\xff', 'latin1'),
    null,
    long,
  ];
  await producer.send({ topic: 'shapes', messages: values.map((value) => ({ value })) });
  const page = await visit(t, stage, { at: topicAt('shapes', '?from=oldest') });
  const value = page.getByRole('region', { name: 'Value' });
  const open = async (offset: number) => {
    await listedMessages(page).nth(offset).getByRole('link').click();
    await see(page, `Offset ${offset} in partition 0`);
  };

  t.equal(await value.textContent(), '{\n  "id": 12345678901234567890,\n  "price": 1.10,\n  "tags": []\n}');
  await button(page, 'Text').click();
  t.equal(await value.textContent(), values[0]);
  await open(1);
  t.match(await value.textContent(), /^00000000 {2}00 01 41 76 72 6f ff +\|\.\.Avro\.\|$/);
  await open(2);
  await see(page, 'a tombstone');
  await open(3);
  await see(page, 'The start of 195 KiB');
  await button(page, 'Load all').click();
  await see(value, '"last": "the end"');
  const [download] = await Promise.all([page.waitForEvent('download'), button(page, 'Download').click()]);
  t.ok(long.equals(await buffer(await download.createReadStream())));
});

t.test('markup stays text in names, keys, headers, payloads and errors', async (t) => {
  const markup = (label: string) => `<img src=x onerror=alert(1) class=planted>${label}"'</td>&amp;/?#%`;
  const connection = await amqp.connect(stage.broker.endpoints.amqp, {
    clientProperties: { connection_name: markup('client') },
  });
  t.teardown(() => connection.close());
  await channel.assertQueue(markup('dead'));
  await channel.assertQueue(markup('queue'), {
    messageTtl: 0,
    deadLetterExchange: '',
    deadLetterRoutingKey: markup('dead'),
  });
  const properties = { headers: { [markup('name')]: markup('header') }, type: markup('type') };
  channel.sendToQueue(
    markup('queue'),
    Buffer.from(JSON.stringify({ [markup('member')]: markup('json').replace('"', '') })),
    properties,
  );
  await eventually(async () => (await channel.checkQueue(markup('dead'))).messageCount === 1, 'the dead letter');
  await producer.send({ topic: 'marked', messages: [{ key: markup('key'), value: markup('value') }] });
  await admin.seek({ kind: 'group', scope: 'public/default', name: markup('group') }, [
    { topic: 'marked', to: 'earliest' },
  ]);

  const page = await visit(t, stage, { expectedErrors: /404|TrustedHTML/ });
  const seeAsText = async (...labels: string[]) => {
    for (const label of labels) await see(page, markup(label));
    t.equal(await page.locator('.planted').count(), 0, labels.join(', '));
  };
  await seeAsText('dead', 'group');
  await link(page, markup('group')).click();
  await seeAsText('key', 'value');
  t.equal(await page.title(), `${markup('group')} · Headrace`);
  await confirm(await openDialog(page, 'Skip this message'));
  await page.goBack();
  await link(page, markup('dead')).click();
  await seeAsText('name', 'header', 'type', 'queue');
  await see(page.getByRole('region', { name: 'Value' }), '<img src=x onerror=alert(1) class=planted>json');
  await confirm(await openDialog(page, 'Delete'));
  await see(page, `Deleted the queue ${markup('dead')}`);
  await page.goBack();
  await see(page, 'Not found');
  await seeAsText('dead');
  await link(page, 'Connections').click();
  await seeAsText('client');
  await t.rejects(
    page.evaluate("document.body.innerHTML = '<b>'"),
    /TrustedHTML/,
    'the browser would refuse markup too',
  );
});

t.test('a name that means something in a path leads to its own page', async (t) => {
  const page = await visit(t, stage);
  for (const name of ['..', 'a/b', '100%', 'שלום ☕']) {
    await channel.assertQueue(name);
    channel.sendToQueue(name, Buffer.from(`for ${name}`));
    await channel.waitForConfirms();
    await link(page.getByRole('navigation', { name: 'Sections' }), 'Backlogs').click();
    await link(page, name).click();
    t.equal(await page.getByRole('region', { name: 'Value' }).textContent(), `for ${name}`);
  }
});
