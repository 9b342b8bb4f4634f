import t from 'tap';
import { useKafka } from '../kafka/test-support/fixture.ts';
import { range } from '../support/target.ts';
import { CommandLineClients } from './clients.ts';

const kafka = await useKafka(t);
const tools = new CommandLineClients(kafka.endpoints[0]);

t.test("Kafka's console clients create a topic and make a round trip", { timeout: 120_000 }, async (t) => {
  const topic = kafka.topicName(t);
  const sent = range(5000).map((index) => `line ${index}`);
  t.notMatch((await tools.consoleProducer(topic, sent)).stderr, 'ERROR');
  const consumed = await tools.consoleConsumer(topic, sent.length, '--from-beginning');
  t.ok(consumed.lines.join() === sent.join());
  t.notMatch(consumed.stderr, 'ERROR');
  t.ok((await tools.kcatRead(topic)).join() === sent.join(), 'kcat reads the same');
});

t.test('the console consumer and kcat resume from the commits of each other', { timeout: 120_000 }, async (t) => {
  const [topic, group] = [await kafka.topic(t), await kafka.groupId()];
  const readAsGroup = async (count: number) =>
    (await tools.consoleConsumer(topic, count, '--group', group, '--from-beginning')).lines;
  await tools.kcat(['-P', '-t', topic], ['a', 'b', 'c', 'd']);
  t.strictSame(await readAsGroup(2), ['a', 'b']);
  t.strictSame((await tools.kcat(['-G', group, '-e', '-q', topic])).lines, ['c', 'd']);
  await tools.kcat(['-P', '-t', topic], ['e']);
  t.strictSame(await readAsGroup(1), ['e']);
});

t.test("Kafka's offset tool looks up by time", { timeout: 120_000 }, async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  const baseMs = Date.now() - 60_000;
  await wire.produce(
    topic,
    [10, 20, 90, 30].map((deltaMs) => ({ value: 'v', timestamp: String(baseMs + deltaMs) })),
  );
  t.strictSame((await tools.getOffsets(topic, baseMs + 15)).lines, [`${topic}:0:1`]);
  t.strictSame((await tools.getOffsets(topic, 'max-timestamp')).lines, [`${topic}:0:2`]);
});
