import t from 'tap';
import { AmqpFixture } from '../../../compat-tests/amqp/test-support/fixture.ts';
import { fill } from '../../../compat-tests/amqp/test-support/messages.ts';
import { FrameType, method, publishFrames } from '../../../compat-tests/amqp/test-support/raw-client.ts';
import { range } from '../../../compat-tests/support/target.ts';
import { startHandler } from '../test-support/harness.ts';

const CLOSE = { replyCode: 200, classId: 0, methodId: 0 };
const CHANNEL_CLOSE = (20 << 16) | 40;
const CHANNEL_CLOSE_OK = CHANNEL_CLOSE + 1;

// RabbitMQ can send a delivery after close-ok, for which amqplib ends the connection.
t.test('nothing follows close-ok on a channel that was busy to the last', async (t) => {
  const amqp = new AmqpFixture((await startHandler(t)).url);
  const [client, other] = [await amqp.raw(t), await amqp.channel(t)];
  for (const round of range(12)) {
    const queue = (await other.assertQueue(`queue-${round}`)).queue;
    await fill(other, queue, ['a', 'b', 'c']);
    const channel = round + 2;
    client.socket.write(
      method(channel, 'ChannelOpen'),
      method(channel, 'ConfirmSelect'),
      method(channel, 'BasicConsume', { queue, noAck: round % 2 === 0 }),
      ...range(5).flatMap(() => publishFrames(channel, queue, 'own')),
      // In some rounds a refusal crosses the close.
      method(channel, 'BasicGet', { queue: round % 3 === 0 ? `${queue}-missing` : queue }),
      ...publishFrames(channel, queue, 'last'),
      method(channel, 'ChannelClose', CLOSE),
    );
    const meanwhile = fill(other, queue, ['d', 'e']).then(() => other.deleteQueue(queue));
    for (let isClosed = false; !isClosed; ) {
      const { type, payload } = await client.readFrame();
      const id = type === FrameType.Method ? payload.readUInt32BE() : undefined;
      if (id === CHANNEL_CLOSE) client.send(channel, 'ChannelCloseOk');
      isClosed = id === CHANNEL_CLOSE_OK;
    }
    await meanwhile;
    await t.resolves(client.call('BasicQos'), 'the next frame is the answer on channel 1');
  }
});
