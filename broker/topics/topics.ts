import type { Log } from '../../storage/log/log.ts';
import type { MetadataStore, MetadataWrite } from '../../storage/metadata/metadata-store.ts';

/** Where Kafka's topics live. Other namespaces have topics of their own. */
export const DEFAULT_NAMESPACE = 'public/default';
export const MAX_PARTITIONS_PER_TOPIC = 10_000;

/** The configs that the broker acts on, parsed, with the defaults filled in. */
export interface TopicSettings {
  /** `retention.ms`; infinite for -1, and where `cleanup.policy` leaves out `delete`. */
  readonly retentionMs: number;
  /** `retention.bytes`, per partition; infinite in the same cases. */
  readonly retentionBytes: number;
  /** `segment.bytes`: the size at which a ledger is closed. */
  readonly segmentBytes: number;
  /** `segment.ms`: the age at which a ledger is closed. */
  readonly segmentMs: number;
  /** `max.message.bytes`: the largest batch. */
  readonly maxMessageBytes: number;
  /** `message.timestamp.type` is `LogAppendTime`. */
  readonly logAppendTime: boolean;
  /** `cleanup.policy` includes `compact`. */
  readonly compacted: boolean;
  /** `delete.retention.ms`: how long compaction leaves a tombstone or a spent marker. */
  readonly deleteRetentionMs: number;
  /** `min.compaction.lag.ms` */
  readonly minCompactionLagMs: number;
  /** `max.compaction.lag.ms` */
  readonly maxCompactionLagMs: number;
  /** `min.cleanable.dirty.ratio` */
  readonly minCleanableDirtyRatio: number;
  /** `compression.type`, as a batch's codec; undefined for `producer`. */
  readonly codec: number | undefined;
}

export interface Topic {
  /** A random UUID in its text form. A topic that is deleted and created again has a new one. */
  readonly id: string;
  readonly namespace: string;
  readonly name: string;
  readonly partitionCount: number;
  /** The configs set on this topic, under Kafka's names, as given. */
  readonly config: ReadonlyMap<string, string>;
  readonly settings: TopicSettings;
}

export interface NewTopic {
  readonly name: string;
  readonly namespace?: string;
  /** Defaults to the broker's. */
  readonly partitionCount?: number;
  readonly config?: ReadonlyMap<string, string>;
}

export interface TopicChange {
  /** Replaces all of the topic's own configs. */
  readonly config?: ReadonlyMap<string, string>;
  /** Must be more than the topic has. */
  readonly partitionCount?: number;
}

export type TopicErrorCode = 'INVALID_NAME' | 'INVALID_PARTITIONS' | 'INVALID_CONFIG' | 'EXISTS' | 'NOT_FOUND';

export class TopicError extends Error {
  override readonly name = 'TopicError';
  readonly code: TopicErrorCode;

  constructor(code: TopicErrorCode, message: string) {
    super(message);
    this.code = code;
  }
}

/** Refusals are `TopicError`s. */
export interface Topics {
  /** The broker's defaults as configs, one for each that `TopicSettings` names. */
  readonly defaultConfig: ReadonlyMap<string, string>;
  get(name: string, namespace?: string): Topic | undefined;
  getById(id: string): Topic | undefined;
  list(namespace?: string): Topic[];
  /** Of every namespace. */
  all(): Topic[];
  /**
   * Those of these ids whose topics are deleted for good. Ask before removing what is stored about a topic: in a cluster
   * `getById` may not have heard of it yet.
   */
  deletedAmong(ids: readonly string[]): Promise<Set<string>>;
  /** The topic that `create` would make, or its refusal. Nothing is stored. */
  validate(topic: NewTopic): Topic;
  /** The topic is durable and usable when this resolves. Of two racing calls one fails with `EXISTS`, after the other is done. */
  create(topic: NewTopic): Promise<Topic>;
  /**
   * Changes a topic durably, and resolves to the `Topic` that replaces it, with the same id. `decide` is given the topic
   * as it is when the change has its turn, and may throw. New configs reach open logs too.
   */
  update(topic: Topic, decide: (current: Topic) => TopicChange): Promise<Topic>;
  /** The topic that `update` would make, or its refusal. Nothing is stored. */
  validateUpdate(topic: Topic, change: TopicChange): Topic;
  /**
   * Closes the topic's logs, which wakes their watchers. `alongside` is part of the same metadata commit. Where only a
   * bundle's owner may decide this, `through` is that bundle's metadata.
   */
  delete(topic: Topic, alongside?: readonly MetadataWrite[], through?: MetadataStore): Promise<void>;
  /**
   * Opens a partition's log on first use. Every call for one partition returns the same promise, so callers that append
   * straight after awaiting it keep their order. In a cluster it fails with `NOT_OWNER` for another broker's partition,
   * and the log closes when its bundle is released.
   */
  log(topic: Topic, partition: number): Promise<Log>;
  /** The partition's `Log.epoch`, without opening the log. It never falls. */
  epoch(topic: Topic, partition: number): Promise<number>;
  /** Calls back after a topic is created or updated, as by added partitions. Returns the way to stop. */
  onChanged(listener: (topic: Topic) => void): () => void;
  /** Calls back after a topic is deleted. Returns the way to stop. */
  onDeleted(listener: (topic: Topic) => void): () => void;
}
