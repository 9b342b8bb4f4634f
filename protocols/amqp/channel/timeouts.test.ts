import { once } from 'node:events';
import t from 'tap';
import { openTransactional, tx } from '../../../compat-tests/amqp/test-support/transactions.ts';
import { connect, startHandler, until } from '../test-support/harness.ts';

const MINUTE_MS = 60_000;

async function setUp(t, options = {}) {
  const rig = await startHandler(t, options);
  const { connection, channel } = await connect(`${rig.url}?heartbeat=0`);
  const filled = async (queue: string, args = {}) => {
    await channel.assertQueue(queue, { arguments: args });
    for (const text of ['a', 'b']) channel.sendToQueue(queue, Buffer.from(text));
    await channel.waitForConfirms();
    return queue;
  };
  const pass = async (durationMs: number) => {
    await channel.checkExchange('amq.direct');
    rig.clock.advance(durationMs);
    await channel.checkExchange('amq.direct');
  };
  return { ...rig, connection, channel, filled, pass };
}

const timedOut = (timeoutMs: number, channel = 1) => ({
  code: 406,
  classId: 0,
  message: `PRECONDITION_FAILED - delivery acknowledgement on channel ${channel} timed out. Timeout value used: ${timeoutMs} ms.`,
});

t.test('a delivery held for 30 minutes closes its channel, and is requeued', async (t) => {
  const { connection, channel, clock, filled, pass } = await setUp(t);
  const messages = [];
  await channel.prefetch(1);
  await channel.consume(await filled('q'), (message) => messages.push(message));
  await until(() => messages.length === 1);
  await pass(29 * MINUTE_MS);
  channel.ack(messages[0]);
  await until(() => messages.length === 2);
  await pass(30 * MINUTE_MS - 1000);
  clock.advance(1000);
  t.match((await once(channel, 'error'))[0], timedOut(30 * MINUTE_MS));
  const again = await (await connection.createChannel()).get('q', { noAck: true });
  t.match(again, { content: Buffer.from('b'), fields: { redelivered: true } });
});

t.test("a queue's own limit counts, also behind an older delivery, with one timer for the channel", async (t) => {
  const { channel, clock, filled, pass } = await setUp(t, { consumerTimeoutMs: -1 });
  const idleTimers = clock.pendingTimers;
  await channel.get(await filled('patient'));
  await pass(600 * MINUTE_MS);
  await channel.get(await filled('hasty', { 'x-consumer-timeout': 5000 }));
  t.equal(clock.pendingTimers, idleTimers + 1);
  await pass(4000);
  clock.advance(1000);
  t.match((await once(channel, 'error'))[0], timedOut(5000));
  t.equal(clock.pendingTimers, idleTimers);
});

t.test('a channel that has answered everything lets its timer lapse', async (t) => {
  const { channel, clock, filled, pass } = await setUp(t);
  const idleTimers = clock.pendingTimers;
  channel.ack(await channel.get(await filled('q')));
  await pass(MINUTE_MS);
  t.equal(clock.pendingTimers, idleTimers);
});

t.test('an ack that is rolled back is overdue again', async (t) => {
  const { connection, clock, filled } = await setUp(t, { consumerTimeoutMs: 5000 });
  const channel = await openTransactional(connection);
  channel.ack(await channel.get(await filled('q')));
  await channel.checkQueue('q');
  clock.advance(MINUTE_MS);
  await tx(channel, 'rollback');
  clock.advance(1000);
  t.match((await once(channel, 'error'))[0], timedOut(5000, 2));
});
