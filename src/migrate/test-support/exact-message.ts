import {
  contentHeader,
  FrameType,
  frame,
  headersProperty,
  method,
  RawClient,
  tableEntry,
} from '../../../compat-tests/amqp/test-support/raw-client.ts';

const text = (value) => Buffer.concat([Buffer.of(value.length), Buffer.from(value, 'latin1')]);

/** Every type of field, with values that a JavaScript number or string cannot hold. In the order that RabbitMQ sorts by. */
const HEADERS = headersProperty(
  tableEntry('a', 'l', '7fffffffffffffff'),
  tableEntry('b', 'l', '0000000000000001'),
  tableEntry('c', 'b', 'ff'),
  tableEntry('d', 'B', 'ff'),
  tableEntry('e', 's', '0001'),
  tableEntry('f', 'u', 'ffff'),
  tableEntry('g', 'I', '00000001'),
  tableEntry('h', 'i', 'ffffffff'),
  tableEntry('i', 'f', '3f800000'),
  tableEntry('j', 'd', '3ff0000000000000'),
  tableEntry('k', 'D', '0200000141'),
  tableEntry('l', 'S', '00000002fffe'),
  tableEntry('m', 'x', '000000026869'),
  tableEntry('n', 'T', '0020000000000001'),
  tableEntry('o', 'V', ''),
  tableEntry('p', 'A', '000000057300017401'),
  tableEntry('q', 'F', '0000000401716201'),
).subarray(2);

/** Every property but `cluster-id`, which is obsolete. It is transient, and its correlation id is not UTF-8. */
export const EXACT_PROPERTIES = Buffer.concat([
  Buffer.from('fff8', 'hex'),
  ...['text/plain', 'gzip'].map(text),
  HEADERS,
  Buffer.of(1, 3),
  ...['\xff\xfe', 'replies', '3600000', 'id'].map(text),
  Buffer.from('0020000000000001', 'hex'),
  ...['kind', 'guest', 'app'].map(text),
]);

async function withClient(url, work) {
  const client = await RawClient.connect(new URL(url).host);
  await client.open();
  const result = await work(client);
  client.send(0, 'ConnectionClose', { replyCode: 200, classId: 0, methodId: 0 });
  await client.expect('ConnectionCloseOk');
  client.socket.destroy();
  return result;
}

export function publishExact(url, exchange, routingKey) {
  return withClient(url, async (client) => {
    await client.call('ConfirmSelect');
    client.socket.write(method(1, 'BasicPublish', { exchange, routingKey }));
    client.socket.write(contentHeader(1, 1, EXACT_PROPERTIES));
    client.socket.write(frame(FrameType.Body, 1, Buffer.of(0xff)));
    await client.expect('BasicAck');
  });
}

export const getExact = (url, queue) => withClient(url, (client) => client.get(queue));
