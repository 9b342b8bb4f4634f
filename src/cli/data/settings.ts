import { parseValue, type Setting } from '../../config/settings.ts';
import * as types from '../../config/value-types.ts';
import { StartupError } from '../../startup-error.ts';
import { givenSettings, parseFlags, SERVE_SETTINGS } from '../serve/settings.ts';

/** Where a single node's data is, as for `serve`. */
export const DIRECTORY_SETTINGS = {
  dataDir: SERVE_SETTINGS.dataDir,
  journalDir: SERVE_SETTINGS.journalDir,
  config: { type: types.path, argument: 'file', help: "the broker's config file, to take those two from" },
} as const satisfies Record<string, Setting>;

export interface DirectoryFlags {
  readonly dataDir?: string;
  readonly journalDir?: string;
  readonly config?: string;
  readonly zookeeper?: string;
  readonly inMemory?: boolean;
}

export interface Directories {
  readonly dataDirectory: string;
  readonly journalDirectory: string | undefined;
}

export function parsePath(value: string, flag: string): string {
  return parseValue({ type: types.path, help: '' }, value, flag) as string;
}

export async function resolveDirectories(flags: DirectoryFlags, environment = process.env): Promise<Directories> {
  const { config, ...paths } = parseFlags(DIRECTORY_SETTINGS, { ...flags }) as DirectoryFlags;
  const given: DirectoryFlags = await givenSettings(paths, config, environment);
  const { zookeeper, inMemory } = { ...given, ...flags };
  if (zookeeper !== undefined) {
    const remedy = 'its data is in ZooKeeper and BookKeeper, so use their own tools';
    throw new StartupError(
      `this command is for a single node, and a cluster's broker has no data directory; ${remedy}`,
    );
  }
  if (inMemory) throw new StartupError('an in-memory broker keeps nothing on disk; start it with --data-dir instead');
  return {
    dataDirectory: given.dataDir ?? DIRECTORY_SETTINGS.dataDir.default,
    journalDirectory: given.journalDir,
  };
}
