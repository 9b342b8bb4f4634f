import { randomBytes } from 'node:crypto';
import t from 'tap';
import { openTransactional, tx } from '../../../compat-tests/amqp/test-support/transactions.ts';
import { connect, startHandler, until } from '../test-support/harness.ts';

const numbers = (start: number, end: number) => Array.from({ length: end - start }, (_, index) => start + index);
const numberOf = ({ content }) => Number(content.toString());

/** A queue with a backlog, which its only consumer gets in runs. */
async function filled(t, count: number, declaration = {}, optionsOf = (_number: number) => ({})) {
  const { connection, channel } = await connect((await startHandler(t)).url);
  await channel.assertQueue('q', declaration);
  for (const number of numbers(0, count)) channel.sendToQueue('q', Buffer.from(`${number}`), optionsOf(number));
  await channel.waitForConfirms();
  const received = [];
  const consume = (on = channel) => on.consume('q', (message) => received.push(message));
  const drain = async (queue: string) => {
    const left = [];
    for (let next = await channel.get(queue); next; next = await channel.get(queue)) left.push(numberOf(next));
    return left;
  };
  return { connection, channel, received, consume, drain };
}

for (const isGlobal of [false, true]) {
  t.test(`a run stops at the ${isGlobal ? 'channel' : 'consumer'}'s prefetch, and goes on after an ack`, async (t) => {
    const { channel, received, consume } = await filled(t, 100);
    await channel.prefetch(30, isGlobal);
    await consume();
    await until(() => received.length >= 30);
    t.match(await channel.checkQueue('q'), { messageCount: 70 });
    channel.ack(received[11], true);
    await until(() => received.length >= 42);
    t.match(await channel.checkQueue('q'), { messageCount: 58 });
    t.same(received.map(numberOf), numbers(0, 42));
    t.same(
      received.map(({ fields }) => [fields.deliveryTag, fields.redelivered]),
      numbers(1, 43).map((tag) => [tag, false]),
    );
  });
}

t.test('each message of a run can have an outcome of its own', async (t) => {
  const declaration = { deadLetterExchange: '', deadLetterRoutingKey: 'dead' };
  const { connection, channel, received, consume, drain } = await filled(t, 20, declaration);
  await channel.assertQueue('dead');
  const consumer = await connection.createChannel();
  await consume(consumer);
  await until(() => received.length === 20);
  consumer.ack(received[5]);
  consumer.reject(received[15], false);
  consumer.ack(received[8], true);
  consumer.nack(received[11], true, false);
  consumer.ack(received[17]);
  await consumer.close();
  t.same(await drain('dead'), [15, 9, 10, 11]);
  t.match(await channel.get('q'), { content: Buffer.from('12'), fields: { redelivered: true } });
  t.same(await drain('q'), [13, 14, 16, 18, 19]);
});

t.test('a rollback undoes the acknowledgement of part of a run', async (t) => {
  const { connection, received, consume, drain } = await filled(t, 10);
  const consumer = await openTransactional(connection);
  await consume(consumer);
  await until(() => received.length === 10);
  consumer.ack(received[6], true);
  await tx(consumer, 'rollback');
  consumer.ack(received[3], true);
  await tx(consumer, 'commit');
  await consumer.close();
  t.same(await drain('q'), numbers(4, 10));
});

t.test('a message that has expired is not carried along by a run', async (t) => {
  const { received, consume } = await filled(t, 10, {}, (number) => (number === 6 ? { expiration: 0 } : {}));
  await consume();
  await until(() => received.some((message) => numberOf(message) === 9));
  t.same(received.map(numberOf), [0, 1, 2, 3, 4, 5, 7, 8, 9]);
});

t.test('output that waits for a slow reader is not overwritten by output for others', async (t) => {
  const { url } = await startHandler(t);
  const flows = [];
  for (const queue of ['slow', 'fast']) {
    const { connection, channel } = await connect(url);
    const [sent, received] = [numbers(0, 4000).map(() => randomBytes(3000)), []];
    await channel.assertQueue(queue);
    for (const body of sent) channel.sendToQueue(queue, body);
    await channel.waitForConfirms();
    await channel.consume(queue, ({ content }) => received.push(content), { noAck: true });
    const socket = connection.connection.stream;
    // amqplib reads when the socket says that it can.
    const listeners = queue === 'slow' ? socket.listeners('readable') : [];
    for (const listener of listeners) socket.off('readable', listener).pause();
    flows.push({ sent, received, socket, listeners });
  }
  const [slow, fast] = flows;
  await until(() => fast.received.length === fast.sent.length);
  t.ok(slow.received.length < slow.sent.length);
  for (const listener of slow.listeners) slow.socket.on('readable', listener);
  await until(() => slow.received.length === slow.sent.length);
  for (const { sent, received } of flows) t.ok(Buffer.concat(received).equals(Buffer.concat(sent)));
});

t.test('large bodies that wait to be sent stay whole while the memory of batches is used again', async (t) => {
  const { url, sockets } = await startHandler(t);
  const [{ channel: stalled }, { channel }] = [await connect(url), await connect(url)];
  const send = (queue: string) => {
    const bodies = numbers(0, 4).map(() => randomBytes(5000));
    for (const body of bodies) channel.sendToQueue(queue, body);
    return channel.waitForConfirms().then(() => bodies);
  };
  const received = [];
  for (const queue of ['large', 'churn']) await channel.assertQueue(queue);
  await stalled.consume('large', ({ content }) => received.push(content), { noAck: true });
  sockets[0].cork();
  const sent = await send('large');
  await until(async () => (await channel.checkQueue('large')).messageCount === 0);
  for (let round = 0; round < 5; round++) await send('churn');
  sockets[0].uncork();
  await until(() => received.length === sent.length);
  t.ok(Buffer.concat(received).equals(Buffer.concat(sent)));
});
