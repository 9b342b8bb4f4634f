import { Layout as LedgerLayout } from '../../../storage/ledger/bookkeeper/metadata/layout.ts';
import { decodeMetadata, LedgerState } from '../../../storage/ledger/bookkeeper/metadata/ledger-metadata.ts';
import { Layout } from '../../../storage/metadata/zookeeper/layout.ts';
import { LEDGERS_ROOT } from '../../peers/bookkeeper.ts';
import { withZooKeeper } from './status.ts';

/** The directories whose keys are a log's ledgers, by id. */
const LEDGERS_OF_A_LOG = /^bundles\|\d+\|logs\|[^|]+$/;

/** The length, as BookKeeper has it, of the closed ledgers of every log in a cluster. Replicas are not counted. */
export function closedLedgerBytes(cluster: { zookeeper: string; zookeeperRoot: string }): Promise<number> {
  const { keys } = new Layout(cluster.zookeeperRoot);
  return withZooKeeper(cluster.zookeeper, async (client) => {
    let bytes = 0;
    for (const directory of (await client.children(keys)).filter((name) => LEDGERS_OF_A_LOG.test(name))) {
      for (const id of ((await client.children(`${keys}/${directory}`)) ?? []).map(Number)) {
        const node = await client.get(new LedgerLayout(LEDGERS_ROOT).ledger(id));
        const ledger = node && decodeMetadata(id, node.data);
        if (ledger?.state === LedgerState.closed) bytes += ledger.ledgerBytes;
      }
    }
    return bytes;
  });
}
