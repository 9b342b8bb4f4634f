import { CLUSTER_KEY, type ClusterRecord } from '../../broker/cluster-record.ts';
import { DEFAULT_BUNDLE_COUNT, hashKey, partitionKey } from '../../broker/ownership.ts';
import type { TopicRecord } from '../../broker/topics/topic-record.ts';
import { partitionLogId } from '../../broker/topics/topic-registry.ts';
import { TOPICS } from '../../broker/topics/topic-table.ts';
import { MAX_PARTITIONS_PER_TOPIC } from '../../broker/topics/topics.ts';
import { STREAM_NAMESPACE } from '../../protocols/amqp/streams/stream-queue.ts';
import { ownershipKeyOf } from '../../protocols/amqp/topology/virtual-host.ts';
import { tryJson } from '../../storage/inspect/log-catalog.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataEntry } from '../../storage/metadata/metadata-store.ts';

/** What a log holds, in an operator's terms. */
export type Subject =
  | { readonly kind: 'topic'; readonly namespace: string; readonly topic: string; readonly partition: number }
  | {
      readonly kind: 'queue' | 'stream';
      readonly virtualHost: string;
      readonly queue: string;
      readonly priority?: number;
    }
  | { readonly kind: 'delayed'; readonly virtualHost: string; readonly exchange: string | undefined }
  | { readonly kind: 'state'; readonly state: string; readonly bundle: number };

export interface CursorPlace {
  readonly bundle: number;
  readonly cursor: string;
  readonly onlyIfStored: boolean;
}

interface Stored<T> {
  readonly key: string;
  readonly value: Partial<T>;
}

export const TOPIC_LOG = /^topic-(.+)-(\d+)$/;
const QUEUE_LOG = /^queue-(.+?)(?:-p(\d+))?$/;
const STATE_LOG = /^state-(?:protocol-)?(.+)-(\d+)$/;

/** Tells from the metadata who owns each log. Values may be of any shape, since the directory may be damaged. */
export class Owners {
  readonly topics: readonly Stored<TopicRecord>[];
  readonly #entries: ReadonlyMap<string, MetadataEntry>;
  readonly #bundleCount: number;
  readonly #topicsById: Map<unknown, Partial<TopicRecord>>;
  readonly #queues = new Map<unknown, Extract<Subject, { virtualHost: string }>>();
  readonly #subscriptions: readonly Stored<{ id: string; topicId: string; partition: number }>[];
  readonly #deletedLogs: Set<unknown>;

  constructor(entries: ReadonlyMap<string, MetadataEntry>) {
    this.#entries = entries;
    this.#bundleCount = tryJson<ClusterRecord>(entries.get(CLUSTER_KEY))?.bundleCount ?? DEFAULT_BUNDLE_COUNT;
    this.topics = this.#under<TopicRecord>(TOPICS);
    this.#topicsById = new Map(this.topics.map(({ value }) => [value.id, value]));
    this.#subscriptions = this.#under('subscriptions');
    this.#deletedLogs = new Set(this.#under<{ logId: string }>('deleted-logs').map(({ value }) => value.logId));

    const hosts = ['/', ...this.#under<{ name: string }>('amqp/vhosts').map(({ value }) => String(value.name))];
    const hostsBySegment = new Map(hosts.map((name) => [metadataKey(name), name]));
    const hostIn = (key: string): string => {
      const segment = key.split('/')[2] ?? '';
      return hostsBySegment.get(segment) ?? segment;
    };
    for (const { key, value } of this.#under<{ id: string; name: string }>('amqp/queues')) {
      this.#queues.set(value.id, { kind: 'queue', virtualHost: hostIn(key), queue: String(value.name) });
    }
    const exchanges = this.#under<{ delayId: string; name: string }>('amqp/exchanges');
    const delaying = new Map(exchanges.map(({ value }) => [value.delayId, value.name]));
    for (const { key, value } of this.#under<{ id: string; indexId: string }>('amqp/delays')) {
      this.#queues.set(value.id, { kind: 'delayed', virtualHost: hostIn(key), exchange: delaying.get(value.indexId) });
    }
  }

  /** Undefined if nothing owns the log. */
  subjectOf(logId: string): Subject | undefined {
    const [, state, bundle] = STATE_LOG.exec(logId) ?? [];
    if (state !== undefined) return { kind: 'state', state, bundle: Number(bundle) };
    const [, queueId, level] = QUEUE_LOG.exec(logId) ?? [];
    const queue = queueId === undefined ? undefined : this.#queues.get(queueId);
    if (queue) return level !== undefined && queue.kind === 'queue' ? { ...queue, priority: Number(level) } : queue;
    const [, topicId, partition] = TOPIC_LOG.exec(logId) ?? [];
    const topic = topicId === undefined ? undefined : this.#topicsById.get(topicId);
    if (!topic) return undefined;
    const stream = topic.namespace === STREAM_NAMESPACE ? this.#queues.get(topic.name) : undefined;
    if (stream?.kind === 'queue') return { ...stream, kind: 'stream' };
    return {
      kind: 'topic',
      namespace: String(topic.namespace),
      topic: String(topic.name),
      partition: Number(partition),
    };
  }

  isBeingDeleted(logId: string): boolean {
    return this.#deletedLogs.has(logId);
  }

  /** Whether or not they have been written to. */
  partitionLogs(): string[] {
    return this.topics.flatMap(({ value: { id = '', partitionCount = 0 } }) => {
      const length = Math.min(partitionCount, MAX_PARTITIONS_PER_TOPIC);
      return Array.from({ length }, (_, partition) => partitionLogId({ id }, partition));
    });
  }

  cursorsIn(logId: string): CursorPlace[] {
    const subject = this.subjectOf(logId);
    if (subject?.kind === 'queue' || subject?.kind === 'delayed') {
      return [{ bundle: this.#bundleOf(ownershipKeyOf(subject.virtualHost)), cursor: 'queue', onlyIfStored: false }];
    }
    return this.#subscriptions.flatMap(({ value: { id = '', topicId = '', partition = 0 } }) => {
      if (partitionLogId({ id: topicId }, partition) !== logId) return [];
      return [{ bundle: this.#bundleOf(partitionKey(topicId, partition)), cursor: id, onlyIfStored: true }];
    });
  }

  #bundleOf(key: string): number {
    return hashKey(key) % this.#bundleCount;
  }

  #under<T>(parent: string): Stored<T>[] {
    return [...this.#entries.values()].flatMap((entry) => {
      const value = entry.key.startsWith(`${parent}/`) ? tryJson<T>(entry) : undefined;
      return value ? [{ key: entry.key, value }] : [];
    });
  }
}
