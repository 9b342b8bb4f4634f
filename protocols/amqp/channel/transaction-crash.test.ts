import { once } from 'node:events';
import { createServer } from 'node:net';
import t from 'tap';
import { Operations } from '../../../broker/operations/operations.ts';
import { PrivateQueueRegistry } from '../../../broker/queues/private-queue-registry.ts';
import { openTransactional, tx } from '../../../compat-tests/amqp/test-support/transactions.ts';
import { parseSettings, SETTINGS } from '../../../src/config/settings.ts';
import { openCore } from '../../../src/startup/open-core.ts';
import { Teardown } from '../../../storage/teardown.ts';
import { StorageRig } from '../../../storage/test-support/storage-rig.ts';
import { amqpProtocol } from '../index.ts';
import { connect } from '../test-support/harness.ts';

const teardown = new Teardown();
t.teardown(() => teardown.run());
const { view } = await openCore(parseSettings(SETTINGS, {}), new StorageRig().logger, teardown);

/** Serves AMQP from the rig's store as a power cut has left it. It is never stopped, as its store may never answer. */
async function powerUp(rig: StorageRig) {
  const storage = await rig.cutPower();
  const { clock, logger } = rig;
  const queues = new PrivateQueueRegistry(storage, view.ownership, clock, logger);
  const operations = new Operations(view);
  const broker = { ...view, operations, queues, metadata: storage.metadata, messageClock: clock, livenessClock: clock };
  const running = await amqpProtocol({ virtualHosts: [], product: 'RabbitMQ' }).start(broker);
  const remote = { host: '127.0.0.1', port: 0 };
  const server = createServer({ noDelay: true }, (socket) => {
    teardown.add(async () => void socket.destroy());
    running.accept({
      socket: socket.on('error', () => {}),
      remote,
      isLoopback: true,
      logger,
      advertisedAddress: () => remote,
    });
  });
  await once(server.listen(0, remote.host), 'listening');
  return connect(`amqp://127.0.0.1:${server.address().port}?heartbeat=0`).finally(() => server.close());
}

/** Acknowledges an input and publishes two outputs. Returns what a cut after so many store operations leaves of them. */
async function cutCommit(operations: number) {
  const rig = new StorageRig();
  const { connection, channel: setUp } = await powerUp(rig);
  for (const queue of ['in', 'a', 'b']) await setUp.assertQueue(queue);
  setUp.sendToQueue('in', Buffer.from('input'), { persistent: true });
  await setUp.waitForConfirms();
  const channel = await openTransactional(connection);
  channel.ack(await channel.get('in'));
  for (const queue of ['a', 'b']) channel.sendToQueue(queue, Buffer.from('output'), { persistent: true });

  let left = operations;
  const cut = new Promise((resolve) => {
    rig.before = () => (left-- > 0 ? undefined : new Promise(() => resolve(false)));
  });
  const isCommitted = await Promise.race([cut, tx(channel, 'commit').then(() => true)]);
  rig.before = () => undefined;

  const after = (await powerUp(rig)).channel;
  const count = async (queue: string) => (await after.checkQueue(queue)).messageCount;
  return { isCommitted, inputs: await count('in'), outputs: (await count('a')) + (await count('b')) };
}

t.test('a power cut during a commit never keeps the acknowledgement without the messages', async (t) => {
  const outcomes = [];
  while (!outcomes.at(-1)?.isCommitted) outcomes.push(await cutCommit(outcomes.length));
  t.same(outcomes[0], { isCommitted: false, inputs: 1, outputs: 0 }, 'nothing is stored before the commit');
  t.same(
    outcomes.filter(({ inputs, outputs }) => inputs === 0 && outputs < 2),
    [],
  );
  t.ok(
    outcomes.some(({ inputs, outputs }) => inputs === 1 && outputs === 2),
    'one cut fell between the two',
  );
  t.same(outcomes.at(-1), { isCommitted: true, inputs: 0, outputs: 2 }, 'all is on disk by commit-ok');
});
