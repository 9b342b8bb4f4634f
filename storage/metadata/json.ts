import { StorageError } from '../errors.ts';
import type { MetadataEntry, MetadataWrite } from './metadata-store.ts';

export function putJson(key: string, value: unknown, ifVersion?: number): MetadataWrite {
  return { type: 'put', key, value: Buffer.from(JSON.stringify(value)), ifVersion };
}

export function putEphemeralJson(key: string, value: unknown, ifVersion?: number): MetadataWrite {
  return { type: 'put', key, value: Buffer.from(JSON.stringify(value)), ifVersion, ephemeral: true };
}

/** Reads a value that `putJson` wrote. The caller names the type that it stored under that key. */
export function parseJson<T>(entry: MetadataEntry): T {
  try {
    return JSON.parse(entry.value.toString()) as T;
  } catch (cause) {
    throw new StorageError('CORRUPT', `the metadata key ${entry.key} does not hold JSON`, { cause });
  }
}
