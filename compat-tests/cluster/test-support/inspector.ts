import { pino } from 'pino';
import { BROKERS, type BrokerRecord, OWNERS, type OwnerRecord } from '../../../broker/cluster/records.ts';
import { hashKey } from '../../../broker/ownership.ts';
import { parseJson } from '../../../storage/metadata/json.ts';
import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import { Layout } from '../../../storage/metadata/zookeeper/layout.ts';
import { openZooKeeperMetadataStore } from '../../../storage/metadata/zookeeper/zookeeper-metadata-store.ts';
import { connectZooKeeper, type ZooKeeperClient } from '../../../storage/zookeeper/client.ts';
import { eventually } from '../../support/eventually.ts';

/** Long, so that its heartbeats add little to what ZooKeeper counts. */
const SESSION_TIMEOUT_MS = 60_000;
/** The node under which a log's ledgers are listed. */
const LEDGER_LIST = /^bundles\|\d+\|logs\|/;

/** Looks at a cluster's records in ZooKeeper, past its brokers. */
export class Inspector {
  readonly #client: ZooKeeperClient;
  readonly #metadata: MetadataStore;
  readonly #keysPath: string;

  private constructor(client: ZooKeeperClient, metadata: MetadataStore, root: string) {
    this.#client = client;
    this.#metadata = metadata;
    this.#keysPath = new Layout(root).keys;
  }

  static async open(hosts: string, root: string): Promise<Inspector> {
    const client = await connectZooKeeper({
      hosts,
      sessionTimeoutMs: SESSION_TIMEOUT_MS,
      logger: pino({ enabled: false }),
    });
    return new Inspector(client, await openZooKeeperMetadataStore(client, root), root);
  }

  /** The ids of each log's ledgers, in rising order. */
  async ledgersByLog(): Promise<Map<string, number[]>> {
    const logs = ((await this.#client.children(this.#keysPath)) ?? []).filter((name) => LEDGER_LIST.test(name));
    const entries = logs.map(async (log): Promise<[string, number[]]> => {
      const names = (await this.#client.children(`${this.#keysPath}/${log}`)) ?? [];
      return [log.replace(LEDGER_LIST, ''), names.map(Number).sort((a, b) => a - b)];
    });
    return new Map(await Promise.all(entries));
  }

  /** The AMQP port of the broker that serves the virtual host `/` itself. */
  amqpOwnerPort(bundleCount: number): Promise<number> {
    const look = async (): Promise<number | undefined> => {
      const owners = (await this.#metadata.list(OWNERS)).map(parseJson<OwnerRecord>);
      const owner = owners.find(({ bundle }) => bundle === hashKey('amqp:/') % bundleCount);
      const brokers = (await this.#metadata.list(BROKERS)).map(parseJson<BrokerRecord>);
      return brokers.find(({ id }) => id === owner?.brokerId)?.addresses.amqp?.port;
    };
    return eventually<number>(look, 'the virtual host to have an owner', { intervalMs: 100 });
  }

  close(): Promise<void> {
    return this.#metadata.close();
  }
}
