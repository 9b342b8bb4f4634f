import { type Broker, type BrokerOptions, type Endpoints, startBroker } from '../../src/index.ts';
import { requestedCluster, rootInPlaceOf, uniqueRoot } from '../cluster/test-support/storage.ts';

export interface TestBroker {
  /** In a cluster, AMQP and HTTP are those of a broker that does not own the virtual host `/`. */
  readonly endpoints: Endpoints;
  /** Of each broker. */
  readonly all: readonly Endpoints[];
  /** Where the metadata is, if this is a cluster. */
  readonly cluster?: { readonly zookeeper: string; readonly zookeeperRoot: string };
  stop(): Promise<void>;
}

function samePortsAs(endpoints: Endpoints | undefined): BrokerOptions {
  if (!endpoints) return {};
  return { nativePort: Number(new URL(endpoints.native).port), kafkaPort: Number(endpoints.kafka.split(':')[1]) };
}

/**
 * Starts Headrace in this process for a test that needs settings of its own or a restart: one broker, or as many as the
 * environment asks for, on the ZooKeeper and bookies that it names. Either way the same `dataDir` finds the same data.
 * They take the Kafka and native ports of `earlier`, which has stopped.
 */
export async function startTestBroker(options: BrokerOptions = {}, earlier?: TestBroker): Promise<TestBroker> {
  const requested = requestedCluster();
  if (requested) return startCluster(requested.count, requested.zookeeper, options, earlier);
  const { endpoints, stop } = await startBroker({ ...options, ...samePortsAs(earlier?.endpoints) });
  return { endpoints, all: [endpoints], stop };
}

async function startCluster(
  count: number,
  zookeeper: string,
  options: BrokerOptions,
  earlier?: TestBroker,
): Promise<TestBroker> {
  // Bookies sync every write, so a cluster has no durability to choose.
  const { dataDir, durability: _, ...common } = options;
  const zookeeperRoot = dataDir ? rootInPlaceOf(dataDir) : uniqueRoot();
  const cluster = { zookeeper, zookeeperRoot };
  const starts = Array.from({ length: count }, (_, index) =>
    startBroker({ ...common, ...cluster, ...samePortsAs(earlier?.all[index]) }),
  );
  const stop = async (): Promise<void> => {
    await Promise.all(
      starts.map((start) =>
        start.then(
          (broker: Broker) => broker.stop(),
          () => {},
        ),
      ),
    );
  };
  try {
    const all = (await Promise.all(starts)).map(({ endpoints }) => endpoints);
    const { relayingEndpoints, untilBalanced } = await import('../cluster/test-support/status.ts');
    const relaying = relayingEndpoints(await untilBalanced(zookeeper, zookeeperRoot, count));
    return { endpoints: { ...all[0], ...relaying }, all, cluster, stop };
  } catch (error) {
    await stop();
    throw error;
  }
}
