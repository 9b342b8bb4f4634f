import type { Topic } from '../../../broker/topics/topics.ts';
import { untilNoConflict } from '../../../storage/metadata/conflicts.ts';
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
const MAX_ATTEMPTS = 10;
const NO_SCHEMA_VERSION = Buffer.alloc(0);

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
    for (const id of await broker.topics.deletedAmong(topicIds)) await registry.#remove(id);
    return registry;
  }

  /** The schema's version, which is new unless the topic has the same definition already. Empty for no schema. */
  async register(topic: Topic, schema: Schema | undefined): Promise<Buffer> {
    if (!isRealSchema(schema)) return NO_SCHEMA_VERSION;
    const value = Schema.encode(schema);
    if (value.length > MAX_SCHEMA_BYTES)
      throw new Refusal('NotAllowedError', `a schema has at most ${MAX_SCHEMA_BYTES} bytes`);
    const { version, isNew } = await this.#change(() => this.#add(topic, schema, value));
    // A consumer asks its own broker for the schema, whose reads may lag behind this one's writes.
    if (isNew) await this.#broker.definitions.announce([`${SCHEMAS}/${topic.id}`]);
    return encodeVersion(version);
  }

  /** The latest, if no version is given. */
  async find(
    topic: Topic,
    version: Buffer = NO_SCHEMA_VERSION,
  ): Promise<{ schema: Schema; version: Buffer } | undefined> {
    if (version.length !== 0 && version.length !== VERSION_BYTES) return undefined;
    const number = version.length > 0 ? Number(version.readBigInt64BE()) : (await this.#head(topic.id)).count - 1;
    const entry = await this.#broker.metadata.get(`${SCHEMAS}/${topic.id}/${number}`);
    return entry && { schema: Schema.decode(entry.value), version: encodeVersion(number) };
  }

  async stop(): Promise<void> {
    this.#stopListening();
    await this.#changes.drained();
  }

  /** A topic's partitions are served by several brokers, so a change starts again if another's comes between. */
  #change<T>(change: () => Promise<T>): Promise<T> {
    return this.#changes.run(() => untilNoConflict(MAX_ATTEMPTS, change));
  }

  /** How many versions the topic has, and the condition on which that is still so. */
  async #head(topicId: string): Promise<{ count: number; ifVersion: number }> {
    const entry = await this.#broker.metadata.get(`${SCHEMAS}/${topicId}`);
    return { count: Number(entry?.value.toString() ?? 0), ifVersion: entry?.version ?? ABSENT };
  }

  async #add(topic: Topic, schema: Schema, value: Buffer): Promise<{ version: number; isNew: boolean }> {
    const { metadata, topics } = this.#broker;
    const parent = `${SCHEMAS}/${topic.id}`;
    const { count, ifVersion } = await this.#head(topic.id);
    for (const entry of await metadata.list(parent)) {
      const known = Schema.decode(entry.value);
      if (known.kind !== schema.kind) throw new Refusal('IncompatibleSchema', "the topic's schema is of another type");
      if (known.data.equals(schema.data)) return { version: Number(entry.key.slice(parent.length + 1)), isNew: false };
    }
    if (count >= MAX_SCHEMA_VERSIONS) {
      throw new Refusal('NotAllowedError', `a topic has at most ${MAX_SCHEMA_VERSIONS} versions of its schema`);
    }
    if (!topics.getById(topic.id)) throw new Refusal('TopicNotFound', 'the topic was deleted');
    await metadata.commit([
      { type: 'put', key: parent, value: Buffer.from(String(count + 1)), ifVersion },
      { type: 'put', key: `${parent}/${count}`, value, ifVersion: ABSENT },
    ]);
    return { version: count, isNew: true };
  }

  #remove(topicId: string): Promise<void> {
    return this.#change(async () => {
      const parent = `${SCHEMAS}/${topicId}`;
      const { count, ifVersion } = await this.#head(topicId);
      if (count === 0) return;
      await this.#broker.metadata.commit([
        { type: 'delete', key: parent, ifVersion },
        ...Array.from({ length: count }, (_, version) => ({ type: 'delete', key: `${parent}/${version}` }) as const),
      ]);
    });
  }
}
