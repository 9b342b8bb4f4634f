import type { SharedBackend } from './backend.ts';
import type { Clock } from './clock.ts';
import { openBookKeeperLedgerStore } from './ledger/bookkeeper/bookkeeper-ledger-store.ts';
import { Layout } from './ledger/bookkeeper/metadata/layout.ts';
import type { Logger } from './logger.ts';
import { openZooKeeperMetadataStore } from './metadata/zookeeper/zookeeper-metadata-store.ts';
import { Teardown } from './teardown.ts';
import { connectZooKeeper } from './zookeeper/client.ts';

export interface ClusterBackendOptions {
  readonly hosts: string;
  readonly sessionTimeoutMs: number;
  readonly metadataRoot: string;
  readonly ledgersRoot: string;
  readonly ensembleSize: number;
  readonly writeQuorum: number;
  readonly ackQuorum: number;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Ledgers in BookKeeper and metadata in ZooKeeper, over one session. */
export async function openClusterBackend(options: ClusterBackendOptions): Promise<SharedBackend> {
  const zookeeper = await connectZooKeeper(options);
  const teardown = new Teardown();
  teardown.add(() => zookeeper.close());
  try {
    const metadata = await openZooKeeperMetadataStore(zookeeper, options.metadataRoot);
    teardown.add(() => metadata.close());
    const ledgers = await openBookKeeperLedgerStore({ ...options, zookeeper });
    teardown.add(() => ledgers.close());
    const ledgerStoreId = await new Layout(options.ledgersRoot).instanceId(zookeeper);
    return { ledgers, metadata, ledgerStoreId, close: () => teardown.run() };
  } catch (error) {
    return teardown.abort(error);
  }
}
