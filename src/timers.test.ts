import t from 'tap';
import { ManagementClient } from '../compat-tests/amqp/test-support/management-client.ts';
import { connect, until } from '../protocols/amqp/test-support/harness.ts';
import { monotonicClock, wallClock } from '../storage/clock.ts';
import { startBroker } from './index.ts';

/** The broker's timers keep no process alive, so only its clocks can tell of one that is left. */
function watchTimers(t) {
  const pending = new Set<Error>();
  for (const clock of [monotonicClock, wallClock]) {
    const { setTimer } = clock;
    t.capture(clock, 'setTimer', (delayMs, callback) => {
      const origin = new Error(`a timer of ${delayMs} ms`);
      pending.add(origin);
      const timer = setTimer(delayMs, () => callback(void pending.delete(origin)));
      return { cancel: () => timer.cancel(void pending.delete(origin)) };
    });
  }
  return () => [...pending].map(({ stack }) => stack);
}

t.test('a broker that is stopped in the middle of everything leaves no timer', async (t) => {
  const pending = watchTimers(t);
  const broker = await startBroker({ dataDir: t.testdir(), logLevel: 'silent' });
  try {
    const { channel } = await connect(`${broker.endpoints.amqp}?heartbeat=30`);
    const api = new ManagementClient(broker.endpoints.http);
    await channel.assertExchange('later', 'x-delayed-message', { arguments: { 'x-delayed-type': 'fanout' } });
    channel.publish('later', '', Buffer.from('a'), { headers: { 'x-delay': 600_000 } });
    const kinds = {
      expiring: { 'x-expires': 600_000, 'x-message-ttl': 600_000 },
      quorum: { 'x-queue-type': 'quorum' },
      stream: { 'x-queue-type': 'stream', 'x-max-age': '1h' },
    };
    const held = [];
    await channel.prefetch(1);
    for (const [queue, args] of Object.entries(kinds)) {
      await channel.assertQueue(queue, { arguments: args });
      await channel.consume(queue, (message) => held.push(message));
      for (const text of 'abc') channel.sendToQueue(queue, Buffer.from(text), { persistent: true });
    }
    await until(() => held.length === 3);
    channel.ackAll();
    await until(() => held.length === 6);
    await api.put('/parameters/forwarder/%2F/f', { value: { topic: 'absent', exchange: 'absent' } });
    await api.get('/overview');
    t.ok(pending().length > 3);
  } finally {
    await broker.stop();
  }
  t.same(pending(), []);
});
