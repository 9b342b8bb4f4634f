// `npm run cluster [-- FLAGS]`: runs ZooKeeper, four bookies, AutoRecovery and three brokers until interrupted.
// The flags go to each `headrace serve`.
import { once } from 'node:events';
import { startBookKeeper } from '../peers/bookkeeper.ts';
import type { HeadraceProcess } from '../support/headrace-process.ts';
import { interruptSignal } from '../support/interrupt.ts';
import { runScript } from '../support/programs.ts';
import { startBrokers } from './test-support/brokers.ts';

const BROKER_COUNT = 3;
/** The default, so that `headrace cluster status` and a further broker need only `--zookeeper`. */
const ROOT = '/headrace';
const SHOWN_LOG_CHARACTERS = 2000;

function describeBroker({ pid, endpoints }: HeadraceProcess): string {
  return `Broker     pid ${pid}  ${endpoints.kafka}  ${endpoints.amqp}  ${endpoints.native}  ${endpoints.http}`;
}

/** Killing a broker is what a trial cluster is for, so that is only reported. */
async function reportExit(broker: HeadraceProcess, interrupted: AbortSignal): Promise<void> {
  const { code, signal } = await broker.exited;
  // Ctrl-C reaches the brokers too, and one may be gone before this process has heard of it.
  await new Promise((resolve) => setImmediate(resolve));
  if (interrupted.aborted) return;
  const log = code ? `\n${broker.output().slice(-SHOWN_LOG_CHARACTERS)}` : '';
  console.error(`The broker with pid ${broker.pid} exited with ${signal ?? `code ${code}`}.${log}`);
}

async function run(interrupted: AbortSignal): Promise<void> {
  console.error('Starting ZooKeeper, four bookies and AutoRecovery.');
  const storage = await startBookKeeper({ autoRecovery: true });
  const { address: zookeeper, pid } = storage.zooKeeper;
  try {
    if (interrupted.aborted) return;
    const brokers = await startBrokers(BROKER_COUNT, { zookeeper, args: process.argv.slice(2) }, ROOT);
    for (const broker of brokers.running) void reportExit(broker, interrupted);
    const lines = [
      `ZooKeeper  pid ${pid}  ${zookeeper}`,
      ...storage.bookies.map((bookie) => `Bookie     pid ${bookie.pid}  ${bookie.id}`),
      ...brokers.running.map(describeBroker),
      '',
      `KAFKA_BROKERS=${brokers.running.map(({ endpoints }) => endpoints.kafka).join(',')}`,
      `AMQP_URL=${brokers.running[0].endpoints.amqp}`,
      `PULSAR_URL=${brokers.running[0].endpoints.native}`,
      `HEADRACE_URL=${brokers.running[0].endpoints.http}`,
      '',
      `Its status:      npx tsx src/cli/main.ts cluster status --zookeeper ${zookeeper}`,
      `One more broker: npm start -- --zookeeper ${zookeeper}`,
    ];
    console.log(lines.join('\n'));
    console.error('Ready. Press Ctrl-C to stop everything and remove its data.');
    if (!interrupted.aborted) await once(interrupted, 'abort');
    // The data is about to be removed, so a hand-over would only cost time.
    await brokers.kill();
  } finally {
    await storage.destroy();
  }
}

await runScript(async () => {
  const interrupted = interruptSignal();
  await run(interrupted).catch((error) => {
    // Ctrl-C also reaches the servers that are still starting, which then fail.
    if (!interrupted.aborted) throw error;
  });
  return 0;
});
