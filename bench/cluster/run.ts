// npm run bench:cluster -- [--only speed,kafka,failover,zookeeper] [--seconds 3] [--backlog-mib 128] [--logs 1500]
//                          [--kafka-warm-up 60] [--entry dist/src/cli/main.js]

import { cpus } from 'node:os';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { installKafkaClients } from '../../compat-tests/cluster/faults/workloads/kafka.ts';
import { startBookKeeper } from '../../compat-tests/peers/bookkeeper.ts';
import { interruptSignal } from '../../compat-tests/support/interrupt.ts';
import { runScript } from '../../compat-tests/support/programs.ts';
import { failoverTable, isMiss, measureFailovers } from './failover.ts';
import { measureSpeeds, type Speeds, speedTables } from './speed.ts';
import { type Subject, withClusterSubject, withKafka, withSingleNode } from './subjects.ts';
import { costTable, measureZooKeeperCosts } from './zookeeper-costs.ts';

const PARTS = ['speed', 'kafka', 'failover', 'zookeeper'];
const BUILT_ENTRY = fileURLToPath(new URL('../../dist/src/cli/main.js', import.meta.url));
const SESSION_TIMEOUT_MS = 4000;
/** The product's own, for the parts that do not wait for one. A broker on a saturated machine may miss a short one. */
const DEFAULT_SESSION_TIMEOUT_MS = 10_000;
/** In lengths of a row. The bookies' JVMs stop at the first tier of compilation, and so are soon warm. */
const WARM_UPS = { single: 1, cluster: 3 };

async function main(): Promise<number> {
  const text = (fallback: string) => ({ type: 'string', default: fallback }) as const;
  const { values } = parseArgs({
    options: {
      only: text(PARTS.join()),
      seconds: text('3'),
      'backlog-mib': text('128'),
      logs: text('1500'),
      'kafka-warm-up': text('60'),
      entry: text(BUILT_ENTRY),
    },
  });
  const { entry } = values;
  const kafkaWarmUp = Number(values['kafka-warm-up']);
  const parts = values.only.split(',');
  const [seconds, backlogMib, logCount] = [Number(values.seconds), Number(values['backlog-mib']), Number(values.logs)];
  if (!parts.every((part) => PARTS.includes(part)) || (parts.includes('kafka') && !parts.includes('speed'))) {
    console.error(`--only takes some of ${PARTS.join()}, and kafka only with speed`);
    return 2;
  }
  if (!(seconds > 0 && kafkaWarmUp > 0 && backlogMib > 0 && Number.isInteger(logCount) && logCount >= 32)) {
    console.error(
      '--seconds, --kafka-warm-up and --backlog-mib take a number above 0, and --logs a whole number from 32',
    );
    return 2;
  }
  const signal = interruptSignal();
  const speedsOf =
    (name: string, warmUpSeconds: number) =>
    (subject: Subject): Promise<Speeds> => {
      console.error(`Measuring speed: ${name}`);
      return measureSpeeds(subject, { seconds, warmUpSeconds, signal });
    };
  console.log(
    `3 brokers, 4 bookies, ZooKeeper and the clients share ${cpus().length} cores (${cpus()[0]?.model}) and one disk.\n`,
  );

  if (parts.includes('failover')) await installKafkaClients();
  const single = parts.includes('speed')
    ? await withSingleNode(entry, speedsOf('one node', WARM_UPS.single * seconds))
    : undefined;
  const kafka = parts.includes('kafka') ? await withKafka(speedsOf('Kafka', kafkaWarmUp)) : undefined;
  const storage = await startBookKeeper();
  try {
    const options = { storage, entry, sessionTimeoutMs: SESSION_TIMEOUT_MS };
    const patient = { ...options, sessionTimeoutMs: DEFAULT_SESSION_TIMEOUT_MS };
    if (single)
      console.log(
        `${speedTables(await withClusterSubject(patient, speedsOf('the cluster', WARM_UPS.cluster * seconds)), single, kafka)}\n`,
      );
    if (parts.includes('zookeeper')) console.log(`${costTable(await measureZooKeeperCosts(patient, logCount))}\n`);
    if (!parts.includes('failover')) return 0;
    const failovers = [
      ...(await measureFailovers(options, 0, signal)),
      ...(await measureFailovers(options, backlogMib, signal)),
    ];
    console.log(`${failoverTable(failovers)}\n\nThe ZooKeeper timeout is ${SESSION_TIMEOUT_MS / 1000} s.`);
    return failovers.some(isMiss) ? 1 : 0;
  } finally {
    await storage.destroy();
  }
}

await runScript(main);
// The failover's clients may still be trying to reach their cluster.
process.exit();
