import { isWildcard } from '../network/addresses.ts';
import { StartupError } from '../startup-error.ts';
import { CLUSTER_SETTINGS } from './sections.ts';
import { type BrokerSettings, flagOf, parseSettings, SETTINGS } from './settings.ts';

type Name = keyof BrokerSettings;

/** These describe a store of the broker's own. */
const SINGLE_NODE_NAMES: readonly Name[] = ['dataDir', 'journalDir', 'durability', 'inMemoryLimit', 'diskFreeLimit'];

/** Refuses the settings that would do nothing, or that no cluster could run with. `host` is the resolved address. */
export function checkClusterSettings(settings: BrokerSettings, host: string): void {
  const defaults = parseSettings(SETTINGS, {});
  const firstChanged = (names: readonly Name[]): Name | undefined =>
    names.find((name) => settings[name] !== defaults[name]);
  if (settings.zookeeper === undefined) {
    const stray = firstChanged(Object.keys(CLUSTER_SETTINGS) as Name[]);
    if (stray) throw new StartupError(`${flagOf(stray)} is for a cluster; add --zookeeper, or leave it out`);
    return;
  }
  const stray = firstChanged(SINGLE_NODE_NAMES);
  if (stray) {
    throw new StartupError(`with --zookeeper, bookies hold the data and sync every write; leave out ${flagOf(stray)}`);
  }
  if (isWildcard(host) && settings.advertisedHost === undefined) {
    throw new StartupError(`other brokers cannot send clients to ${settings.host}; add --advertised-host`);
  }
  const { ensembleSize, writeQuorum, ackQuorum, zookeeperRoot, ledgersRoot } = settings;
  if (ackQuorum > writeQuorum || writeQuorum > ensembleSize) {
    const given = `${ackQuorum}, ${writeQuorum} and ${ensembleSize}`;
    throw new StartupError(
      `--ack-quorum, --write-quorum and --ensemble-size must not fall in that order, as ${given} do`,
    );
  }
  if (`${zookeeperRoot}/`.startsWith(`${ledgersRoot}/`) || ledgersRoot.startsWith(`${zookeeperRoot}/`)) {
    throw new StartupError('neither of --zookeeper-root and --ledgers-root may lie in the other');
  }
}
