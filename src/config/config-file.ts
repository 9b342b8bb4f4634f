import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { StartupError } from '../startup-error.ts';
import { parseValue, type Setting } from './settings.ts';

/** Makes `kafka-port`, `kafka_port` and `kafkaPort` one name. */
const canonical = (name: string): string => name.replaceAll(/[-_]/g, '').toLowerCase();

/** Windows tools save UTF-16, or UTF-8 behind a byte-order mark. The decoder drops the mark. */
function decode(bytes: Buffer): string {
  const startsWith = (first: number, second: number): boolean => bytes[0] === first && bytes[1] === second;
  const isBigEndian = startsWith(0xfe, 0xff) || bytes[0] === 0;
  const isLittleEndian = startsWith(0xff, 0xfe) || bytes[1] === 0;
  const encoding = isBigEndian ? 'utf-16be' : isLittleEndian ? 'utf-16le' : 'utf-8';
  return new TextDecoder(encoding, { fatal: true }).decode(bytes);
}

async function readDocument(path: string): Promise<unknown> {
  const { parse } = await import('yaml');
  try {
    // Every value stays text, for its own setting to read: `1.10` may be a name, and `010` is not eight.
    return parse(decode(await readFile(path)), { schema: 'failsafe', customTags: ['null'], logLevel: 'error' });
  } catch (cause) {
    const [reason] = (cause as Error).message.split('\n');
    const problem = `cannot read the config file ${path}: ${reason?.replace(/:$/, '')}`;
    throw new StartupError(`${problem}; give a YAML or JSON file in UTF-8`, { cause });
  }
}

/** Reads a YAML or JSON file of settings. Relative paths in it start from its own folder. */
export async function readConfigFile(path: string, table: Record<string, Setting>): Promise<Record<string, unknown>> {
  const document = (await readDocument(path)) ?? {};
  if (typeof document !== 'object' || Array.isArray(document)) {
    throw new StartupError(`${path} is not a list of settings; write lines such as "kafka-port: 9092"`);
  }
  const known = new Map(Object.entries(table).map((entry) => [canonical(entry[0]), entry]));
  const values: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(document)) {
    const label = `${JSON.stringify(key)} in ${path}`;
    const [name, setting] = known.get(canonical(key)) ?? [];
    if (!name || !setting)
      throw new StartupError(`${label} is not a setting; see headrace serve --help for their names`);
    if (name in values) throw new StartupError(`${label} is set twice; remove one`);
    const parsed = parseValue(setting, value, label);
    const isPath = setting.argument === 'dir' || setting.argument === 'file';
    values[name] = isPath ? resolve(dirname(path), String(parsed)) : parsed;
  }
  return values;
}
