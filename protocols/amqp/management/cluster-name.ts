import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import { ROOT } from '../topology/topology-store.ts';
import { type FieldTable, type FieldValue, textField, textOf } from '../wire/field-value.ts';

const KEY = metadataKey(ROOT, 'cluster-name');
const PROPERTY = 'cluster_name';

/** The name that the API and the AMQP handshake give for the broker. */
export class ClusterName {
  readonly #metadata: MetadataStore;
  readonly #properties: Map<string, FieldValue>;

  private constructor(metadata: MetadataStore, properties: FieldTable) {
    this.#metadata = metadata;
    this.#properties = new Map(properties);
  }

  /** The name in `serverProperties` holds until one is set. */
  static async load(metadata: MetadataStore, serverProperties: FieldTable): Promise<ClusterName> {
    const name = new ClusterName(metadata, serverProperties);
    const entry = await metadata.get(KEY);
    if (entry) name.#properties.set(PROPERTY, textField(parseJson<string>(entry)));
    return name;
  }

  /** One table, which always holds the current name. */
  get serverProperties(): FieldTable {
    return this.#properties;
  }

  get(): string {
    return textOf(this.#properties.get(PROPERTY)) ?? '';
  }

  async set(name: string): Promise<void> {
    await this.#metadata.commit([putJson(KEY, name)]);
    this.#properties.set(PROPERTY, textField(name));
  }
}
