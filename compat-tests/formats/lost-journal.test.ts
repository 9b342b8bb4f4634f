import { readFileSync, rmSync } from 'node:fs';
import { join } from 'node:path';
import t from 'tap';
import { codecs } from '../../src/client/index.ts';
import { reportOf } from '../../src/storage-tools/report.ts';
import { examineQuietly, repairQuietly } from '../../src/storage-tools/test-support/sample-directory.ts';
import { eventually } from '../support/eventually.ts';
import { unpack } from './archive.ts';
import { FIXTURE_TIME_MS, HOUR_MS, openStage, setDate } from './stage.ts';

t.setTimeout(180_000);

// Every open log then has a gap at its end, of the most offsets that a repair ever skips.
t.test('with its journal lost, every kind of state is repaired and served again', { timeout: 150_000 }, async (t) => {
  const dataDir = t.testdir();
  t.teardown(setDate(FIXTURE_TIME_MS + 2 * HOUR_MS));
  unpack(readFileSync(new URL('./fixtures/1.tar.gz', import.meta.url)), dataDir);
  rmSync(join(dataDir, 'journal'), { recursive: true });
  await repairQuietly(dataDir, await examineQuietly(dataDir));
  t.strictSame(reportOf(await examineQuietly(dataDir)).damage, []);

  const { kafka, native, scope, channel: openChannel, close } = await openStage(dataDir);
  t.teardown(close);
  const wire = await kafka.wire(scope);
  t.ok(Number((await wire.produce('orders', ['new'])).baseOffset) > 1e12);
  await wire.produce('payments', ['new']);
  const consumer = await kafka.consume(scope, ['orders', 'payments']);
  t.strictSame((await consumer.received(5)).sort(), ['committed', 'new', 'new', 'order-0', 'order-1']);

  const channel = await openChannel();
  t.equal((await channel.checkQueue('classic')).messageCount, 3);
  await channel.prefetch(100);
  for (const queue of ['classic', 'quorum', 'joined', 'stream']) {
    channel.sendToQueue(queue, Buffer.from('new'), { persistent: true });
    const texts: string[] = [];
    const args = queue === 'stream' ? { 'x-stream-offset': 'first' } : {};
    await channel.consume(queue, ({ content }) => texts.push(String(content)), { arguments: args });
    await eventually(() => texts.includes('new'), `the end of ${queue}`);
    t.strictSame(texts, [`${queue}-0`, `${queue}-1`, `${queue}-2`, 'new']);
  }
  t.equal(String((await eventually(() => channel.get('later'), 'the delayed message')).content), 'delayed');

  const events = { topic: 'events', codec: codecs.text };
  const subscriber = await native.subscribe({ ...events, subscription: 'untouched', type: 'shared' });
  await (await native.createProducer(events)).send('new');
  const values: string[] = [];
  while (values.at(-1) !== 'new') values.push((await subscriber.receive()).value);
  t.equal(values.length, 8);
});
