import t from 'tap';
import { packBatch } from '../../protocols/native/wire/frames.ts';
import { codecs } from '../../src/client/index.ts';
import { numerals, openFixture, valuesOf } from './test-support/fixture.ts';
import { RawClient } from './test-support/raw-client.ts';
import { openRelay } from './test-support/relay.ts';

const codec = codecs.text;

t.test('deduplication', async (t) => {
  const { urls, client, connect, readAll, restart } = await openFixture(t);

  await t.test('messages whose receipts were lost are sent again and stored once', async (t) => {
    const relay = await openRelay(t, urls);
    let receipts = 0;
    relay.filter = (frame) => {
      if (frame.command.type !== 'sendReceipt' || ++receipts % 10 !== 0 || receipts > 60) return frame;
      return void relay.cut();
    };
    const relayed = connect({}, relay.url);
    const producer = await relayed.createProducer({ topic: 'cut', codec, maxBatchMessages: 5 });
    const sent = await Promise.all(numerals(100).map((value) => producer.send(value)));
    t.ok(
      sent.some(({ offset }) => offset === undefined),
      'some were repeats',
    );
    t.strictSame(valuesOf(await readAll('cut')), numerals(100));
    await relayed.close();
  });

  await t.test('a named producer goes on from its last sequence id after a restart', async (t) => {
    const first = await client.createProducer({ topic: 'named', name: 'n', codec });
    await first.send('a', { sequenceId: 2n ** 60n });
    await first.close();
    await restart();
    const second = await client.createProducer({ topic: 'named', name: 'n', codec });
    t.equal(second.lastSequenceId, 2n ** 60n);
    const receipts = await Promise.all([
      second.send('b'),
      second.send('again', { sequenceId: 2n ** 60n }),
      second.send('c'),
    ]);
    t.strictSame(
      receipts.map(({ offset }) => offset),
      [1, undefined, 2],
    );
    t.strictSame(valuesOf(await readAll('named')), ['a', 'b', 'c']);
  });
});

t.test('a lower sequence id is dropped only if the broker or the producer asks for that', async (t) => {
  const asking = (value: string) => ({ metadata: [{ key: 'deduplication', value }] });
  const keyedBatch = { numMessagesInBatch: 1, partitionKey: Buffer.from('k') };
  const [usual, strict] = [await openFixture(t), await openFixture(t, { nativeDeduplication: true })];
  const cases = [
    [usual, 'raw', {}, 2],
    [usual, 'raw', asking('true'), 1],
    [strict, 'raw', {}, 1],
    [strict, 'raw', { userProvidedName: false }, 1],
    [strict, 'raw', asking('false'), 2],
    [strict, 'Pulsar Go v0.18.0', {}, 2],
  ] as const;
  for (const [index, [{ url, readAll }, clientVersion, fields, stored]] of cases.entries()) {
    const raw = await RawClient.connectFor(t, url, `twice-${index}`, clientVersion);
    await raw.produce(`twice-${index}`, fields);
    for (const sequenceId of [5, 4])
      raw.send(sequenceId, packBatch([{ metadata: { payloadSize: 0 }, payload: Buffer.of() }]), keyedBatch);
    await raw.next();
    await raw.next();
    t.equal((await readAll(`twice-${index}`)).length, stored);
  }
});
