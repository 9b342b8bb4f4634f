import { readVariables } from '../../config/environment.ts';
import { CLUSTER_SETTINGS } from '../../config/sections.ts';
import { parseSettings, type Setting, type ValuesOf } from '../../config/settings.ts';
import * as types from '../../config/value-types.ts';
import { StartupError } from '../../startup-error.ts';
import { parseFlags } from '../serve/settings.ts';

export const STATUS_SETTINGS = {
  zookeeper: { ...CLUSTER_SETTINGS.zookeeper, help: "the cluster's ZooKeeper servers" },
  zookeeperRoot: CLUSTER_SETTINGS.zookeeperRoot,
  zookeeperTimeout: { ...CLUSTER_SETTINGS.zookeeperTimeout, help: 'how long to wait for ZooKeeper' },
  ledgersRoot: CLUSTER_SETTINGS.ledgersRoot,
  json: { type: types.boolean, default: 'false', hasNoVariable: true, help: 'print JSON' },
} as const satisfies Record<string, Setting>;

export type StatusSettings = ValuesOf<typeof STATUS_SETTINGS> & { readonly zookeeper: string };

export async function resolveStatusSettings(
  flags: Record<string, unknown>,
  environment = process.env,
): Promise<StatusSettings> {
  const given = { ...readVariables(STATUS_SETTINGS, environment), ...parseFlags(STATUS_SETTINGS, flags) };
  const { zookeeper, ...others } = parseSettings(STATUS_SETTINGS, given);
  if (zookeeper === undefined) throw new StartupError('which cluster? add --zookeeper HOST:PORT');
  return { zookeeper, ...others };
}
