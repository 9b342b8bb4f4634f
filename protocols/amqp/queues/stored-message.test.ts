import { deepStrictEqual } from 'node:assert';
import fc from 'fast-check';
import t from 'tap';
import { ByteSpan } from '../../../storage/byte-span.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import { readRecords } from '../../../storage/records/record-reader.ts';
import { FrameWriter } from '../wire/frame-writer.ts';
import { contentOf, PublishedRecord, toRecord } from './stored-message.ts';

const bytes = (...lengths: number[]) =>
  fc
    .tuple(fc.constantFrom(...lengths), fc.uint8Array({ minLength: 1 }))
    .map(([length, fill]) => Buffer.alloc(length, fill));

const messages = fc.array(
  fc.record({
    address: bytes(2, 21, 63, 64, 512),
    properties: bytes(2, 3, 161, 9000),
    body: bytes(0, 1, 63, 64, 160, 161, 4096, 4097, 8191, 8192, 20_000),
    isInParts: fc.boolean(),
    nowMs: fc.integer({ min: 0, max: 20_000 }),
  }),
  { minLength: 1 },
);

t.test("a client's message is stored as the same bytes as any other", async (t) => {
  const property = fc.property(messages, (all) => {
    const published = all.map(({ address, properties, body, isInParts, nowMs }) => {
      const parts = isInParts ? [body.subarray(0, 9), body.subarray(9)] : ByteSpan.of(body);
      const spans = { addressSpan: ByteSpan.of(address), propertySpan: ByteSpan.of(properties) };
      return new PublishedRecord({ ...spans, body: parts, bodyBytes: body.length }, nowMs);
    });
    const expected = buildBatch(all.map((each) => toRecord(each.address, each.properties, each.body, each.nowMs)));
    deepStrictEqual(buildBatch(published), expected);
    const plain = published.map(({ timestampMs, key, value, headers }) => ({ timestampMs, key, value, headers }));
    deepStrictEqual(buildBatch(plain), expected);
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 6 }));
});

t.test('a run from a batch leaves as the same frames as its messages would one by one', async (t) => {
  const tag = ByteSpan.of(Buffer.from('consumer'));
  const property = fc.property(messages, fc.constantFrom(1, 2 ** 32 - 2), (all, firstTag) => {
    const batch = buildBatch(all.map((each) => toRecord(each.address, each.properties, each.body, each.nowMs)));
    const [together, singly] = [new FrameWriter(), new FrameWriter()];
    together.deliverRun(258, tag, firstTag, readRecords(batch).map(contentOf));
    for (const [index, content] of all.entries())
      singly.deliver(258, tag, { deliveryTag: firstTag + index, redelivered: false }, content);
    deepStrictEqual(Buffer.concat(together.take()), Buffer.concat(singly.take()));
  });
  t.doesNotThrow(() => fc.assert(property, { seed: 6 }));
});

t.test('headers are found in any order, and a record without them is corrupt', async (t) => {
  const record = toRecord(Buffer.from('address'), Buffer.from('properties'), Buffer.from('body'), 0);
  const read = (headers) => contentOf(readRecords(buildBatch([{ ...record, headers }]))[0]);
  const { address, properties } = read(record.headers.toReversed());
  t.same([`${address}`, `${properties}`], ['address', 'properties']);
  t.throws(() => read(record.headers.slice(0, 1)), { code: 'CORRUPT' });
});
