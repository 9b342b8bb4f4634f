import fc from 'fast-check';
import t from 'tap';
import { ReplyDecoder } from './replies.ts';

function frameOf(entryId: number, body: Uint8Array): Buffer {
  const header = Buffer.from(`000000000202000000000002${'00'.repeat(7)}09${'00'.repeat(8)}`, 'hex');
  header.writeInt32BE(24 + body.length);
  header.writeBigInt64BE(BigInt(entryId), 20);
  return Buffer.concat([header, body]);
}

t.test('replies are the same wherever the stream is cut', async (t) => {
  const replies = fc.array(fc.tuple(fc.integer({ min: -1, max: 2 ** 31 - 1 }), fc.uint8Array({ maxLength: 40 })));
  const chunkSizes = fc.array(fc.integer({ min: 1, max: 70 }), { minLength: 1 });
  const isDecoded = fc.property(replies, chunkSizes, (sent, sizes) => {
    const stream = Buffer.concat(sent.map(([entryId, body]) => frameOf(entryId, body)));
    const decoder = new ReplyDecoder();
    const found: ReturnType<ReplyDecoder['push']> = [];
    for (let position = 0, index = 0; position < stream.length; index++) {
      const end = position + (sizes[index % sizes.length] as number);
      found.push(...decoder.push(stream.subarray(position, end)));
      position = end;
    }
    const matches = ([entryId, body]: [number, Uint8Array], index: number) =>
      found[index]?.entryId === entryId && found[index].ledgerId === 9 && found[index].body.equals(body);
    return found.length === sent.length && sent.every(matches);
  });
  t.doesNotThrow(() => fc.assert(isDecoded, { seed: 1, numRuns: 200 }));
});

t.test('what is no reply is refused before memory is taken for it', async (t) => {
  t.throws(() => new ReplyDecoder().push(Buffer.from('HTTP/1.1 400 Bad Request')), /1213486160 bytes/);
  t.throws(() => new ReplyDecoder().push(Buffer.alloc(4)), /0 bytes/);
  t.throws(() => new ReplyDecoder().push(frameOf(0, Buffer.alloc(0)).fill(8, 4, 5)), /version 8/);
});
