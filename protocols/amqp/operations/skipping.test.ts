import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import t from 'tap';
import { startBroker } from '../../../src/start-broker.ts';
import { ViewSpy } from '../../../src/test-support/view-spy.ts';
import { connect, until } from '../test-support/harness.ts';
import { operate } from '../test-support/operations-rig.ts';

const KINDS = { classic: {}, quorum: { 'x-queue-type': 'quorum' }, joined: { 'x-topic': 'orders' } };
const ALL = Array.from({ length: 600 }, (_, index) => String(index));
const isSkipped = (body: unknown) => Number(String(body)) % 7 < 2;

t.test('skips among runs of deliveries and among ready messages remove just those, across a restart', async (t) => {
  const dataDir = await mkdtemp(join(tmpdir(), 'headrace-skip-'));
  const start = async () => {
    const spy = new ViewSpy();
    const broker = await startBroker({ dataDir, logLevel: 'silent', protocols: [{ handler: spy }] });
    t.teardown(() => broker.stop());
    return { broker, ...(await connect(broker.endpoints.amqp)), ...(await operate(spy.view)) };
  };
  t.teardown(() => rm(dataDir, { recursive: true }));
  const first = await start();
  const left = new Map<string, string[]>();
  for (const [name, args] of Object.entries(KINDS)) {
    await first.channel.assertQueue(name, { arguments: args });
    await first.publish('queue', name, ...ALL);
    const channel = await first.connection.createChannel();
    const held = [];
    await channel.prefetch(200);
    const { consumerTag } = await channel.consume(name, (message) => held.push(message));
    await until(() => held.length === 200);
    await channel.cancel(consumerTag);
    const shown = await first.peek(name, { limit: 1000 });
    const ids = shown.filter(({ value }) => isSkipped(value)).map(({ id }) => id);
    t.same(await first.source.skip('broker', first.id(name), ids, {}), { done: ids, failed: [] });
    channel.ack(held[49], true);
    channel.nack(held[149], true);
    await channel.close();
    const expected = ALL.slice(50).filter((body) => !isSkipped(body));
    left.set(name, expected);
    t.same(await first.bodies(name, { limit: 1000 }), expected);
    t.has(await first.describe(name), {
      messages: expected.length,
      unacknowledged: 0,
      ...(name !== 'joined' && { bytes: expected.join('').length }),
    });
  }
  await first.broker.stop();

  const { channel } = await start();
  for (const [name, expected] of left) {
    const received = [];
    await channel.consume(name, (message) => received.push(String(message.content)), { noAck: true });
    await until(() => received.at(-1) === expected.at(-1));
    t.same(received, expected, name);
  }
});
