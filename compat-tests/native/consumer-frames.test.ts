import t from 'tap';
import { AckType, KeySharedMode, SubscriptionType } from '../../protocols/native/wire/commands.ts';
import { serverErrorName } from '../../protocols/native/wire/errors.ts';
import { decodeFrame, encodeCommand } from '../../protocols/native/wire/frames.ts';
import { Client, codecs } from '../../src/client/index.ts';
import { RawSocket } from '../support/raw-socket.ts';
import { startTestBroker } from '../support/test-broker.ts';
import { lookUp } from './test-support/raw-client.ts';

const broker = await startTestBroker({ logLevel: 'silent' });
const client = new Client(broker.endpoints.native);
t.teardown(async () => {
  await client.close();
  await broker.stop();
});
await (await client.createProducer({ topic: 'frames', codec: codecs.text })).send('first');

/** Commands are for consumer 1 on the topic `frames`, unless they say otherwise. */
async function connect(t) {
  const socket = await RawSocket.open(new URL(await lookUp(t, broker.endpoints.native, 'frames')).host);
  t.teardown(() => socket.destroy());
  const defaults = { consumerId: 1n, topic: 'frames', subscription: t.name, subscriptionType: 0, initialPosition: 1 };
  const tell = (type, fields = {}) => socket.write(encodeCommand({ type, ...defaults, ...fields }));
  const next = async () => decodeFrame(await socket.read((await socket.read(4)).readUInt32BE())).command;
  /** The name of the error in the answer, or else the answer's type. */
  const ask = async (type, fields = {}) => {
    tell(type, { requestId: 1n, ...fields });
    const answer = await next();
    return answer.error === undefined ? answer.type : serverErrorName(answer.error);
  };
  await ask('connect', { clientVersion: 'raw', protocolVersion: 21 });
  return { tell, next, ask };
}

t.test('a bad SUBSCRIBE is refused, and the connection goes on', async (t) => {
  const { ask } = await connect(t);
  const keyShared = (keySharedMeta) => ({ subscriptionType: SubscriptionType.keyShared, keySharedMeta });
  for (const [fields, error] of [
    [{ subscriptionType: 9 }, 'NotAllowedError'],
    [{ subscription: '' }, 'NotAllowedError'],
    [{ subscription: 'x'.repeat(513) }, 'NotAllowedError'],
    [{ subscriptionType: SubscriptionType.shared, readCompacted: true }, 'NotAllowedError'],
    [{ replicateSubscriptionState: true }, 'NotAllowedError'],
    [keyShared({ mode: 7 }), 'NotAllowedError'],
    [keyShared({ mode: KeySharedMode.sticky }), 'ConsumerAssignError'],
    [keyShared({ mode: KeySharedMode.sticky, hashRanges: [{ start: 0, end: 65536 }] }), 'ConsumerAssignError'],
    [{ topic: 'missing', forceTopicCreation: false }, 'TopicNotFound'],
  ]) {
    t.equal(await ask('subscribe', fields), error, JSON.stringify(fields).slice(0, 100));
  }
  t.equal(await ask('subscribe'), 'success');
  t.equal(await ask('subscribe'), 'success', 'a repeat is answered again');
  t.equal(await ask('subscribe', { subscription: 'other' }), 'NotAllowedError', 'but its id is taken');
  t.equal(await ask('subscribe', { consumerId: 2n, subscriptionType: SubscriptionType.shared }), 'ConsumerBusy');
  t.equal(await ask('subscribe', { consumerId: 2n, durable: false }), 'NotAllowedError');
  t.equal(await ask('seek'), 'NotAllowedError', 'a seek to nowhere');
});

t.test('commands for a consumer that does not exist', async (t) => {
  const { tell, ask } = await connect(t);
  tell('flow', { permits: 1 });
  tell('redeliver');
  tell('ack', { ackType: AckType.individual });
  for (const type of ['seek', 'getLastMessageId', 'unsubscribe', 'consumerStats', 'ack']) {
    t.equal(await ask(type, { ackType: AckType.individual }), 'ConsumerNotFound', type);
  }
  t.equal(await ask('closeConsumer'), 'success');
});

t.test('a bad ACK acknowledges nothing', async (t) => {
  const { tell, next, ask } = await connect(t);
  await ask('subscribe', { subscriptionType: SubscriptionType.shared, consumerName: 'raw' });
  const first = { ledgerId: 0, entryId: 1 };
  for (const fields of [
    { ackType: AckType.cumulative },
    { ackType: 5 },
    { txnIdMostBits: 1n, txnIdLeastBits: 1n },
    { messageIds: [first, { ledgerId: 0, entryId: 3 }] },
    { messageIds: [first, { ledgerId: 4, entryId: 1 }] },
    { messageIds: [first, { ledgerId: 0, entryId: 2 ** 63 }] },
  ]) {
    t.equal(await ask('ack', { ackType: AckType.individual, messageIds: [first], ...fields }), 'NotAllowedError');
  }
  tell('flow', { permits: 2 ** 32 - 1 });
  t.equal((await next()).type, 'message');
  tell('consumerStats', { requestId: 2n });
  t.match(await next(), {
    consumerName: 'raw',
    subscriptionType: 'Shared',
    backlog: 1,
    unackedMessages: 1,
    availablePermits: 2 ** 31 - 2,
  });
});

t.test('a consumer that is closed while it subscribes does not take the subscription', async (t) => {
  const { tell, next, ask } = await connect(t);
  tell('subscribe', { requestId: 1n });
  tell('closeConsumer', { requestId: 2n });
  await next();
  await next();
  t.equal(await ask('subscribe', { consumerId: 2n }), 'success');
});
