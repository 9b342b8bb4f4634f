import { setImmediate as nextTurn } from 'node:timers/promises';
import type { Logger } from '../../../storage/logger.ts';
import type { BrokerView } from '../../handler.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';
import { type ForwarderDefinition, topicOf } from './forwarder-store.ts';
import { MAX_ACTIVE_PARTITIONS } from './limits.ts';
import { Obstacle, Outlet } from './outlet.ts';
import { type FeedOwner, PartitionFeed } from './partition-feed.ts';

/** The least time between two warnings of one forwarder's problems. */
const WARNING_INTERVAL_MS = 60_000;

export interface ForwarderStatus {
  readonly state: 'starting' | 'running' | 'waiting' | 'retrying';
  /** Why it is waiting or retrying. */
  readonly reason: string | undefined;
  /** Records that are yet to be forwarded, in the partitions that are open. */
  readonly backlog: number;
}

/** Publishes one topic's records to an exchange. It follows whichever topic has the name, and shares turns among its partitions. */
export class Forwarder implements FeedOwner {
  readonly broker: BrokerView;
  readonly outlet: Outlet;
  /** Since it was loaded. */
  readonly counters = { forwarded: 0, unroutable: 0 };
  lastError: { readonly message: string; readonly atMs: number } | undefined;
  readonly #logger: Logger;
  readonly #due = new Set<PartitionFeed>();
  readonly #endings = new Set<Promise<unknown>>();
  #topicId: string | undefined;
  #feeds: PartitionFeed[] = [];
  #activeCount = 0;
  #isPaused = false;
  #quietUntilMs = Number.NEGATIVE_INFINITY;

  constructor(broker: BrokerView, host: VirtualHost, definition: ForwarderDefinition) {
    this.broker = broker;
    this.outlet = new Outlet(broker, host, definition);
    this.#logger = broker.logger.child({ virtualHost: host.name, forwarder: definition.name, topic: definition.topic });
  }

  get definition(): ForwarderDefinition {
    return this.outlet.definition;
  }

  status(): ForwarderStatus {
    const { topic, virtualHost } = this.definition;
    const counts = this.#feeds.map(({ backlogCount }) => backlogCount);
    const backlog = counts.reduce<number>((sum, count) => sum + (count ?? 0), 0);
    if (!this.#topicId) return { state: 'waiting', reason: `no topic '${topic}' in vhost '${virtualHost}'`, backlog };
    const obstacle = this.outlet.obstacle();
    if (obstacle) return { state: 'waiting', reason: obstacle.message, backlog };
    const failure = this.#feeds.find(({ problem }) => problem && !(problem instanceof Obstacle))?.problem;
    if (failure) return { state: 'retrying', reason: failure.message, backlog };
    return { state: counts.includes(undefined) ? 'starting' : 'running', reason: undefined, backlog };
  }

  /** Starts it, and is called again whenever the topic is created, changed or deleted. */
  followTopic(): void {
    if (this.#isPaused) return;
    const topic = topicOf(this.broker, this.definition);
    if (this.#topicId && this.#topicId !== topic?.id) {
      this.#logger.warn({}, "a forwarder's topic was deleted; it will read the next of that name from its beginning");
      this.#endFeeds();
    }
    this.#topicId = topic?.id;
    while (topic && this.#feeds.length < topic.partitionCount) {
      const feed = new PartitionFeed(this, topic, this.#feeds.length);
      this.#feeds.push(feed);
      this.schedule(feed);
    }
  }

  /** For a definition with the same id and topic. */
  redefine(definition: ForwarderDefinition): void {
    this.outlet.definition = definition;
    for (const feed of this.#feeds) feed.retryNow();
  }

  /** Nothing is on its way while `work` runs, so that may move the cursors. */
  async whilePaused<Result>(work: () => Promise<Result>): Promise<Result> {
    this.#isPaused = true;
    try {
      await this.stop();
      return await work();
    } finally {
      this.#isPaused = false;
      this.followTopic();
    }
  }

  async stop(): Promise<void> {
    this.#endFeeds();
    await Promise.all(this.#endings);
  }

  schedule(feed: PartitionFeed): void {
    this.#due.add(feed);
    if (this.#activeCount < MAX_ACTIVE_PARTITIONS) void this.#giveTurns();
    // Otherwise memory would grow with the number of partitions that have a backlog.
    else if (this.#due.size > MAX_ACTIVE_PARTITIONS) feed.dropReadAhead();
  }

  onSettled(wasRouted: boolean): void {
    if (wasRouted) this.counters.forwarded++;
    else if (this.counters.unroutable++ === 0) {
      this.#logger.warn(
        { exchange: this.definition.exchange },
        'a forwarder is passing over records that have no route',
      );
    }
  }

  onProblem(problem: Error, partition: number): void {
    const { messageClock, livenessClock } = this.broker;
    this.lastError = { message: problem.message, atMs: messageClock.nowMs() };
    if (livenessClock.nowMs() < this.#quietUntilMs) return;
    this.#quietUntilMs = livenessClock.nowMs() + WARNING_INTERVAL_MS;
    const cause = problem instanceof Obstacle ? { reason: problem.message } : { err: problem };
    this.#logger.warn({ partition, ...cause }, 'could not forward; trying again');
  }

  async #giveTurns(): Promise<void> {
    this.#activeCount++;
    while (this.#due.size > 0) {
      // Records that have no route involve no I/O, so a long run of them would keep every client waiting.
      await nextTurn();
      const [feed] = this.#due;
      if (!feed) break;
      this.#due.delete(feed);
      await feed.takeTurn();
    }
    this.#activeCount--;
  }

  #endFeeds(): void {
    this.#due.clear();
    const ending = Promise.all(this.#feeds.map((feed) => feed.stop())).finally(() => this.#endings.delete(ending));
    this.#endings.add(ending);
    this.#feeds = [];
  }
}
