import t from 'tap';
import { eventually } from '../support/eventually.ts';
import { range } from '../support/target.ts';
import { type RunningConsumer, useKafka } from './test-support/fixture.ts';
import { only } from './test-support/wire.ts';

const kafka = await useKafka(t);

/** kafkajs commits after its handler returns, so a message can be seen before its offset is stored. */
async function untilCommitted(
  admin: Awaited<ReturnType<typeof kafka.admin>>,
  groupId: string,
  topic: string,
  total: number,
) {
  await eventually(async () => {
    const { partitions } = only(await admin.fetchOffsets({ groupId, topics: [topic] }));
    return partitions.reduce((sum, { offset }) => sum + Math.max(0, Number(offset)), 0) === total;
  }, `${total} messages to be committed`);
}

t.test('a consumer gets every message, and those of one key in order', async (t) => {
  const [topic, producer] = [await kafka.topic(t, 4), await kafka.producer(t)];
  const reader = await kafka.consume(t, [topic]);
  const sent = range(500).map((index) => ({ key: `key ${index % 7}`, value: String(index) }));
  for (const start of [0, 100, 200, 300, 400]) await producer.send({ topic, messages: sent.slice(start, start + 100) });
  await reader.received(500);
  const received = reader.messages.map(({ key, value }) => ({ key: String(key), value: String(value) }));
  const byKey = (a: { key: string }, b: { key: string }) => a.key.localeCompare(b.key);
  t.strictSame(received.sort(byKey), sent.sort(byKey));
});

t.test('each group gets its own copy, from several topics chosen by pattern', async (t) => {
  const [first, second, wire] = [await kafka.topic(t), await kafka.topic(t), await kafka.wire(t)];
  await wire.produce(first, ['a']);
  await wire.produce(second, ['b']);
  for (const topics of [[first, second], [new RegExp(`^(${first}|${second})$`)]]) {
    t.strictSame((await (await kafka.consume(t, topics)).received(2)).sort(), ['a', 'b']);
  }
});

t.test('a new group starts at the end unless it asks for the beginning', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  await wire.produce(topic, ['before']);
  const reader = await kafka.consume(t, [topic], { fromBeginning: false });
  await new Promise((resolve) => reader.consumer.on(reader.consumer.events.FETCH, resolve));
  await wire.produce(topic, ['after']);
  t.strictSame(await reader.received(1), ['after']);
});

t.test('a group resumes after what it committed', async (t) => {
  const [topic, wire, groupId] = [await kafka.topic(t), await kafka.wire(t), await kafka.groupId()];
  await wire.produce(topic, ['a', 'b', 'c']);
  const first = await kafka.consume(t, [topic], { groupId, autoCommit: false });
  await first.received(3);
  await first.consumer.commitOffsets([{ topic, partition: 0, offset: '2' }]);
  await first.consumer.disconnect();
  await wire.produce(topic, ['d']);
  t.strictSame(await (await kafka.consume(t, [topic], { groupId })).received(2), ['c', 'd']);
});

t.test('a consumer seeks back, and one sent past the end starts over', async (t) => {
  const [topic, wire] = [await kafka.topic(t), await kafka.wire(t)];
  await wire.produce(topic, ['a', 'b', 'c']);
  const reader = await kafka.consume(t, [topic]);
  await reader.received(3);
  reader.consumer.seek({ topic, partition: 0, offset: '1' });
  t.strictSame((await reader.received(5)).slice(3), ['b', 'c']);
  reader.consumer.seek({ topic, partition: 0, offset: '99' });
  t.strictSame((await reader.received(8)).slice(5), ['a', 'b', 'c']);
});

t.test('partitions move as members come and go, and no message is lost or repeated', async (t) => {
  const [topic, groupId] = [await kafka.topic(t, 4), await kafka.groupId()];
  const [producer, admin] = [await kafka.producer(t), await kafka.admin(t)];
  const sent: string[] = [];
  const sendRound = async (round: string) => {
    const messages = range(4).map((partition) => ({ partition, value: `${round} ${partition}` }));
    sent.push(...messages.map(({ value }) => value));
    await producer.send({ topic, messages });
    await untilCommitted(admin, groupId, topic, sent.length);
  };
  const untilHolding = (reader: RunningConsumer, count: number) =>
    eventually(() => reader.assigned(topic).length === count, `a member to hold ${count} partitions`);

  const first = await kafka.consume(t, [topic], { groupId });
  await sendRound('alone');

  const second = await kafka.consume(t, [topic], { groupId });
  await Promise.all([untilHolding(first, 2), untilHolding(second, 2)]);
  t.strictSame([...first.assigned(topic), ...second.assigned(topic)].sort(), range(4));
  await sendRound('shared');
  t.strictSame(second.messages.map(({ partition }) => partition).sort(), second.assigned(topic).toSorted());

  await first.consumer.disconnect();
  await untilHolding(second, 4);
  await sendRound('inherited');
  t.strictSame([...(await first.received(6)), ...(await second.received(6))].sort(), sent.sort());
});

t.test('a member beyond the number of partitions stands by, then takes over', async (t) => {
  const [topic, wire, groupId] = [await kafka.topic(t), await kafka.wire(t), await kafka.groupId()];
  const first = await kafka.consume(t, [topic], { groupId });
  const rejoined = new Promise((resolve) => first.consumer.on(first.consumer.events.GROUP_JOIN, resolve));
  const second = await kafka.consume(t, [topic], { groupId });
  await rejoined;
  const [active, standby] = first.assigned(topic).length > 0 ? [first, second] : [second, first];
  t.strictSame([active.assigned(topic), standby.assigned(topic)], [[0], []]);
  await active.consumer.disconnect();
  await wire.produce(topic, ['taken over']);
  t.strictSame(await standby.received(1), ['taken over']);
});
