import type { Test } from 'tap';
import { Client, type Consumer, codecs } from '../../src/client/index.ts';
import { RawClient } from '../native/test-support/raw-client.ts';
import type { FixtureFacts, Stage } from './stage.ts';

const subscribe = (client: Client, subscription: string) =>
  client.subscribe({ topic: 'events', subscription, type: 'shared', codec: codecs.text });

async function take(consumer: Consumer<string>, count: number): Promise<string[]> {
  const values: string[] = [];
  while (values.length < count) {
    const message = await consumer.receive();
    values.push(message.value);
    await consumer.ack(message);
  }
  return values;
}

export async function checkNative(t: Test, { native, endpoints }: Stage): Promise<void> {
  const producer = await native.createProducer({
    topic: 'events',
    codec: codecs.text,
    name: 'sensor',
    accessMode: 'exclusive',
  });
  t.equal(producer.lastSequenceId, 6n);
  await producer.send('a repeat', { sequenceId: 3n });
  await producer.send('end', { sequenceId: 7n });
  t.strictSame(await take(await subscribe(native, 'holes'), 4), ['event-1', 'event-3', 'event-5', 'end']);
  t.strictSame(await take(await subscribe(native, 'untouched'), 7), [
    ...[0, 1, 2, 3, 4, 5].map((index) => `event-${index}`),
    'end',
  ]);

  const raw = await RawClient.connectFor(t, endpoints.native, 'typed');
  t.match(await raw.ask({ type: 'getSchema', requestId: 1n, topic: 'typed' }), { schema: { name: 'typed', kind: 4 } });
}

export async function checkNativeLater(t: Test, { endpoints, scope }: Stage, { token }: FixtureFacts): Promise<void> {
  const client = new Client(endpoints.native, { login: { token } });
  scope.teardown(() => client.close());
  t.strictSame(await take(await subscribe(client, 'holes'), 1), ['event-later']);
}
