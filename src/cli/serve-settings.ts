import { readConfigFile } from '../config/config-file.ts';
import { flagOf, parseSettings, parseValue, SETTINGS, type Setting, type ValuesOf } from '../config/settings.ts';
import * as types from '../config/value-types.ts';
import { StartupError } from '../startup-error.ts';

const DEFAULT_DATA_DIR = 'headrace-data';

/** A server differs from an embedded broker in its defaults: the usual ports, and data on disk. */
export const SERVE_SETTINGS = {
  ...SETTINGS,
  dataDir: { ...SETTINGS.dataDir, default: DEFAULT_DATA_DIR },
  kafkaPort: { ...SETTINGS.kafkaPort, default: '9092' },
  amqpPort: { ...SETTINGS.amqpPort, default: '5672' },
  nativePort: { ...SETTINGS.nativePort, default: '6650' },
  httpPort: { ...SETTINGS.httpPort, default: '15672' },
  logLevel: { ...SETTINGS.logLevel, default: 'info' },
  inMemory: { type: types.boolean, default: 'false', help: 'keep nothing on disk' },
  readyFile: { type: types.path, argument: 'file', help: 'write the endpoints here, as JSON, once serving' },
} as const satisfies Record<string, Setting>;

export type ServeSettings = Omit<ValuesOf<typeof SERVE_SETTINGS>, 'dataDir'> & { readonly dataDir: string | undefined };

/** Only those that were given. A bad one is refused under its name as a flag. */
export function parseFlags(table: Record<string, Setting>, flags: Record<string, unknown>): Record<string, unknown> {
  const given = Object.entries(table).filter(([name]) => flags[name] !== undefined);
  return Object.fromEntries(given.map(([name, setting]) => [name, parseValue(setting, flags[name], flagOf(name))]));
}

function checkOnePlace(values: Record<string, unknown>, where: string): void {
  if (values.inMemory && values.dataDir !== undefined) {
    throw new StartupError(`${where} both --in-memory and --data-dir; choose one`);
  }
  if (values.zookeeper !== undefined && (values.inMemory || values.dataDir !== undefined)) {
    throw new StartupError(
      `${where} both --zookeeper and ${values.inMemory ? '--in-memory' : '--data-dir'}; choose one`,
    );
  }
}

/** Flags win over the config file, and the file over the defaults. */
export async function resolveServeSettings(
  flags: Record<string, unknown>,
  configFile?: string,
): Promise<ServeSettings> {
  const fromFlags = parseFlags(SERVE_SETTINGS, flags);
  checkOnePlace(fromFlags, 'the command line has');
  if (fromFlags.dataDir !== undefined) fromFlags.inMemory = false;
  if (fromFlags.dataDir !== undefined || fromFlags.inMemory) fromFlags.zookeeper = undefined;

  const fromFile = configFile === undefined ? {} : await readConfigFile(configFile, SERVE_SETTINGS);
  checkOnePlace(fromFile, `${configFile} sets`);
  const settings = parseSettings(SERVE_SETTINGS, { ...fromFile, ...fromFlags });
  return { ...settings, dataDir: settings.inMemory || settings.zookeeper !== undefined ? undefined : settings.dataDir };
}
