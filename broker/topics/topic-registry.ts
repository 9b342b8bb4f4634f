import { randomUUID } from 'node:crypto';
import { isDeepStrictEqual } from 'node:util';
import { StorageError } from '../../storage/errors.ts';
import { KeyedQueue } from '../../storage/keyed-queue.ts';
import type { LogOptions } from '../../storage/log/log-services.ts';
import type { LogStore } from '../../storage/log/log-store.ts';
import type { SegmentedLog } from '../../storage/log/segmented-log.ts';
import { untilNoConflict } from '../../storage/metadata/conflicts.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { ABSENT, type MetadataStore, type MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import type { BundleStorage } from '../../storage/storage.ts';
import { partitionKey } from '../ownership.ts';
import type { Placement } from '../placement.ts';
import { checkBounds, checkName, recordOf, type TopicRecord } from './topic-record.ts';
import { DEFAULT_TOPIC_CONFIG, parseTopicSettings } from './topic-settings.ts';
import { TOPICS, TopicTable, topicKey } from './topic-table.ts';
import {
  DEFAULT_NAMESPACE,
  type NewTopic,
  type Topic,
  type TopicChange,
  TopicError,
  type TopicSettings,
  type Topics,
} from './topics.ts';

/** Of a change to a topic that other brokers keep changing too. */
const MAX_ATTEMPTS = 10;
const NO_CONFIG: ReadonlyMap<string, string> = new Map();

export interface TopicDefaults {
  readonly partitionCount: number;
  /** Laid over the built-in defaults. */
  readonly config: ReadonlyMap<string, string>;
}

type ClusterParts = Pick<Placement, 'ownership' | 'definitions'>;

const logStemOf = (topic: Pick<Topic, 'id'>): string => `topic-${topic.id}`;
export const partitionLogId = (topic: Pick<Topic, 'id'>, partition: number): string =>
  `${logStemOf(topic)}-${partition}`;
const partitionsOf = ({ partitionCount }: Topic): number[] =>
  Array.from({ length: partitionCount }, (_, index) => index);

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

export class TopicRegistry implements Topics {
  readonly defaultConfig: ReadonlyMap<string, string>;
  readonly #storage: BundleStorage;
  /** Undefined on a single node. */
  readonly #cluster: ClusterParts | undefined;
  readonly #defaultPartitionCount: number;
  /** Shared by all topics that have no config of their own. */
  readonly #defaultSettings: TopicSettings;
  readonly #table = new TopicTable((entry) => this.#topicOf(parseJson(entry)));
  /** Changes to one key run in turn. Those to different keys run together, and so share a sync. */
  readonly #changes = new KeyedQueue();
  /** In a cluster, by key: a deleted key does not say which topic it held. */
  readonly #followed = new Map<string, Topic>();
  readonly #changeListeners = new Set<(topic: Topic) => void>();
  readonly #deletionListeners = new Set<(topic: Topic) => void>();

  private constructor(storage: BundleStorage, defaults: TopicDefaults, cluster: ClusterParts | undefined) {
    this.#storage = storage;
    this.#cluster = cluster;
    this.#defaultPartitionCount = defaults.partitionCount;
    this.defaultConfig = new Map([...DEFAULT_TOPIC_CONFIG, ...defaults.config]);
    this.#defaultSettings = parseTopicSettings(NO_CONFIG, this.defaultConfig);
  }

  static async open(storage: BundleStorage, defaults: TopicDefaults, placement?: ClusterParts): Promise<TopicRegistry> {
    const cluster = placement?.ownership.isCluster ? placement : undefined;
    const registry = new TopicRegistry(storage, defaults, cluster);
    const load = (): Promise<void> => registry.#table.load(storage.metadata, storage.logger);
    await (cluster ? registry.#follow(cluster, load) : load());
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

  /** In a cluster: reads a topic from the store, in case this broker has yet to hear of it. */
  async catchUp(key: string): Promise<void> {
    await this.#changes.run(key, () => this.#refresh(key));
  }

  /** Reads the topics that these stored records name, where this broker knows less of them than the records do. */
  async catchUpWith(records: readonly { topicId: string; topicKey?: string; partition: number }[]): Promise<void> {
    const unknown = records.filter(
      ({ topicId, partition }) => partition >= (this.getById(topicId)?.partitionCount ?? 0),
    );
    await Promise.all([...new Set(unknown.flatMap(({ topicKey: key }) => key ?? []))].map((key) => this.catchUp(key)));
  }

  async deletedAmong(ids: readonly string[]): Promise<Set<string>> {
    const unknown = new Set(ids.filter((id) => this.isGone(id)));
    if (!this.#cluster || unknown.size === 0) return unknown;
    for (const entry of await this.#storage.metadata.list(TOPICS)) unknown.delete(parseJson<TopicRecord>(entry).id);
    return unknown;
  }

  /** Until this calls back, asking by id or for a list may hold up the broker while the topics are read. */
  afterLoading(callback: () => void): void {
    this.#table.afterLoading(callback);
  }

  list(namespace = DEFAULT_NAMESPACE): Topic[] {
    return this.all().filter((topic) => topic.namespace === namespace);
  }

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
    return this.#change(topicKey(known.namespace, known.name), async (key, version) => {
      const current = this.#current(known);
      const topic = this.validateUpdate(current, decide(current));
      await this.#storage.metadata.commit([putJson(key, recordOf(topic), version)]);
      this.#add(topic);
      await this.#configureLogs(topic);
      return topic;
    });
  }

  delete(known: Topic, alongside: readonly MetadataWrite[] = [], through?: MetadataStore): Promise<void> {
    return this.#change(topicKey(known.namespace, known.name), async (key, ifVersion) => {
      const topic = this.#current(known);
      const bundles = partitionsOf(topic).map((partition) => this.#bundleOf(topic, partition));
      const writes: MetadataWrite[] = [{ type: 'delete', key, ifVersion }, ...alongside];
      // Gone from sight first, so that nobody opens a log of it behind the deletion.
      try {
        await this.#table.delete(topic, () => this.#storage.deleteSeries(logStemOf(topic), bundles, writes, through));
      } catch (error) {
        this.#add(topic);
        throw error;
      }
      this.#noteDeleted(key, topic);
    });
  }

  log(known: Topic, partition: number): Promise<SegmentedLog> {
    const topic = this.getById(known.id);
    if (!topic || !(partition >= 0 && partition < topic.partitionCount)) {
      return Promise.reject(new StorageError('CLOSED', `topic ${known.name} has no partition ${partition}`));
    }
    try {
      return this.logStoreOf(topic, partition).open(partitionLogId(topic, partition), logOptionsOf(topic));
    } catch (error) {
      return Promise.reject(error);
    }
  }

  /** Throws `NOT_OWNER` for another broker's partition. */
  logStoreOf(topic: Topic, partition: number): LogStore {
    return this.#storage.of(this.#bundleOf(topic, partition)).logs;
  }

  epoch(topic: Topic, partition: number): Promise<number> {
    if (this.#cluster) return Promise.resolve(this.#cluster.ownership.epochOf(this.#bundleOf(topic, partition)));
    return this.logStoreOf(topic, partition).epochOf(partitionLogId(topic, partition));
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
    if (this.#cluster) this.#followed.set(topicKey(topic.namespace, topic.name), topic);
    for (const listener of this.#changeListeners) listener(topic);
  }

  #noteDeleted(key: string, topic: Topic): void {
    this.#followed.delete(key);
    for (const listener of this.#deletionListeners) listener(topic);
  }

  /** A single node's bundles all have the same storage. */
  #bundleOf(topic: Topic, partition: number): number {
    return this.#cluster?.ownership.bundleOf(partitionKey(topic.id, partition)) ?? 0;
  }

  async #configureLogs(topic: Topic): Promise<void> {
    const configure = async (partition: number): Promise<void> => {
      const log = await this.logStoreOf(topic, partition).opened(partitionLogId(topic, partition));
      log?.configure(logOptionsOf(topic));
    };
    await Promise.allSettled(partitionsOf(topic).map(configure));
  }

  /** In a cluster a change is made to the topic as it is stored, and made again if another broker's comes between. */
  async #change<T>(key: string, change: (key: string, version?: number) => Promise<T>): Promise<T> {
    const cluster = this.#cluster;
    if (!cluster) return this.#changes.run(key, () => change(key));
    return untilNoConflict(MAX_ATTEMPTS, async () => {
      const result = await this.#changes.run(key, async () => change(key, await this.#refresh(key)));
      await cluster.definitions.announce([key]);
      return result;
    });
  }

  async #follow({ definitions }: ClusterParts, loadTable: () => Promise<void>): Promise<void> {
    await definitions.follow(TOPICS, {
      load: async () => {
        await loadTable();
        for (const topic of this.all()) this.#followed.set(topicKey(topic.namespace, topic.name), topic);
      },
      refresh: (key) => this.catchUp(key),
    });
  }

  /** Takes up what any broker has made of a key, and resolves to its version. */
  async #refresh(key: string): Promise<number> {
    const entry = await this.#storage.metadata.get(key);
    const known = this.#followed.get(key);
    const stored = entry && this.#topicOf(parseJson(entry));
    if (known && known.id !== stored?.id) {
      this.#table.remove(known);
      this.#noteDeleted(key, known);
    }
    if (stored && !(known && isDeepStrictEqual(recordOf(known), recordOf(stored)))) {
      this.#add(stored);
      if (known?.id === stored.id) await this.#configureLogs(stored);
    }
    return entry?.version ?? ABSENT;
  }
}
