import { readFile } from 'node:fs/promises';
import { dirname, resolve } from 'node:path';
import { decodeText } from '../../storage/text-file.ts';
import { nearestName } from '../nearest-name.ts';
import { StartupError } from '../startup-error.ts';
import type { ProtocolEntry } from './protocol-entries.ts';
import { flagOf, parseValue, type Setting } from './settings.ts';

/** Makes `kafka-port`, `kafka_port` and `kafkaPort` one name. */
const canonical = (name: string): string => name.replaceAll(/[-_]/g, '').toLowerCase();

async function readDocument(path: string, schema: 'failsafe' | 'core'): Promise<unknown> {
  const { parse } = await import('yaml');
  try {
    // The parser takes no lone CR for a line's end, so a comment at the top would hide every setting.
    const text = decodeText(await readFile(path)).replace(/\r\n?/g, '\n');
    return parse(text, { schema, customTags: ['null'], logLevel: 'error' });
  } catch (cause) {
    const [reason] = (cause as Error).message.split('\n');
    const problem = `cannot read the config file ${path}: ${reason?.replace(/:$/, '')}`;
    throw new StartupError(`${problem}; give a YAML or JSON file in UTF-8`, { cause });
  }
}

/** A plug-in's options have no setting to read them, so they keep the types that YAML or JSON gives them. */
async function locateProtocols(entries: readonly ProtocolEntry[], path: string, key: string): Promise<ProtocolEntry[]> {
  const typed = [((await readDocument(path, 'core')) as Record<string, unknown>)[key]].flat() as {
    options?: unknown;
  }[];
  return entries.map((entry, index) =>
    'module' in entry
      ? { ...entry, module: resolve(dirname(path), entry.module), options: typed[index]?.options }
      : entry,
  );
}

/** Settings have no sections, but many people would write `kafka:` with `port:` under it. */
function adviceOn(key: string, value: unknown, table: Record<string, Setting>): string {
  const isSection = typeof value === 'object' && value !== null && !Array.isArray(value);
  const keys = Object.keys(table).map((name) => flagOf(name).slice(2));
  const nearest = nearestName(isSection ? key + (Object.keys(value)[0] ?? '') : key, keys);
  return `${isSection ? 'settings are not nested, and ' : ''}the nearest is ${nearest}`;
}

/** Reads a YAML or JSON file of settings. Relative paths in it start from its own folder. */
export async function readConfigFile(path: string, table: Record<string, Setting>): Promise<Record<string, unknown>> {
  // Every value stays text, for its own setting to read: `1.10` may be a name, and `010` is not eight.
  const document = (await readDocument(path, 'failsafe')) ?? {};
  if (typeof document !== 'object' || Array.isArray(document)) {
    throw new StartupError(`${path} is not a list of settings; write lines such as "kafka-port: 9092"`);
  }
  const known = new Map(Object.entries(table).map((entry) => [canonical(entry[0]), entry]));
  const values: Record<string, unknown> = {};
  for (const [key, value] of Object.entries(document)) {
    const label = `${JSON.stringify(key)} in ${path}`;
    const [name, setting] = known.get(canonical(key)) ?? [];
    if (!name || !setting) throw new StartupError(`${label} is not a setting; ${adviceOn(key, value, table)}`);
    if (name in values) throw new StartupError(`${label} is set twice; remove one`);
    const parsed = parseValue(setting, value, label);
    const isPath = setting.argument === 'dir' || setting.argument === 'file';
    values[name] = isPath ? resolve(dirname(path), String(parsed)) : parsed;
    if (name === 'protocols') values[name] = await locateProtocols(parsed as ProtocolEntry[], path, key);
  }
  return values;
}
