import { CompactionRig } from '../../../storage/compaction/test-support/compaction-rig.ts';
import { StorageRig } from '../../../storage/test-support/storage-rig.ts';
import { singleNodeOwnership } from '../../ownership.ts';
import { RetentionSweeper } from '../retention-sweeper.ts';
import { SubscriptionRegistry } from '../subscriptions/subscription-registry.ts';
import { TopicRegistry } from '../topic-registry.ts';
import type { StartPosition } from '../topic-subscriptions.ts';

const ownership = singleNodeOwnership('cluster', 4);
const SWEEP_MS = 1000;

export function openSubscriptions({ storage, logger }, topics, options = {}) {
  return SubscriptionRegistry.open({ storage, topics, ownership, logger, cacheBytes: 1024 * 1024, ...options });
}

/** Claims ready records, up to `count`. */
export async function claim(backlog, count = Number.POSITIVE_INFINITY) {
  const records = [];
  while (records.length < count) {
    const head = backlog.head();
    if (!head) break;
    if (head instanceof Promise) {
      await head;
      continue;
    }
    backlog.claim(head.offset);
    records.push(head);
  }
  return records;
}

/** A topic of one partition with its subscriptions. The topic is created at the first start only. */
export class SubscriptionsRig extends CompactionRig {
  topics;
  topic;
  subscriptions;
  /** For the registry, from the next start. */
  options = {};
  config = { 'retention.ms': '1' };

  /** Starts without opening the log. */
  async start() {
    const storage = await StorageRig.prototype.open.call(this);
    this.topics = await TopicRegistry.open(storage, {
      partitionCount: 1,
      config: new Map(Object.entries(this.config)),
    });
    this.topic ??= await this.topics.create({ name: 'topic' });
    this.subscriptions = await openSubscriptions(this, this.topics, this.options);
    return storage;
  }

  async open() {
    const storage = await this.start();
    this.log = await this.topics.log(this.topic, 0);
    return storage;
  }

  async stop() {
    await this.subscriptions.close();
    await this.storage.close();
  }

  subscribe(start: StartPosition = 'earliest', name = 'name') {
    return this.subscriptions.open(this.topic, 0, { owner: 'test', name }, start);
  }

  unsubscribe(name = 'name') {
    return this.subscriptions.delete(this.topic, 0, { owner: 'test', name });
  }

  async sweep() {
    const { topics, subscriptions, clock, logger } = this;
    const options = { topics, subscriptions, ownership, clock, logger, intervalMs: SWEEP_MS };
    const sweeper = new RetentionSweeper(options);
    clock.advance(SWEEP_MS);
    await this.settle();
    await sweeper.stop();
  }
}
