import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { MetadataStore, MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import type { Policy, PolicyKind } from '../policies/policy.ts';
import { decodeTable, encodeTable } from '../wire/field-table.ts';
import type { BindingDefinition, ExchangeDefinition, QueueDefinition } from './definitions.ts';

export const ROOT = 'amqp';
/** With the longest keys, these stay well within the 1 MB that ZooKeeper takes at once. */
export const MAX_DELETIONS_PER_COMMIT = 1000;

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

  async clear(kind: Kind | PolicyKind | 'forwarders'): Promise<void> {
    const entries = await this.#metadata.list(this.#parent(kind));
    await this.commitInParts(entries.map(({ key }) => ({ type: 'delete', key })));
  }

  /** For any number of deletions, of which a crash may leave some undone. */
  async commitInParts(deletions: readonly MetadataWrite[]): Promise<void> {
    const parts = Array.from({ length: Math.ceil(deletions.length / MAX_DELETIONS_PER_COMMIT) }, (_, part) =>
      deletions.slice(part * MAX_DELETIONS_PER_COMMIT, (part + 1) * MAX_DELETIONS_PER_COMMIT),
    );
    await Promise.all(parts.map((part) => this.commit(part)));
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
