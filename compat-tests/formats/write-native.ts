import { codecs } from '../../src/client/index.ts';
import { RawClient } from '../native/test-support/raw-client.ts';
import { HOUR_MS, type Stage } from './stage.ts';

const codec = codecs.text;

/** What ends up in ledger files. */
export async function writeOlderNative({ native, scope, endpoints }: Stage): Promise<void> {
  for (const subscription of ['holes', 'untouched']) {
    await (await native.subscribe({ topic: 'events', subscription, type: 'shared' })).close();
  }
  const producer = await native.createProducer({
    topic: 'events',
    codec,
    name: 'sensor',
    accessMode: 'exclusive',
    compression: 'lz4',
  });
  for (let index = 0; index < 6; index++)
    await producer.send(`event-${index}`, { key: 'k', properties: { index: `${index}` } });
  await producer.send('event-later', { deliverAtMs: Date.now() + HOUR_MS });
  await producer.close();

  const raw = await RawClient.connectFor(scope as never, endpoints.native, 'typed');
  const schema = { name: 'typed', kind: 4, data: Buffer.from('{"type":"record"}') };
  await raw.ask({ type: 'getOrCreateSchema', requestId: 1n, topic: 'typed', schema });
}

export async function writeNewerNative({ native }: Stage): Promise<void> {
  const consumer = await native.subscribe({ topic: 'events', subscription: 'holes', type: 'shared', codec });
  for (let index = 0; index < 6; index++) {
    const message = await consumer.receive();
    if ([0, 2, 4].includes(index)) await consumer.ack(message);
  }
  await consumer.close();
}
