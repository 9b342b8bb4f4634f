import { once } from 'node:events';
import { type AddressInfo, createServer, type Socket } from 'node:net';
import amqp from 'amqplib';
import type { Test } from 'tap';
import { AlarmMonitor } from '../../../broker/alarms.ts';
import type { PrivateQueues } from '../../../broker/queues/private-queues.ts';
import { eventually } from '../../../compat-tests/support/eventually.ts';
import { parseSettings, SETTINGS } from '../../../src/config/settings.ts';
import { openCore } from '../../../src/startup/open-core.ts';
import { Teardown } from '../../../storage/teardown.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import type { BrokerView } from '../../handler.ts';
import { type AmqpOptions, amqpProtocol } from '../index.ts';

export async function connect(url: string) {
  const connection = await amqp.connect(url, { noDelay: true });
  // Tests look at `close`, which carries the same error.
  connection.on('error', () => {});
  const channel = await connection.createConfirmChannel();
  channel.on('error', () => {});
  return { connection, channel };
}

/** The handler on an in-memory store, with a clock, back-pressure and appends that the test controls. */
export async function startHandler(t: Test, options: Partial<AmqpOptions> = {}, overrides: Partial<BrokerView> = {}) {
  const [teardown, logger, clock] = [new Teardown(), recordingLogger(), new ManualClock()];
  const { view } = await openCore(parseSettings(SETTINGS, {}), logger, teardown);
  const store = { beforeAppend: async (_bytes: Buffer, _durability?: string) => {} };
  const queues: PrivateQueues = {
    delete: (identities, alongside) => view.queues.delete(identities, alongside),
    async open(identity) {
      const queue = await view.queues.open(identity);
      return {
        ...queue,
        append: (batch, durability) =>
          store.beforeAppend(batch, durability).then(() => queue.append(batch, durability)),
      };
    },
  };
  const roomWaiters = new Set<() => void>();
  const backpressure = {
    isFull: false,
    whenRoom(callback: () => void) {
      roomWaiters.add(callback);
      return () => void roomWaiters.delete(callback);
    },
    makeRoom() {
      this.isFull = false;
      const waiters = [...roomWaiters];
      roomWaiters.clear();
      for (const waiter of waiters) waiter();
    },
  };
  const disk = { freeBytes: 2 ** 40, clock: new ManualClock() };
  const space = { measureFreeBytes: async () => disk.freeBytes, freeLimitBytes: 2 ** 20 };
  const alarms = await AlarmMonitor.start({ ...space, backpressure, clock: disk.clock, logger });
  const handler = amqpProtocol({ virtualHosts: [], product: 'RabbitMQ', ...options });
  const running = await handler.start({ ...view, queues, backpressure, alarms, livenessClock: clock, ...overrides });
  const sockets: Socket[] = [];
  const remote = { host: '127.0.0.1', port: 0 };
  const server = createServer({ noDelay: true }, (socket) => {
    sockets.push(socket.on('error', () => {}));
    running.accept({ socket, remote, isLoopback: true, logger, advertisedAddress: () => remote });
  });
  await once(server.listen(0, remote.host), 'listening');
  t.teardown(async () => {
    await running.stop();
    for (const socket of sockets) socket.destroy();
    server.close();
    await teardown.run();
  });
  const { port } = server.address() as AddressInfo;
  return {
    url: `amqp://127.0.0.1:${port}`,
    port,
    logger,
    clock,
    store,
    backpressure,
    sockets,
    running,
    disk,
    alarms,
    users: view.users,
    view,
  };
}

export async function until(condition: () => boolean | Promise<boolean>) {
  await eventually(condition, String(condition), { timeoutMs: 20_000 });
}
