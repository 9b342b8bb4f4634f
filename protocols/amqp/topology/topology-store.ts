import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { MetadataStore, MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import { decodeTable, encodeTable } from '../wire/field-table.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from './definitions.ts';

const ROOT = 'amqp';
const VIRTUAL_HOSTS = 'vhosts';

interface Definitions {
  exchanges: ExchangeDefinition;
  queues: QueueDefinition;
  bindings: BindingDefinition;
}

type Kind = keyof Definitions;

/** Stores those of `wanted` that are new, and returns the names of all virtual hosts. */
export async function ensureVirtualHosts(metadata: MetadataStore, wanted: readonly string[]): Promise<string[]> {
  const entries = await metadata.list(metadataKey(ROOT, VIRTUAL_HOSTS));
  const stored = entries.map((entry) => parseJson<{ name: string }>(entry).name);
  const added = [...new Set(wanted)].filter((name) => !stored.includes(name));
  if (added.length > 0) {
    await metadata.commit(added.map((name) => putJson(metadataKey(ROOT, VIRTUAL_HOSTS, name), { name })));
  }
  return [...stored, ...added];
}

/**
 * One virtual host's durable definitions, as JSON under `amqp/KIND/HOST/NAME`. Arguments are a field table in base64,
 * because JSON would lose their types.
 */
export class TopologyStore {
  readonly #metadata: MetadataStore;
  readonly #virtualHost: string;

  constructor(metadata: MetadataStore, virtualHost: string) {
    this.#metadata = metadata;
    this.#virtualHost = virtualHost;
  }

  async list<K extends Kind>(kind: K): Promise<Definitions[K][]> {
    const entries = await this.#metadata.list(metadataKey(ROOT, kind, this.#virtualHost));
    return entries.map((entry) => {
      const stored = parseJson<{ arguments: string }>(entry);
      return { ...stored, arguments: decodeTable(Buffer.from(stored.arguments, 'base64')) } as Definitions[K];
    });
  }

  put<K extends Kind>(kind: K, name: string, definition: Definitions[K]): Promise<void> {
    const stored = { ...definition, arguments: encodeTable(definition.arguments).toString('base64') };
    return this.commit([putJson(this.#key(kind, name), stored)]);
  }

  deletion(kind: Kind, name: string): MetadataWrite {
    return { type: 'delete', key: this.#key(kind, name) };
  }

  async commit(writes: readonly MetadataWrite[]): Promise<void> {
    if (writes.length > 0) await this.#metadata.commit(writes);
  }

  #key(kind: Kind, name: string): string {
    return metadataKey(ROOT, kind, this.#virtualHost, name);
  }
}
