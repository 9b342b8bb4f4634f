import { once } from 'node:events';
import t from 'tap';
import { openTransactional, tx } from '../../../compat-tests/amqp/test-support/transactions.ts';
import { ByteSpan } from '../../../storage/byte-span.ts';
import {
  MAX_BODY_BYTES,
  MAX_BROKER_UNCOMMITTED_BYTES,
  MAX_REPLY_BACKLOG_BYTES,
  MAX_UNCOMMITTED_BYTES,
} from '../limits.ts';
import { connect, startHandler, until } from '../test-support/harness.ts';
import { DIRECT_REPLY_TO } from '../wire/properties.ts';
import { BodyParts } from './body-parts.ts';
import { Publish } from './command.ts';
import { Transaction } from './transaction.ts';

/** A transaction that has acknowledged one message and published another. */
async function transform(t) {
  const rig = await startHandler(t);
  const { connection, channel: observer } = await connect(rig.url);
  for (const queue of ['in', 'out']) await observer.assertQueue(queue);
  observer.sendToQueue('in', Buffer.from('input'), { persistent: true });
  await observer.waitForConfirms();
  const channel = await openTransactional(connection);
  channel.ack(await channel.get('in'));
  channel.sendToQueue('out', Buffer.from('output'), { persistent: true });
  return { ...rig, connection, observer, channel };
}

t.test('commit-ok waits for the store', async (t) => {
  const { store, channel, observer } = await transform(t);
  const appends: (() => void)[] = [];
  store.beforeAppend = () => new Promise((resolve) => appends.push(resolve));
  let isCommitted = false;
  const committed = tx(channel, 'commit').then(() => (isCommitted = true));
  await until(() => appends.length === 1);
  await observer.checkExchange('amq.direct');
  t.equal(isCommitted, false);
  appends[0]();
  await committed;
  t.match(await observer.get('out'), { content: Buffer.from('output') });
});

t.test('a commit succeeds although a queue that it publishes to and acknowledges in has been deleted', async (t) => {
  const { channel, observer } = await transform(t);
  channel.sendToQueue('in', Buffer.from('more input'), { persistent: true });
  await channel.checkQueue('in');
  await observer.deleteQueue('in');
  await tx(channel, 'commit');
  t.match(await observer.get('out'), { content: Buffer.from('output') });
});

t.test('a commit that cannot be stored fails, and acknowledges nothing', async (t) => {
  const { url, store, channel, connection } = await transform(t);
  store.beforeAppend = () => Promise.reject(new Error('disk on fire'));
  const closed = new Promise((resolve) => connection.once('close', resolve));
  await t.rejects(tx(channel, 'commit'));
  t.match(await closed, { code: 541 });
  t.match(await (await connect(url)).channel.get('in'), { content: Buffer.from('input') });
});

t.test("a connection's transactions share one limit, and a refused one gives its share back", async (t) => {
  const { connection } = await connect((await startHandler(t)).url);
  const [first, second] = [await openTransactional(connection), await openTransactional(connection)];
  const body = Buffer.alloc(MAX_BODY_BYTES);
  for (let count = 1; count < MAX_UNCOMMITTED_BYTES / MAX_BODY_BYTES; count++) first.sendToQueue('nowhere', body);
  await first.checkExchange('amq.direct');
  second.sendToQueue('nowhere', body);
  t.match((await once(second, 'error'))[0], { code: 406, message: /uncommitted messages on this connection exceed/ });
  await first.close();
  const third = await openTransactional(connection);
  third.sendToQueue('nowhere', body);
  await t.resolves(tx(third, 'commit'));
});

t.test('replies to a requester that does not read are nacked, with one warning and no error', async (t) => {
  const { url, logger, sockets } = await startHandler(t);
  const [{ channel: requester }, { channel: responder }] = [await connect(url), await connect(url)];
  await requester.assertQueue('q');
  let received = 0;
  await requester.consume(DIRECT_REPLY_TO, () => received++, { noAck: true });
  requester.sendToQueue('q', Buffer.from('request'), { replyTo: DIRECT_REPLY_TO });
  await requester.waitForConfirms();
  const { replyTo } = (await responder.get('q')).properties;
  const reply = () =>
    new Promise((resolve) => {
      const body = Buffer.alloc(MAX_REPLY_BACKLOG_BYTES / 2);
      responder.sendToQueue(replyTo, body, {}, (error) => resolve(error ? 'nack' : 'ack'));
    });
  // To the broker, a corked socket is one whose peer takes nothing.
  sockets[0].cork();
  t.strictSame([await reply(), await reply(), await reply(), await reply()], ['ack', 'ack', 'nack', 'nack']);
  const complaints = logger.lines.filter(({ level }) => level === 'warn' || level === 'error');
  t.match(complaints, { length: 1, 0: { level: 'warn', message: /dropping direct replies/ } });
  sockets[0].uncork();
  await until(() => received === 2);
  t.equal(await reply(), 'ack');
});

t.test('a body keeps views of large parts, and is copied from its first small one', async (t) => {
  const whole = Buffer.from(Array.from({ length: 20_000 }, (_, index) => index % 251));
  const gather = (sizes: number[]) => {
    const parts = new BodyParts(whole.length);
    let start = 0;
    for (const size of sizes) {
      parts.add(Buffer.from(whole.subarray(start, start + size)));
      start += size;
    }
    return parts.body;
  };
  t.strictSame(gather([9000, 10_999, 1]), [whole.subarray(0, 9000), whole.subarray(9000, -1), whole.subarray(-1)]);
  t.strictSame(gather([9000, ...Array(2000).fill(1), 9000]), whole);
});

t.test('a declined publish is a nack or nothing, and never a log line or a closed connection', async (t) => {
  const { url, logger } = await startHandler(t);
  const { connection, channel } = await connect(url);
  await channel.assertQueue('full', { maxLength: 1, arguments: { 'x-overflow': 'reject-publish' } });
  const unconfirmed = await connection.createChannel();
  for (const text of ['fits', 'declined']) unconfirmed.sendToQueue('full', Buffer.from(text));
  await unconfirmed.close();
  channel.sendToQueue('full', Buffer.from('declined'));
  await t.rejects(channel.waitForConfirms(), /nacked/);
  t.match(await channel.checkQueue('full'), { messageCount: 1 });
  t.strictSame(
    logger.lines.filter(({ level }) => level === 'warn' || level === 'error'),
    [],
  );
});

t.test('the transactions of all connections share a limit too', async (t) => {
  const before = MAX_BROKER_UNCOMMITTED_BYTES - 15_000;
  const broker = { uncommittedBytes: before };
  const [first, second] = [1, 2].map(() => new Transaction({ uncommittedBytes: 0 }, broker));
  const none = ByteSpan.of(Buffer.alloc(0));
  const message = new Publish({}, {}, none, none, 10_000);
  message.body = [Buffer.alloc(10_000)];
  first.publish(message, []);
  t.throws(() => second.publish(message, []), /on all connections/);
  first.rollBack();
  second.publish(message, []);
  t.equal(second.takePublishes().length, 1);
  t.equal(broker.uncommittedBytes, before);
});
