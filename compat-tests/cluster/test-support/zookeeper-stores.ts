import { openZooKeeperMetadataStore } from '../../../storage/metadata/zookeeper/zookeeper-metadata-store.ts';
import { recordingLogger } from '../../../storage/test-support/recording-logger.ts';
import { connectZooKeeper } from '../../../storage/zookeeper/client.ts';
import { uniqueRoot } from './storage.ts';

/** A client and its store, closed when the test ends. `changes` collects what the session's listeners hear. */
export async function openStore(t, hosts, { root = uniqueRoot(), sessionTimeoutMs = 30_000 } = {}) {
  const logger = recordingLogger();
  const client = await connectZooKeeper({ hosts, sessionTimeoutMs, logger });
  t.teardown(() => client.close());
  const store = await openZooKeeperMetadataStore(client, root);
  const changes = [];
  store.session.onChange((isLive) => changes.push(isLive));
  return { store, client, root, changes, logged: logger.lines };
}
