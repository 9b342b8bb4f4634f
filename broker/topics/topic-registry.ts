import { randomUUID } from 'node:crypto';
import { StorageError } from '../../storage/errors.ts';
import type { LogOptions } from '../../storage/log/log-services.ts';
import type { SegmentedLog } from '../../storage/log/segmented-log.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import { ABSENT, type MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import type { Storage } from '../../storage/storage.ts';
import { partitionKey } from '../ownership.ts';
import { DEFAULT_TOPIC_CONFIG, parseTopicSettings } from './topic-settings.ts';
import {
  DEFAULT_NAMESPACE,
  MAX_PARTITIONS_PER_TOPIC,
  type NewTopic,
  type Topic,
  type TopicChange,
  TopicError,
  type TopicSettings,
  type Topics,
} from './topics.ts';

const TOPICS = 'topics';
/** Kafka's rule, the strictest of the protocols', so that every topic can be named in all of them. */
const MAX_NAME_LENGTH = 249;
const NAME_CHARACTERS = /^[A-Za-z0-9._-]+$/;
/** Keeps a topic's record well within a metadata value. */
const MAX_CONFIG_CHARACTERS = 64 * 1024;
const NO_CONFIG: ReadonlyMap<string, string> = new Map();

export interface TopicDefaults {
  readonly partitionCount: number;
  /** Laid over the built-in defaults. */
  readonly config: ReadonlyMap<string, string>;
}

interface TopicRecord {
  readonly id: string;
  readonly namespace: string;
  readonly name: string;
  readonly partitionCount: number;
  readonly config: readonly (readonly [string, string])[];
}

/** No topic's name has a slash, so this is unambiguous. */
const fullName = (namespace: string, name: string): string => `${namespace}/${name}`;

export const partitionLogId = (topic: Pick<Topic, 'id'>, partition: number): string =>
  `topic-${partitionKey(topic.id, partition)}`;

const logOptionsOf = ({ settings }: Topic): LogOptions => ({
  ledgerBytes: settings.segmentBytes,
  ledgerAgeMs: settings.segmentMs,
});

function recordOf({ id, namespace, name, partitionCount, config }: Topic): TopicRecord {
  return { id, namespace, name, partitionCount, config: [...config] };
}

function checkBounds({ partitionCount, config }: TopicRecord): void {
  if (!Number.isInteger(partitionCount) || partitionCount < 1 || partitionCount > MAX_PARTITIONS_PER_TOPIC) {
    throw new TopicError('INVALID_PARTITIONS', `A topic has from 1 to ${MAX_PARTITIONS_PER_TOPIC} partitions.`);
  }
  if (JSON.stringify(config).length > MAX_CONFIG_CHARACTERS) {
    throw new TopicError('INVALID_CONFIG', `A topic's configs have at most ${MAX_CONFIG_CHARACTERS} characters.`);
  }
}

function checkName(name: string): void {
  const refuse = (reason: string): never => {
    throw new TopicError('INVALID_NAME', `Topic name is invalid: ${reason}`);
  };
  if (name === '') refuse('the empty string is not allowed');
  if (name === '.' || name === '..') refuse(`'${name}' is not allowed`);
  if (name.length > MAX_NAME_LENGTH) refuse(`it is longer than ${MAX_NAME_LENGTH} characters`);
  if (!NAME_CHARACTERS.test(name)) refuse(`'${name}' has characters other than ASCII alphanumerics, '.', '_' and '-'`);
}

export class TopicRegistry implements Topics {
  readonly defaultConfig: ReadonlyMap<string, string>;
  readonly #storage: Storage;
  readonly #defaultPartitionCount: number;
  /** Shared by all topics that have no config of their own. */
  readonly #defaultSettings: TopicSettings;
  readonly #byName = new Map<string, Topic>();
  readonly #byId = new Map<string, Topic>();
  /** The change under way for a name. */
  readonly #changes = new Map<string, Promise<unknown>>();
  readonly #changeListeners = new Set<(topic: Topic) => void>();
  readonly #deletionListeners = new Set<(topic: Topic) => void>();

  private constructor(storage: Storage, defaults: TopicDefaults) {
    this.#storage = storage;
    this.#defaultPartitionCount = defaults.partitionCount;
    this.defaultConfig = new Map([...DEFAULT_TOPIC_CONFIG, ...defaults.config]);
    this.#defaultSettings = parseTopicSettings(NO_CONFIG, this.defaultConfig);
  }

  static async open(storage: Storage, defaults: TopicDefaults): Promise<TopicRegistry> {
    const registry = new TopicRegistry(storage, defaults);
    for (const entry of await storage.metadata.list(TOPICS)) registry.#add(registry.#topicOf(parseJson(entry)));
    return registry;
  }

  get(name: string, namespace = DEFAULT_NAMESPACE): Topic | undefined {
    const topic = this.#byName.get(fullName(namespace, name));
    return topic?.name === name ? topic : undefined;
  }

  getById(id: string): Topic | undefined {
    return this.#byId.get(id);
  }

  list(namespace = DEFAULT_NAMESPACE): Topic[] {
    return this.all().filter((topic) => topic.namespace === namespace);
  }

  /** Of every namespace. */
  all(): Topic[] {
    return [...this.#byId.values()];
  }

  validate(request: NewTopic): Topic {
    const { name, namespace = DEFAULT_NAMESPACE, partitionCount = this.#defaultPartitionCount } = request;
    checkName(name);
    if (this.get(name, namespace)) throw new TopicError('EXISTS', `Topic '${name}' already exists.`);
    const record = { id: randomUUID(), namespace, name, partitionCount, config: [...(request.config ?? [])] };
    checkBounds(record);
    return this.#topicOf(record);
  }

  create(request: NewTopic): Promise<Topic> {
    return this.#change(fullName(request.namespace ?? DEFAULT_NAMESPACE, request.name), async (key) => {
      const topic = this.validate(request);
      await this.#storage.metadata.commit([putJson(key, recordOf(topic), ABSENT)]);
      this.#add(topic);
      return topic;
    });
  }

  validateUpdate(topic: Topic, change: TopicChange): Topic {
    const { config = topic.config, partitionCount = topic.partitionCount } = change;
    if (change.partitionCount !== undefined && partitionCount <= topic.partitionCount) {
      throw new TopicError('INVALID_PARTITIONS', `Topic already has ${topic.partitionCount} partition(s).`);
    }
    const record = recordOf({ ...topic, config, partitionCount });
    checkBounds(record);
    return this.#topicOf(record);
  }

  update(known: Topic, decide: (current: Topic) => TopicChange): Promise<Topic> {
    return this.#change(fullName(known.namespace, known.name), async (key) => {
      const current = this.#current(known);
      const topic = this.validateUpdate(current, decide(current));
      await this.#storage.metadata.commit([putJson(key, recordOf(topic))]);
      this.#add(topic);
      const partitions = Array.from({ length: current.partitionCount }, (_, partition) => partition);
      const opened = partitions.map((partition) => this.#storage.logs.opened(partitionLogId(topic, partition)));
      await Promise.allSettled(opened.map(async (log) => (await log)?.configure(logOptionsOf(topic))));
      return topic;
    });
  }

  delete(known: Topic, alongside: readonly MetadataWrite[] = []): Promise<void> {
    return this.#change(fullName(known.namespace, known.name), async (key) => {
      const topic = this.#current(known);
      const logs = Array.from({ length: topic.partitionCount }, (_, partition) => ({
        logId: partitionLogId(topic, partition),
        cursors: [],
      }));
      // Gone from sight first, so that nobody opens a log of it behind the deletion.
      this.#byId.delete(topic.id);
      this.#byName.delete(fullName(topic.namespace, topic.name));
      try {
        await this.#storage.deleteLogs(logs, [{ type: 'delete', key }, ...alongside]);
      } catch (error) {
        this.#add(topic);
        throw error;
      }
      for (const listener of this.#deletionListeners) listener(topic);
    });
  }

  log(known: Topic, partition: number): Promise<SegmentedLog> {
    const topic = this.#byId.get(known.id);
    if (!topic || !(partition >= 0 && partition < topic.partitionCount)) {
      return Promise.reject(new StorageError('CLOSED', `topic ${known.name} has no partition ${partition}`));
    }
    return this.#storage.logs.open(partitionLogId(topic, partition), logOptionsOf(topic));
  }

  epoch(topic: Topic, partition: number): Promise<number> {
    return this.#storage.logs.epochOf(partitionLogId(topic, partition));
  }

  onChanged(listener: (topic: Topic) => void): () => void {
    this.#changeListeners.add(listener);
    return () => this.#changeListeners.delete(listener);
  }

  onDeleted(listener: (topic: Topic) => void): () => void {
    this.#deletionListeners.add(listener);
    return () => this.#deletionListeners.delete(listener);
  }

  /** A caller's `Topic` may have been replaced by an update since. */
  #current(known: Topic): Topic {
    const topic = this.#byId.get(known.id);
    if (!topic) throw new TopicError('NOT_FOUND', `Topic '${known.name}' does not exist.`);
    return topic;
  }

  #topicOf(record: TopicRecord): Topic {
    if (record.config.length === 0) return { ...record, config: NO_CONFIG, settings: this.#defaultSettings };
    const config = new Map(record.config);
    return { ...record, config, settings: parseTopicSettings(config, this.defaultConfig) };
  }

  #add(topic: Topic): void {
    this.#byName.set(fullName(topic.namespace, topic.name), topic);
    this.#byId.set(topic.id, topic);
    for (const listener of this.#changeListeners) listener(topic);
  }

  /** Changes to one name run in turn. Those to different names run together, and so share a sync. */
  async #change<T>(name: string, change: (key: string) => Promise<T>): Promise<T> {
    for (let earlier = this.#changes.get(name); earlier; earlier = this.#changes.get(name)) {
      await earlier.catch(() => undefined);
    }
    const running = change(metadataKey(TOPICS, name)).finally(() => this.#changes.delete(name));
    this.#changes.set(name, running);
    return running;
  }
}
