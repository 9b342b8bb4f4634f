import type { Topic } from '../../../broker/topics/topics.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { ABSENT } from '../../../storage/metadata/metadata-store.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { MAX_SCHEMA_BYTES, MAX_SCHEMA_VERSIONS } from '../limits.ts';
import { Refusal } from '../wire/errors.ts';
import { Schema } from '../wire/structures.ts';

/** Under it, a key for each topic's id holds its number of versions, and has a child for each. */
const SCHEMAS = metadataKey('native', 'schemas');
const VERSION_BYTES = 8;
export const NO_SCHEMA_VERSION = Buffer.alloc(0);

function encodeVersion(version: number): Buffer {
  const encoded = Buffer.alloc(VERSION_BYTES);
  encoded.writeBigInt64BE(BigInt(version));
  return encoded;
}

/** Clients send kind 0 for plain bytes, and kinds outside Pulsar's list for "whatever the topic has". */
const isRealSchema = (schema: Schema | undefined): schema is Schema => !!schema && schema.kind > 0 && schema.kind <= 20;

/** A topic's schemas, as numbered blobs. Nothing here reads a definition, so compatibility is not checked. */
export class SchemaRegistry {
  readonly #broker: BrokerView;
  readonly #changes = new SerialQueue();
  readonly #stopListening: () => void;

  private constructor(broker: BrokerView) {
    this.#broker = broker;
    this.#stopListening = broker.topics.onDeleted(({ id }) => {
      this.#remove(id).catch((err: unknown) =>
        broker.logger.warn({ err }, "a deleted topic's schemas stay until a restart"),
      );
    });
  }

  /** Also removes the schemas of topics whose deletion a crash cut short. */
  static async open(broker: BrokerView): Promise<SchemaRegistry> {
    const registry = new SchemaRegistry(broker);
    const topicIds = (await broker.metadata.list(SCHEMAS)).map(({ key }) => key.slice(SCHEMAS.length + 1));
    for (const id of topicIds) if (!broker.topics.getById(id)) await registry.#remove(id);
    return registry;
  }

  /** The schema's version, which is new unless the topic has the same definition already. Empty for no schema. */
  async register(topic: Topic, schema: Schema | undefined): Promise<Buffer> {
    if (!isRealSchema(schema)) return NO_SCHEMA_VERSION;
    const value = Schema.encode(schema);
    if (value.length > MAX_SCHEMA_BYTES)
      throw new Refusal('NotAllowedError', `a schema has at most ${MAX_SCHEMA_BYTES} bytes`);
    return this.#changes.run(async () => {
      const parent = `${SCHEMAS}/${topic.id}`;
      const entries = await this.#broker.metadata.list(parent);
      for (const entry of entries) {
        const known = Schema.decode(entry.value);
        if (known.kind !== schema.kind)
          throw new Refusal('IncompatibleSchema', "the topic's schema is of another type");
        if (known.data.equals(schema.data)) return encodeVersion(Number(entry.key.slice(parent.length + 1)));
      }
      if (entries.length >= MAX_SCHEMA_VERSIONS) {
        throw new Refusal('NotAllowedError', `a topic has at most ${MAX_SCHEMA_VERSIONS} versions of its schema`);
      }
      if (!this.#broker.topics.getById(topic.id)) throw new Refusal('TopicNotFound', 'the topic was deleted');
      await this.#broker.metadata.commit([
        { type: 'put', key: parent, value: Buffer.from(String(entries.length + 1)) },
        { type: 'put', key: `${parent}/${entries.length}`, value, ifVersion: ABSENT },
      ]);
      return encodeVersion(entries.length);
    });
  }

  /** The latest, if no version is given. */
  async find(
    topic: Topic,
    version: Buffer = NO_SCHEMA_VERSION,
  ): Promise<{ schema: Schema; version: Buffer } | undefined> {
    if (version.length !== 0 && version.length !== VERSION_BYTES) return undefined;
    const number = version.length > 0 ? Number(version.readBigInt64BE()) : (await this.#count(topic.id)) - 1;
    const entry = await this.#broker.metadata.get(`${SCHEMAS}/${topic.id}/${number}`);
    return entry && { schema: Schema.decode(entry.value), version: encodeVersion(number) };
  }

  async stop(): Promise<void> {
    this.#stopListening();
    await this.#changes.drained();
  }

  async #count(topicId: string): Promise<number> {
    return Number((await this.#broker.metadata.get(`${SCHEMAS}/${topicId}`))?.value.toString() ?? 0);
  }

  #remove(topicId: string): Promise<void> {
    return this.#changes.run(async () => {
      const parent = `${SCHEMAS}/${topicId}`;
      const versions = Array.from({ length: await this.#count(topicId) }, (_, version) => `${parent}/${version}`);
      if (versions.length === 0) return;
      await this.#broker.metadata.commit([parent, ...versions].map((key) => ({ type: 'delete', key })));
    });
  }
}
