import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { ROOT } from '../topology/topology-store.ts';
import { type FieldTable, type FieldValue, textField, textOf } from '../wire/field-value.ts';

const KEY = metadataKey(ROOT, 'cluster-name');
const PROPERTY = 'cluster_name';

/** The name that the API and the AMQP handshake give for the broker, or for its cluster. */
export class ClusterName {
  readonly #broker: BrokerView;
  readonly #properties: Map<string, FieldValue>;
  readonly #turns = new SerialQueue();

  private constructor(broker: BrokerView, properties: FieldTable) {
    this.#broker = broker;
    this.#properties = new Map(properties);
  }

  /** The name in `serverProperties` holds until one is set. */
  static async load(broker: BrokerView, serverProperties: FieldTable): Promise<ClusterName> {
    const name = new ClusterName(broker, serverProperties);
    await broker.definitions.follow(ROOT, {
      load: () => name.#read(),
      refresh: async (key) => (key === KEY ? name.#read() : undefined),
    });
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
    await this.#broker.metadata.commit([putJson(KEY, name)]);
    await Promise.all([this.#read(), this.#broker.definitions.announce([KEY])]);
  }

  #read(): Promise<void> {
    return this.#turns.run(async () => {
      const entry = await this.#broker.metadata.get(KEY);
      if (entry) this.#properties.set(PROPERTY, textField(parseJson<string>(entry)));
    });
  }
}
