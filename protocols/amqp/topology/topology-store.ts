import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { MetadataStore, MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import type { Policy, PolicyKind } from '../policies/policy.ts';
import { decodeTable, encodeTable } from '../wire/field-table.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from './definitions.ts';

export const ROOT = 'amqp';

/** `ordinal` rises with each binding that the virtual host stores. */
export type StoredBinding = BindingDefinition & { readonly ordinal?: number };

interface Definitions {
  exchanges: ExchangeDefinition;
  queues: QueueDefinition;
  bindings: StoredBinding;
}

type Kind = keyof Definitions;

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
    const entries = await this.#metadata.list(this.#parent(kind));
    return entries.map((entry) => {
      const stored = parseJson<{ arguments: string }>(entry);
      return { ...stored, arguments: decodeTable(Buffer.from(stored.arguments, 'base64')) } as Definitions[K];
    });
  }

  put<K extends Kind>(kind: K, name: string, definition: Definitions[K]): Promise<void> {
    const stored = { ...definition, arguments: encodeTable(definition.arguments).toString('base64') };
    return this.commit([putJson(this.#key(kind, name), stored)]);
  }

  async listPolicies(kind: PolicyKind): Promise<Policy[]> {
    return (await this.#metadata.list(this.#parent(kind))).map((entry) => parseJson<Policy>(entry));
  }

  putPolicy(kind: PolicyKind, policy: Policy): Promise<void> {
    return this.commit([putJson(this.#key(kind, policy.name), policy)]);
  }

  deletion(kind: Kind | PolicyKind, name: string): MetadataWrite {
    return { type: 'delete', key: this.#key(kind, name) };
  }

  /** Deletes everything of one kind, in many small commits that share syncs. */
  async clear(kind: Kind | PolicyKind | 'forwarders'): Promise<void> {
    const entries = await this.#metadata.list(this.#parent(kind));
    await Promise.all(entries.map(({ key }) => this.commit([{ type: 'delete', key }])));
  }

  async commit(writes: readonly MetadataWrite[]): Promise<void> {
    if (writes.length > 0) await this.#metadata.commit(writes);
  }

  #parent(kind: Kind | PolicyKind | 'forwarders'): string {
    return metadataKey(ROOT, kind, this.#virtualHost);
  }

  #key(kind: Kind | PolicyKind, name: string): string {
    return metadataKey(ROOT, kind, this.#virtualHost, name);
  }
}
