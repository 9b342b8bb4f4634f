import { readConfigFile } from '../../config/config-file.ts';
import { configFileIn, readVariables } from '../../config/environment.ts';
import * as sections from '../../config/sections.ts';
import { flagOf, parseSettings, parseValue, SETTINGS, type Setting, type ValuesOf } from '../../config/settings.ts';
import * as types from '../../config/value-types.ts';
import { StartupError } from '../../startup-error.ts';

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
  readyFile: {
    type: types.path,
    argument: 'file',
    help: 'write the endpoints here, as JSON, once every port serves',
    more: 'It is written atomically, and removed on a clean stop.',
  },
} as const satisfies Record<string, Setting>;

export type ServeSettings = Omit<ValuesOf<typeof SERVE_SETTINGS>, 'dataDir'> & { readonly dataDir: string | undefined };

/** The names of the settings, under the headings that the help and the reference page give them. */
export const HEADINGS: Readonly<Record<string, readonly string[]>> = {
  Storage: [...Object.keys(sections.STORAGE_SETTINGS), 'inMemory'],
  Network: Object.keys(sections.NETWORK_SETTINGS),
  'Logins and TLS': Object.keys(sections.SECURITY_SETTINGS),
  Topics: Object.keys(sections.TOPIC_SETTINGS),
  Protocols: Object.keys(sections.PROTOCOL_SETTINGS),
  Process: [...Object.keys(sections.PROCESS_SETTINGS), 'readyFile'],
  Cluster: Object.keys(sections.CLUSTER_SETTINGS),
};

type Values = Record<string, unknown>;

/** Only those that were given. A bad one is refused under its name as a flag. */
export function parseFlags(table: Record<string, Setting>, flags: Values): Values {
  const given = Object.entries(table).filter(([name]) => flags[name] !== undefined);
  return Object.fromEntries(given.map(([name, setting]) => [name, parseValue(setting, flags[name], flagOf(name))]));
}

/** One source's values. Its choice of where the data is kept undoes that of any source which it wins over. */
function withOnePlace(values: Values, where: string): Values {
  const chosen = ['zookeeper', 'inMemory', 'dataDir'].filter((name) => values[name]);
  if (chosen.length > 1)
    throw new StartupError(`${where} both ${chosen.slice(0, 2).map(flagOf).join(' and ')}; choose one`);
  return chosen.length === 0 ? values : { zookeeper: undefined, inMemory: false, dataDir: undefined, ...values };
}

/** What is set anywhere. Flags win over variables, and those over the config file. */
export async function givenSettings(flags: Values, configFile?: string, environment = process.env): Promise<Values> {
  const fromFlags = withOnePlace(parseFlags(SERVE_SETTINGS, flags), 'the command line has');
  const fromVariables = withOnePlace(readVariables(SERVE_SETTINGS, environment), 'the HEADRACE_ variables set');
  const path = configFile ?? configFileIn(environment);
  const fromFile = path === undefined ? {} : withOnePlace(await readConfigFile(path, SERVE_SETTINGS), `${path} sets`);
  return { ...fromFile, ...fromVariables, ...fromFlags };
}

export async function resolveServeSettings(
  flags: Values,
  configFile?: string,
  environment = process.env,
): Promise<ServeSettings> {
  const settings = parseSettings(SERVE_SETTINGS, await givenSettings(flags, configFile, environment));
  return { ...settings, dataDir: settings.inMemory || settings.zookeeper !== undefined ? undefined : settings.dataDir };
}
