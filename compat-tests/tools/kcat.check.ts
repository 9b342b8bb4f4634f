import t from 'tap';
import { useKafka } from '../kafka/test-support/fixture.ts';
import { only } from '../kafka/test-support/wire.ts';
import { range } from '../support/target.ts';
import { CommandLineClients } from './clients.ts';

const kafka = await useKafka(t);
const tools = new CommandLineClients(kafka.endpoints[0]);

t.test('kcat lists the broker and a topic', async (t) => {
  const topic = await kafka.topic(t, 3);
  const listing = JSON.parse((await tools.kcat(['-L', '-J', '-t', topic])).lines.join(''));
  t.equal(only<{ name: string }>(listing.brokers).name, kafka.endpoints[0]);
  t.equal(only<{ partitions: unknown[] }>(listing.topics).partitions.length, 3);
});

t.test('kcat creates a topic by writing to it, and reads it back', async (t) => {
  const topic = kafka.topicName(t);
  const sent = range(20_000).map((index) => `line ${index}`);
  t.equal((await tools.kcat(['-P', '-t', topic], sent)).stderr, '');
  t.ok((await tools.kcatRead(topic, '-X', 'check.crcs=true')).join() === sent.join());
  t.strictSame(await tools.kcatRead(topic, '-o', '-2'), sent.slice(-2), 'from near the end');
});

t.test('keys, headers and null values survive, from an idempotent producer', async (t) => {
  const topic = await kafka.topic(t);
  await tools.kcat(['-P', '-t', topic, '-K:', '-Z', '-H', 'trace=1', '-X', 'enable.idempotence=true'], ['a:one', 'b:']);
  t.strictSame(await tools.kcatRead(topic, '-Z', '-f', '%o %k %s %h\\n'), ['0 a one trace=1', '1 b NULL trace=1']);
});

t.test('a kcat group reads every partition and resumes after what it committed', async (t) => {
  const [topic, group] = [await kafka.topic(t, 3), await kafka.groupId()];
  const readAsGroup = async () =>
    (await tools.kcat(['-G', group, '-X', 'auto.offset.reset=earliest', '-e', '-q', topic])).lines.sort();
  for (const partition of ['0', '1', '2']) await tools.kcat(['-P', '-t', topic, '-p', partition], [`old ${partition}`]);
  t.strictSame(await readAsGroup(), ['old 0', 'old 1', 'old 2']);
  await tools.kcat(['-P', '-t', topic, '-p', '1'], ['new']);
  t.strictSame(await readAsGroup(), ['new']);
});

t.test('kcat looks up and reads by time', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const baseMs = Date.now() - 60_000;
  await wire.produce(
    topic,
    range(4).map((index) => ({ value: `at ${index}`, timestamp: String(baseMs + index * 1000) })),
  );
  t.strictSame((await tools.kcat(['-Q', '-t', `${topic}:0:${baseMs + 1500}`])).lines, [`${topic} [0] offset 2`]);
  t.strictSame(await tools.kcatRead(topic, '-o', `s@${baseMs + 1000}`, '-o', `e@${baseMs + 3000}`), ['at 1', 'at 2']);
});
