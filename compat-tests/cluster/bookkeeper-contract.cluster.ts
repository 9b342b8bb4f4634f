import t from 'tap';
import { monotonicClock } from '../../storage/clock.ts';
import { openBookKeeperLedgerStore } from '../../storage/ledger/bookkeeper/bookkeeper-ledger-store.ts';
import { ledgerStoreContract } from '../../storage/ledger/test-support/ledger-store-contract.ts';
import { recordingLogger } from '../../storage/test-support/recording-logger.ts';
import { connectZooKeeper } from '../../storage/zookeeper/client.ts';
import { openClusterStorage } from './test-support/storage.ts';

t.setTimeout(180_000);
const storage = await openClusterStorage();
const logger = recordingLogger();
const zookeeper = await connectZooKeeper({ hosts: storage.zookeeper, sessionTimeoutMs: 30_000, logger });
t.teardown(async () => {
  await zookeeper.close();
  await storage.stop();
});

for (const quorums of [
  { ensembleSize: 3, writeQuorum: 3, ackQuorum: 2 },
  { ensembleSize: 3, writeQuorum: 2, ackQuorum: 2 },
]) {
  t.test(`real bookies with the quorums ${Object.values(quorums).join(', ')}`, async (t) => {
    const options = { zookeeper, ledgersRoot: '/ledgers', ...quorums, clock: monotonicClock, logger };
    ledgerStoreContract(t, () => openBookKeeperLedgerStore(options));
  });
}
