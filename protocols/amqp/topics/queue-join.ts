import { randomUUID } from 'node:crypto';
import type { Timer } from '../../../storage/clock.ts';
import type { MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import { QUEUE_RETRY_MS } from '../limits.ts';
import type { Publication } from '../queues/destination.ts';
import type { Queue } from '../queues/queue.ts';
import { warn } from '../queues/queue-context.ts';
import type { TopicLanes } from '../queues/queue-lanes.ts';
import { hasDied } from '../queues/stored-message.ts';
import type { JoinSettings } from './join-settings.ts';
import type { StoredLink } from './link-store.ts';
import { TopicLink } from './topic-link.ts';
import type { TopicWriter } from './topic-writer.ts';
import { Arrival } from './write-round.ts';

/** Keeps one queue on the topic that its settings name, and on those that it has left until it has read its share. */
export class QueueJoin {
  /** Undefined if the queue is on no topic now. */
  settings: JoinSettings | undefined;
  writer: TopicWriter | undefined;
  readonly #queue: Queue;
  readonly #changes = new SerialQueue();
  #links: TopicLink[];
  /** The last change asked for, which gives what the settings said at that time. Undefined before the first. */
  #latest: Promise<void> | undefined;
  /** Whether the stored links are behind, after a failure. */
  #isUnsaved = false;
  #hasFailed = false;
  #isStopped = false;
  #isErased = false;
  #retry: Timer | undefined;
  /** Resolves once what was routed to the topics that the queue has left is in them. */
  #sent: Promise<unknown> | undefined;

  constructor(queue: Queue, stored: readonly StoredLink[] = []) {
    this.#queue = queue;
    queue.home.joins.queues.add(queue);
    this.#links = stored.map((link) => this.#linkOf(link));
  }

  /** Those that the queue has left come first. */
  get links(): readonly TopicLink[] {
    return this.#links;
  }

  get lanes(): TopicLanes {
    const left = this.#links.filter(({ stored }) => stored.left).map(({ lanes }) => lanes);
    return { left, joined: this.#current?.lanes ?? [] };
  }

  /** Those whose records the queue may hand out: the one that it is on, and those that it has left. */
  get topics(): string[] {
    const linked = this.#links.map(({ stored }) => stored.topic);
    return this.settings ? [this.settings.topic, ...linked] : linked;
  }

  /** Whether the queue has been on the topic that its settings name. Until then, a missing topic is the join's to create. */
  get hasJoined(): boolean {
    return this.#queue.type === 'stream' || this.#current?.stored.topic === this.settings?.topic;
  }

  /** Routing follows at once. Messages then wait until the queue is subscribed. */
  configure(settings: JoinSettings | undefined): void {
    const { joins } = this.#queue.home;
    const before = this.settings;
    const isMoving = before?.topic !== settings?.topic;
    if (before && isMoving) {
      this.#sent = Promise.all([this.#sent, this.writer?.settled()]);
      joins.leave(this.#queue, before.topic);
    }
    this.settings = settings;
    this.writer = settings && joins.enter(this.#queue, settings);
    if (isMoving && (this.#latest || this.#queue.isRunning)) this.#change(false);
  }

  /** Resolves once the subscriptions that the settings ask for are durable and open. */
  ready(): Promise<void> {
    return this.#latest && !this.#hasFailed ? this.#latest : this.#change(false);
  }

  /** Resolves once the lanes show what other brokers' partitions held at the call. Undefined if there are none. */
  catchUp(): Promise<unknown> | undefined {
    return this.#current?.catchUp();
  }

  /** Returns false for a message that belongs in the queue's own log. */
  accept(publication: Publication): boolean {
    const queue = this.#queue;
    const { settings, writer } = this;
    // One consumer's retry is not for every reader. A stream has no log of its own.
    if (!settings || !writer || (queue.type !== 'stream' && hasDied(publication.record))) return false;
    if (this.#changes.isIdle && !this.#hasFailed && queue.contents && writer.hasTopic) {
      writer.add(new Arrival(publication, queue, settings));
      return true;
    }
    const subscribed = this.#changes.isIdle || this.#hasFailed ? this.#change(true) : this.#latest;
    const ready = Promise.all([subscribed, queue.contents ?? queue.open()]).then(
      () => undefined,
      (error: Error) => error,
    );
    writer.add(new Arrival(publication, queue, settings, ready));
    return true;
  }

  onTopicChanged(): void {
    if (this.#latest && !this.#isStopped) this.#change(false);
  }

  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#retry?.cancel();
    await Promise.all([this.#sent, this.writer?.settled()]);
    await this.#changes.drained();
  }

  /** `eraseQueue` is given what to commit with the queue's deletion. The next start removes what a crash leaves. */
  async erase(eraseQueue: (alongside: MetadataWrite[]) => Promise<void>): Promise<void> {
    const { home, identity } = this.#queue;
    if (this.settings) home.joins.leave(this.#queue, this.settings.topic);
    home.joins.queues.delete(this.#queue);
    this.#isErased = true;
    await this.#changes.drained();
    for (const link of this.#links) link.close();
    await eraseQueue(identity.durable ? [home.joins.links.deletion(identity.id)] : []);
    await Promise.all(this.#links.splice(0).map((link) => link.erase()));
  }

  get #current(): TopicLink | undefined {
    return this.#links.find(({ stored }) => !stored.left);
  }

  #linkOf(stored: StoredLink): TopicLink {
    return new TopicLink(stored, this.#queue, this.#queue.home.joins.topics, (link) => {
      this.#queue.contents?.dispatch();
      if (link.isSpent && this.#changes.isIdle && !this.#hasFailed) this.onTopicChanged();
    });
  }

  /** A topic that was deleted comes back only for a message, or its deletion would never last. */
  #change(hasMessage: boolean): Promise<void> {
    const [settings, sent] = [this.settings, this.#sent];
    this.#hasFailed = false;
    this.#retry?.cancel();
    const change = this.#changes.run(async () => {
      if (this.#isErased) return;
      await sent;
      try {
        await this.#follow(settings, hasMessage);
      } finally {
        this.#queue.contents?.onTopicLanes?.(this.lanes);
      }
    });
    change.catch((err: unknown) => this.#onFailure(err));
    this.#latest = change;
    return change;
  }

  async #follow(settings: JoinSettings | undefined, hasMessage: boolean): Promise<void> {
    const queue = this.#queue;
    const { topics } = queue.home.joins;
    if (settings && hasMessage) await topics.findOrCreate(settings.topic);
    if (queue.type === 'stream') return queue.contents?.followTopic?.();
    // Whatever is new to a link, a partition or a topic made again, came after the queue joined.
    for (const link of this.#links) await link.open('earliest');
    if (this.#current && this.#current.stored.topic !== settings?.topic) {
      await this.#current.catchUp();
      this.#current.leave();
      this.#isUnsaved = true;
    }
    if (settings && !this.#current) await this.#join(settings);
    const spent = this.#links.filter((link) => link.isSpent);
    if (spent.length === 0 && !this.#isUnsaved) return;
    const kept = this.#links.filter((link) => !spent.includes(link));
    const stored = kept.map((link) => link.stored);
    if (queue.identity.durable) await queue.home.joins.links.put(queue.identity.id, stored);
    this.#links = kept;
    this.#isUnsaved = false;
    await Promise.all(spent.map((link) => link.erase()));
  }

  async #join({ topic, start }: JoinSettings): Promise<void> {
    const queue = this.#queue;
    await queue.home.joins.topics.findOrCreate(topic);
    const link = this.#linkOf({ subscription: `${queue.name}:${randomUUID()}`, topic });
    try {
      await link.open(start);
    } catch (error) {
      await Promise.allSettled([link.erase()]);
      throw error;
    }
    this.#links.push(link);
    this.#isUnsaved = true;
  }

  #onFailure(err: unknown): void {
    this.#hasFailed = true;
    if (this.#isStopped) return;
    if (!this.#retry) warn(this.#queue, 'could not follow a topic; trying again', { topic: this.settings?.topic, err });
    this.#retry?.cancel();
    this.#retry = this.#queue.home.broker.livenessClock.setTimer(QUEUE_RETRY_MS, () => this.onTopicChanged());
  }
}
