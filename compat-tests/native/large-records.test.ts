import t from 'tap';
import { codecs } from '../../src/client/index.ts';
import { openFixture, take } from './test-support/fixture.ts';

t.test('records that arrive as chunks do not use up the permits of a consumer', async (t) => {
  const { client, createTopic, produceWithKafka } = await openFixture(t, { durability: 'os' });
  const value = Buffer.alloc(5.5 * 1024 * 1024, 'v');
  await createTopic('large', 1, { 'max.message.bytes': `${2 * value.length}` });
  for (const message of [value, value, 'small']) await produceWithKafka('large', [{ value: message }]);
  const reader = await client.createReader({ topic: 'large', codec: codecs.text, queueSize: 2 });
  t.strictSame(
    (await take(reader, 3)).map((message) => message.value.length),
    [value.length, value.length, 5],
  );
});
