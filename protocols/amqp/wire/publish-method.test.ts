import { deepStrictEqual } from 'node:assert';
import t from 'tap';
import { method } from '../../../compat-tests/amqp/test-support/raw-client.ts';
import { ByteArea } from '../../../storage/byte-span.ts';
import { FRAME_HEAD_BYTES } from './frames.ts';
import { PublishDecoder } from './publish-method.ts';

const decode = (decoder: PublishDecoder, frame: Buffer) =>
  decoder.decode(new ByteArea(frame), FRAME_HEAD_BYTES, frame.length - 1);

t.test('more addresses than it remembers each decode as themselves, again and again', async (t) => {
  const decoder = new PublishDecoder();
  const methods = Array.from({ length: 5000 }, (_, index) => ({
    exchange: index % 3 === 0 ? '' : 'e',
    routingKey: String(index >> 1).padStart(index % 100 < 2 ? 200 : 5, 'k'),
    mandatory: index % 2 === 0,
    immediate: false,
  }));
  t.doesNotThrow(() => {
    for (const fields of [...methods, ...methods.toReversed()])
      deepStrictEqual(decode(decoder, method(1, 'BasicPublish', fields)), fields);
  });
});

t.test('a malformed method is refused every time', async (t) => {
  const decoder = new PublishDecoder();
  const frame = method(1, 'BasicPublish', { routingKey: 'key' });
  decode(decoder, frame);
  frame[frame.indexOf('key') - 1] = 9;
  for (let attempt = 0; attempt < 2; attempt++) t.throws(() => decode(decoder, frame), /longer than the frame/);
});
