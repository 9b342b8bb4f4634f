import { Brokers } from '../cluster/test-support/brokers.ts';
import { untilBalanced } from '../cluster/test-support/status.ts';
import { requestedCluster } from '../cluster/test-support/storage.ts';
import type { Random } from '../crash/random.ts';
import type { CampaignOptions } from '../crash/rounds.ts';
import { type Durability, unusedPort, Victim } from '../crash/victim.ts';
import type { HeadraceProcess } from '../support/headrace-process.ts';

/** Every kill waits this out. */
const SESSION_TIMEOUT = '3s';

/** What the application runs against: one broker, or a cluster of which one broker at a time is killed. */
export interface BrokersUnderTest {
  /** The Kafka endpoints, with commas between them. They outlive the processes. */
  readonly address: string;
  /** Resolves to the process to kill next. */
  startWhatIsDown(durability: Durability): Promise<HeadraceProcess>;
  /** What a round with this durability runs on, for its report. */
  describe(durability: Durability): string;
  close(): Promise<unknown>;
}

async function singleNode({ dataDir, entry }: CampaignOptions): Promise<BrokersUnderTest> {
  const victim = await Victim.create(dataDir, entry);
  let latest: HeadraceProcess | undefined;
  return {
    address: victim.endpoints.kafka,
    async startWhatIsDown(durability) {
      latest = await victim.start(durability);
      return latest;
    },
    describe: (durability) => durability,
    close: async () => latest?.kill(),
  };
}

async function cluster(count: number, zookeeper: string, entry: string | undefined, random: Random) {
  const brokers = new Brokers({ zookeeper, entry, args: ['--zookeeper-timeout', SESSION_TIMEOUT] });
  const ports = new Set<number>();
  while (ports.size < count) ports.add(await unusedPort());
  const addressOf = (port: number): string => `127.0.0.1:${port}`;
  const isDown = (port: number): boolean => brokers.running.every((each) => each.endpoints.kafka !== addressOf(port));
  return {
    address: [...ports].map(addressOf).join(','),
    async startWhatIsDown() {
      // A successor takes the port at once, while the dead broker is still registered at it.
      await Promise.all([...ports].filter(isDown).map((port) => brokers.add({ args: ['--kafka-port', `${port}`] })));
      await untilBalanced(zookeeper, brokers.root, count);
      return brokers.running[random(count)];
    },
    describe: () => `${count} brokers`,
    close: () => brokers.kill(),
  } satisfies BrokersUnderTest;
}

/** A cluster if the environment asks for one. */
export function brokersUnderTest(options: CampaignOptions, random: Random): Promise<BrokersUnderTest> {
  const requested = requestedCluster();
  return requested ? cluster(requested.count, requested.zookeeper, options.entry, random) : singleNode(options);
}
