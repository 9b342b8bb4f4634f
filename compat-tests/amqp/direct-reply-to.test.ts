import t from 'tap';
import { openChannel, useAmqp } from './test-support/fixture.ts';
import { consume, publish, take } from './test-support/messages.ts';
import { refusal } from './test-support/refusals.ts';

const REPLY_TO = 'amq.rabbitmq.reply-to';
const amqp = await useAmqp(t);

/** A requester and a responder on connections of their own, and the request as the responder gets it. */
async function request(t) {
  const [requester, responder] = [await amqp.channel(t), await amqp.channel(t)];
  const queue = await amqp.queue(t, responder);
  const replies = await consume(requester, REPLY_TO, { noAck: true });
  const options = { replyTo: REPLY_TO, correlationId: '7', messageId: 'm', headers: { h: 1 } };
  await publish(requester, ['', queue], 'request', options);
  const { properties } = await take(responder, queue);
  const returned: unknown[] = [];
  responder.on('return', (message) => returned.push(message));
  return { requester, responder, replies, properties, address: properties.replyTo, returned };
}

t.test('reply-to is rewritten, and replies reach that requester alone, confirmed and not returned', async (t) => {
  const [{ responder, replies, properties, address, returned }, other] = [await request(t), await request(t)];
  t.match(address, /^amq\.rabbitmq\.reply-to\..+/);
  t.hasStrict(properties, { correlationId: '7', messageId: 'm', headers: { h: 1 } });
  const large = Buffer.alloc(300_000, 'ab');
  await publish(responder, ['', address], 'reply', { correlationId: '7', mandatory: true });
  await publish(responder, ['', address], large);
  await publish(responder, ['', other.address], 'other');
  t.hasStrict(await replies.at(0), {
    fields: { consumerTag: replies.consumerTag, deliveryTag: 1, exchange: '', routingKey: address },
    properties: { correlationId: '7' },
    content: Buffer.from('reply'),
  });
  t.ok((await replies.at(1)).content.equals(large));
  t.strictSame([await other.replies.received(1), returned], [['other'], []]);
});

t.test('the address answers a declare for as long as its consumer lasts', async (t) => {
  const connection = await amqp.connect(t);
  const [cancelled, closed] = [await request(t), await request(t)];
  const { responder, address } = cancelled;
  for (const queue of [REPLY_TO, address]) {
    const found = { queue, messageCount: 0, consumerCount: 1 };
    t.same([await responder.checkQueue(queue), await responder.assertQueue(queue)], [found, found]);
  }
  await cancelled.requester.cancel(cancelled.replies.consumerTag);
  await consume(cancelled.requester, REPLY_TO, { noAck: true });
  await closed.requester.close();
  for (const gone of [address, closed.address]) {
    const answer = await refusal(connection, (channel) => channel.checkQueue(gone));
    t.equal(answer, `404 queue.declare: NOT_FOUND - no queue '${gone}' in vhost '/'`);
  }
});

t.test('a reply to a requester that has gone is confirmed and dropped', async (t) => {
  const { requester, responder, replies, address, returned } = await request(t);
  await requester.cancel(replies.consumerTag);
  await publish(responder, ['', address], 'late', { mandatory: true });
  await requester.checkExchange('amq.direct');
  t.strictSame([returned, replies.messages], [[], []]);
});

t.test('it takes one no-ack consumer, on the channel that publishes', async (t) => {
  const connection = await amqp.connect(t);
  const noAck = { noAck: true };
  await consume(await openChannel(connection), REPLY_TO, noAck);
  t.equal(
    await refusal(connection, (channel) => publish(channel, ['', 'any'], 'request', { replyTo: REPLY_TO })),
    '406 basic.publish: PRECONDITION_FAILED - fast reply consumer does not exist',
  );
  t.equal(
    await refusal(connection, (channel) => consume(channel, REPLY_TO)),
    '406 basic.consume: PRECONDITION_FAILED - reply consumer cannot acknowledge',
  );
  t.equal(
    await refusal(connection, (channel) =>
      consume(channel, REPLY_TO, noAck).then(() => consume(channel, REPLY_TO, noAck)),
    ),
    '406 basic.consume: PRECONDITION_FAILED - reply consumer already set',
  );
  t.match(await refusal(connection, (channel) => channel.get(REPLY_TO)), /^404 basic.get/);
});
