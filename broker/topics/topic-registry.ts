import { randomUUID } from 'node:crypto';
import { StorageError } from '../../storage/errors.ts';
import type { LogOptions } from '../../storage/log/log-services.ts';
import type { SegmentedLog } from '../../storage/log/segmented-log.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { ABSENT, type MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import type { Storage } from '../../storage/storage.ts';
import { partitionKey } from '../ownership.ts';
import { DEFAULT_TOPIC_CONFIG, parseTopicSettings } from './topic-settings.ts';
import { TopicTable, topicKey } from './topic-table.ts';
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

export const partitionLogId = (topic: Pick<Topic, 'id'>, partition: number): string =>
  `topic-${partitionKey(topic.id, partition)}`;

const logOptions = new WeakMap<TopicSettings, LogOptions>();

/** One object for all the partitions that share their settings. */
function logOptionsOf({ settings }: Topic): LogOptions {
  let options = logOptions.get(settings);
  if (!options) {
    options = { ledgerBytes: settings.segmentBytes, ledgerAgeMs: settings.segmentMs, mayRest: true };
    logOptions.set(settings, options);
  }
  return options;
}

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
  readonly #table = new TopicTable((entry) => this.#topicOf(parseJson(entry)));
  /** The change under way for a topic's key. */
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
    await registry.#table.load(storage.metadata, storage.logger);
    return registry;
  }

  get(name: string, namespace = DEFAULT_NAMESPACE): Topic | undefined {
    return this.#table.get(namespace, name);
  }

  getById(id: string): Topic | undefined {
    return this.#table.getById(id);
  }

  /** False while a deletion that may yet fail is under way. */
  isGone(id: string): boolean {
    return this.#table.isGone(id);
  }

  /** Until this calls back, asking by id or for a list may hold up the broker while the topics are read. */
  afterLoading(callback: () => void): void {
    this.#table.afterLoading(callback);
  }

  list(namespace = DEFAULT_NAMESPACE): Topic[] {
    return this.all().filter((topic) => topic.namespace === namespace);
  }

  /** Of every namespace. */
  all(): Topic[] {
    return this.#table.all();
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
    return this.#change(topicKey(request.namespace ?? DEFAULT_NAMESPACE, request.name), async (key) => {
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
    return this.#change(topicKey(known.namespace, known.name), async (key) => {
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
    return this.#change(topicKey(known.namespace, known.name), async (key) => {
      const topic = this.#current(known);
      const logs = Array.from({ length: topic.partitionCount }, (_, partition) => ({
        logId: partitionLogId(topic, partition),
        cursors: [],
      }));
      // Gone from sight first, so that nobody opens a log of it behind the deletion.
      try {
        await this.#table.delete(topic, () => this.#storage.deleteLogs(logs, [{ type: 'delete', key }, ...alongside]));
      } catch (error) {
        this.#add(topic);
        throw error;
      }
      for (const listener of this.#deletionListeners) listener(topic);
    });
  }

  log(known: Topic, partition: number): Promise<SegmentedLog> {
    const topic = this.getById(known.id);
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
    const topic = this.getById(known.id);
    if (!topic) throw new TopicError('NOT_FOUND', `Topic '${known.name}' does not exist.`);
    return topic;
  }

  #topicOf({ id, namespace: text, name, partitionCount, config: entries }: TopicRecord): Topic {
    // One string for all, where parsing gives each topic its own.
    const namespace = text === DEFAULT_NAMESPACE ? DEFAULT_NAMESPACE : text;
    const config = entries.length === 0 ? NO_CONFIG : new Map(entries);
    const settings = config === NO_CONFIG ? this.#defaultSettings : parseTopicSettings(config, this.defaultConfig);
    return { id, namespace, name, partitionCount, config, settings };
  }

  #add(topic: Topic): void {
    this.#table.set(topic);
    for (const listener of this.#changeListeners) listener(topic);
  }

  /** Changes to one name run in turn. Those to different names run together, and so share a sync. */
  async #change<T>(key: string, change: (key: string) => Promise<T>): Promise<T> {
    for (let earlier = this.#changes.get(key); earlier; earlier = this.#changes.get(key)) {
      await earlier.catch(() => undefined);
    }
    const running = change(key).finally(() => this.#changes.delete(key));
    this.#changes.set(key, running);
    return running;
  }
}
