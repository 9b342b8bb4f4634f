import type { Clock, Timer } from '../../../storage/clock.ts';
import type { Logger } from '../../../storage/logger.ts';
import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import { NO_BROKER, type Ownership, partitionKey } from '../../ownership.ts';
import type { Peers } from '../../peers.ts';
import { type BacklogLimit, offsetKeptUnder, offsetWithin } from '../../topics/subscriptions/backlog-size.ts';
import type { TopicRegistry } from '../../topics/topic-registry.ts';
import type { SubscriptionIdentity } from '../../topics/topic-subscriptions.ts';
import type { Topic } from '../../topics/topics.ts';
import { FLOOR, type HoldRecord } from './methods.ts';

const HOLDS = 'holds';
/** A sweep waits this long for a floor. */
const ASK_TIMEOUT_MS = 2000;
/** How often a partition that is written to, or is over the backlog limit, is checked against it. */
const LIMIT_CHECK_MS = 100;

export interface HoldsOptions {
  /** The bundle's own keys. */
  readonly metadata: MetadataStore;
  readonly topics: TopicRegistry;
  readonly ownership: Ownership;
  readonly peers: Peers;
  readonly clock: Clock;
  readonly logger: Logger;
  readonly limit?: BacklogLimit | undefined;
}

interface Hold {
  readonly record: HoldRecord;
  /** As last heard. */
  floor: number | undefined;
  /** Whether the last question about it was answered. */
  isAnswered: boolean;
}

interface HeldPartition {
  /** By the subscription's id. */
  readonly holds: Map<string, Hold>;
  isOverLimit: boolean;
  /** Set until the check has ended. */
  limitCheck?: Timer | undefined;
}

const keyOf = ({ id }: HoldRecord): string => metadataKey(HOLDS, id);

/**
 * The subscriptions that other bundles keep on one bundle's partitions. A hold is stored before its subscription and
 * removed after it. It only says whom to ask, and with no answer nothing is deleted.
 */
export class Holds {
  readonly #options: HoldsOptions;
  /** By partition key. */
  readonly #partitions = new Map<string, HeldPartition>();
  readonly #unwatch: () => void;
  #isClosed = false;

  constructor(options: HoldsOptions) {
    this.#options = options;
    this.#unwatch = options.topics.onDeleted((topic) => {
      for (let partition = 0; partition < topic.partitionCount && this.#partitions.size > 0; partition++) {
        for (const { record } of this.#of(topic, partition)) this.#removeInBackground(record);
      }
    });
  }

  async load(): Promise<void> {
    const { metadata, topics } = this.#options;
    const records = (await metadata.list(HOLDS)).map((entry) => parseJson<HoldRecord>(entry));
    await topics.catchUpWith(records);
    for (const record of records) this.#admit(record);
  }

  /** It counts from the call, since retention may have its turn during the commit. */
  async add(record: HoldRecord): Promise<void> {
    const committed = this.#options.metadata.commit([putJson(keyOf(record), record)]);
    this.#admit(record);
    await committed;
  }

  async remove(record: HoldRecord): Promise<void> {
    const key = partitionKey(record.topicId, record.partition);
    const held = this.#partitions.get(key);
    if (held?.holds.delete(record.id)) held.isOverLimit = false;
    if (held?.holds.size === 0) {
      held.limitCheck?.cancel();
      this.#partitions.delete(key);
    }
    await this.#options.metadata.commit([{ type: 'delete', key: keyOf(record) }]);
  }

  list(topic: Topic, partition: number): SubscriptionIdentity[] {
    return this.#of(topic, partition).map(({ record: { owner, name } }) => ({ owner, name }));
  }

  /** As of the last check. Asking brings on the next. */
  isOverLimit(topic: Topic, partition: number): boolean {
    const held = this.#limited(topic, partition);
    if (!held) return false;
    held.limitCheck ??= this.#options.clock.setTimer(LIMIT_CHECK_MS, async () => {
      // A log that cannot be opened takes no appends either.
      await this.checkLimit(topic, partition).catch(() => undefined);
      held.limitCheck = undefined;
      if (held.isOverLimit && !this.#isClosed) this.isOverLimit(topic, partition);
    });
    return held.isOverLimit;
  }

  /** Makes `isOverLimit` exact. A subscription whose bundle does not answer stands where it was last heard of. */
  async checkLimit(topic: Topic, partition: number): Promise<void> {
    const { topics, limit } = this.#options;
    const held = this.#limited(topic, partition);
    if (!held || !limit) return;
    const lowestAllowed = offsetWithin((await topics.log(topic, partition)).ledgers, limit.bytes);
    const doubtful = this.#of(topic, partition).filter(({ floor = 0 }) => floor < lowestAllowed);
    await Promise.all(doubtful.map((hold) => this.#ask(hold, 0)));
    held.isOverLimit = this.#of(topic, partition).some(({ floor }) => floor !== undefined && floor < lowestAllowed);
  }

  mayDropFrom(topic: Topic, partition: number): boolean {
    return this.#options.limit?.action === 'drop' && this.#partitions.has(partitionKey(topic.id, partition));
  }

  async prepareForRetention(topic: Topic, partition: number): Promise<void> {
    const { limit, topics } = this.#options;
    const mayDrop = limit && this.mayDropFrom(topic, partition);
    const dropBefore = mayDrop ? offsetKeptUnder(limit, await topics.log(topic, partition)) : 0;
    await Promise.all(this.#of(topic, partition).map((hold) => this.#ask(hold, dropBefore)));
  }

  floorOf(topic: Topic, partition: number): number {
    const lower = (lowest: number, { floor = 0, isAnswered }: Hold): number => Math.min(lowest, isAnswered ? floor : 0);
    return this.#of(topic, partition).reduce(lower, Number.POSITIVE_INFINITY);
  }

  close(): void {
    this.#isClosed = true;
    this.#unwatch();
    for (const { limitCheck } of this.#partitions.values()) limitCheck?.cancel();
  }

  #of(topic: Topic, partition: number): Hold[] {
    return [...(this.#partitions.get(partitionKey(topic.id, partition))?.holds.values() ?? [])];
  }

  #admit(record: HoldRecord): void {
    const key = partitionKey(record.topicId, record.partition);
    const held = this.#partitions.get(key) ?? { holds: new Map(), isOverLimit: false };
    this.#partitions.set(key, held);
    held.holds.set(record.id, { record, floor: undefined, isAnswered: false });
    if (this.#options.topics.isGone(record.topicId)) this.#removeInBackground(record);
  }

  #limited(topic: Topic, partition: number): HeldPartition | undefined {
    if (this.#options.limit?.action !== 'refuse') return undefined;
    return this.#partitions.get(partitionKey(topic.id, partition));
  }

  async #ask(hold: Hold, dropBefore: number): Promise<void> {
    const { ownership, peers, logger } = this.#options;
    const { record } = hold;
    if (ownership.ownerOf(record.home) === NO_BROKER) {
      hold.isAnswered = false;
      return;
    }
    try {
      const floor = await peers.callOwner(
        record.home,
        FLOOR,
        { hold: record, dropBefore },
        { timeoutMs: ASK_TIMEOUT_MS },
      );
      if (floor === null) this.#removeInBackground(record);
      else hold.floor = floor;
      hold.isAnswered = true;
    } catch (err) {
      hold.isAnswered = false;
      logger.debug({ subscription: record.name, err }, 'could not learn where a subscription stands');
    }
  }

  #removeInBackground(record: HoldRecord): void {
    this.remove(record).catch((err: unknown) => {
      if (this.#isClosed) return;
      this.#options.logger.warn({ subscription: record.name, err }, 'could not delete a hold; the next owner will');
    });
  }
}
