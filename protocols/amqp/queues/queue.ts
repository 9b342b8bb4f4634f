import { setImmediate as nextTurn } from 'node:timers/promises';
import type { PrivateQueueIdentity } from '../../../broker/queues/private-queues.ts';
import type { MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import { MessageCounters } from '../message-counters.ts';
import { JoinedStream } from '../streams/joined-stream.ts';
import { configureStream, eraseStream, openStream } from '../streams/stream-queue.ts';
import { type JoinSettings, joinSettingsOf } from '../topics/join-settings.ts';
import type { Joins } from '../topics/joins.ts';
import { QueueJoin } from '../topics/queue-join.ts';
import { type AppliedPolicy, NO_POLICY } from '../topology/applied-policy.ts';
import { type QueueType, queueTypeOf } from '../topology/arguments.ts';
import type { Binding } from '../topology/binding.ts';
import type { QueueDefinition } from '../topology/definitions.ts';
import { describe, notFound } from '../topology/names.ts';
import { AmqpError } from '../wire/errors.ts';
import type { AppendScheduler } from './append-scheduler.ts';
import { BackgroundOpener } from './background-opener.ts';
import type { Destination, Publication } from './destination.ts';
import { DisuseTimer } from './disuse-timer.ts';
import { readExpiryNote, writeExpiryNote } from './expiry-note.ts';
import { LaneContents } from './lane-contents.ts';
import { PrivateLanes } from './private-lanes.ts';
import type { QueueConsumer, QueueContents } from './queue-contents.ts';
import { type QueueContext, type QueueSurroundings, warn } from './queue-context.ts';
import { type QueueSettings, settingsOf, UNLIMITED } from './queue-settings.ts';
import { QueueWriter } from './queue-writer.ts';

/** A connection, as the holder of exclusive queues. */
export interface QueueOwner {
  readonly exclusiveQueues: Set<Queue>;
}

export interface QueueHome extends QueueSurroundings {
  readonly ownershipKey: string;
  readonly scheduler: AppendScheduler;
  readonly joins: Joins;
  /** Deletes the queue, unless it is gone already or `confirm`, which is asked at the last moment, declines. */
  deleteQueue(queue: Queue, confirm: () => boolean): Promise<void>;
}

/** A declared queue. Its messages are not opened until something needs them. */
export class Queue implements Destination, QueueContext {
  readonly definition: QueueDefinition;
  readonly identity: PrivateQueueIdentity;
  /** Set for an exclusive queue. */
  readonly owner: QueueOwner | undefined;
  readonly bindings = new Set<Binding>();
  readonly consumers = new Set<QueueConsumer>();
  readonly writer: QueueWriter;
  readonly counters = new MessageCounters();
  readonly home: QueueHome;
  #settings: QueueSettings;
  #lanes: PrivateLanes | undefined;
  #join: QueueJoin | undefined;
  #opening: Promise<QueueContents> | undefined;
  #opener: BackgroundOpener | undefined;
  #disuse: DisuseTimer | undefined;
  #phase: 'new' | 'running' | 'stopped' = 'new';
  #contents: QueueContents | undefined;
  #policy = NO_POLICY;
  #isDeleted = false;

  constructor(definition: QueueDefinition, owner: QueueOwner | undefined, home: QueueHome) {
    this.definition = definition;
    const durable = definition.durable && !owner;
    this.identity = { id: definition.id, durable, ownershipKey: home.ownershipKey, borrowsRecords: true };
    this.owner = owner;
    this.writer = new QueueWriter(this, home.scheduler);
    this.home = home;
    this.#settings = settingsOf(definition.arguments, NO_POLICY);
    const links = home.joins.links.take(definition.id);
    this.#join = links && new QueueJoin(this, links);
  }

  get name(): string {
    return this.definition.name;
  }

  get queueName(): string {
    return this.name;
  }

  get description(): string {
    return describe('queue', this.name, this.home.virtualHost);
  }

  get survivesRestart(): boolean {
    return this.identity.durable;
  }

  get isRunning(): boolean {
    return this.#phase === 'running';
  }

  get isDeleted(): boolean {
    return this.#isDeleted;
  }

  get contents(): QueueContents | undefined {
    return this.#contents;
  }

  get policy(): AppliedPolicy {
    return this.#policy;
  }

  get settings(): QueueSettings {
    return this.#settings;
  }

  /** Set if the queue is on a topic, or has been. */
  get join(): QueueJoin | undefined {
    return this.#join;
  }

  /** Whether any message is on its way into the queue. */
  get isReceiving(): boolean {
    return this.writer.isBusy || this.#join?.writer?.isBusy === true;
  }

  get type(): QueueType {
    return queueTypeOf(this.definition.arguments);
  }

  /** How long a consumer may hold a delivery. Undefined leaves it to the broker's default. */
  get consumerTimeoutMs(): number | undefined {
    const { consumerTimeoutMs } = this.#settings;
    return consumerTimeoutMs === UNLIMITED ? undefined : consumerTimeoutMs;
  }

  joinSettingsUnder(policy: AppliedPolicy): JoinSettings | undefined {
    const { name, arguments: table, autoDelete } = this.definition;
    return joinSettingsOf({ name, arguments: table, autoDelete, exclusive: this.owner !== undefined }, policy);
  }

  /** Called before the queue is first used, and whenever its policies change. */
  applyPolicy(policy: AppliedPolicy): void {
    const before = this.#settings;
    const after = settingsOf(this.definition.arguments, policy);
    this.#policy = policy;
    this.#settings = after;
    const joinSettings = this.joinSettingsUnder(policy);
    if (joinSettings) this.#join ??= new QueueJoin(this);
    this.#join?.configure(joinSettings);
    if (this.#phase !== 'running') return;
    if (after.expiresMs !== before.expiresMs) {
      this.#disuse?.cancel();
      this.touch();
    }
    if (this.#contents) this.#contents.onPolicyChanged?.();
    else if (this.type === 'stream') void configureStream(this, this.home);
    else if (after.maxLength < before.maxLength || after.maxBytes < before.maxBytes) this.#opener?.openSoon();
  }

  /** Called once the queue is loaded or declared, and has its policy. */
  start(): void {
    this.#phase = 'running';
    this.touch();
    if (this.type === 'stream') void configureStream(this, this.home);
    if (!this.survivesRestart || this.type === 'stream' || this.#contents) return;
    this.#opener = new BackgroundOpener(this, () => this.open());
    // Other protocols add to a topic without opening its queues, whose limits have to hold all the same.
    if (this.#join) this.#opener.openSoon();
    else void this.#opener.openWhenDue();
  }

  /** Resolves once a new queue, or one whose policy has changed, is sure to get what enters its topic from now on. */
  async joined(): Promise<void> {
    const join = this.#join;
    if (!join) return;
    if (join.settings) await this.home.joins.topics.findOrCreate(join.settings.topic);
    await join.ready();
    await this.open();
  }

  /** Counts as a use of the queue, which puts off its `x-expires`. */
  touch(): void {
    if (this.#phase !== 'running' || this.#settings.expiresMs === UNLIMITED) return;
    this.#disuse ??= new DisuseTimer(
      this.home.broker.messageClock,
      () => ({ expiresMs: this.#settings.expiresMs, hasConsumers: this.consumers.size > 0 }),
      () => this.#expire(),
    );
    this.#disuse.touch();
  }

  /** Ends the work in the background. Messages can still be stored. */
  async stop(): Promise<void> {
    this.#phase = 'stopped';
    this.#disuse?.cancel();
    this.#opener?.cancel();
    if (this.#opening) await Promise.allSettled([this.#opening]);
    await this.#contents?.stop?.();
    await this.#join?.stop();
  }

  accept(publication: Publication): void {
    this.counters.published++;
    if (!this.#join?.accept(publication)) this.writer.add(publication);
  }

  /** Deletes the messages, in one metadata commit with `alongside`. */
  async erase(alongside: readonly MetadataWrite[]): Promise<void> {
    await this.stop();
    if (this.#join) await this.#join.erase((links) => this.#eraseOwn([...alongside, ...links]));
    else await this.#eraseOwn(alongside);
  }

  /** Fails with NOT_FOUND if the queue has been deleted. */
  async open(): Promise<QueueContents> {
    this.checkExists();
    if (this.#contents) return this.#contents;
    this.#opening ??= this.#open().finally(() => {
      this.#opening = undefined;
    });
    try {
      return await this.#opening;
    } finally {
      // A deletion meanwhile explains a failure, and undoes a success.
      this.checkExists();
    }
  }

  /** Opens the queue once the messages routed to it so far are in it and have been offered to its consumers. */
  async openCaughtUp(): Promise<QueueContents> {
    await this.writer.settled();
    if (this.#join) await Promise.all([this.#join.writer?.settled(), this.#join.ready()]);
    const contents = await this.open();
    await this.refresh();
    if (contents.catchUp) await contents.catchUp();
    else if (this.consumers.size > 0 && contents.readyCount > 0) await nextTurn();
    this.checkExists();
    return contents;
  }

  /** Resolves once the open queue shows what its topic held at the call, which it otherwise learns a moment late. */
  refresh(): Promise<unknown> | undefined {
    return this.#contents?.refresh?.() ?? this.#join?.catchUp();
  }

  /** Resolves once the acknowledgements so far are stored, or no longer matter. */
  async flush(): Promise<void> {
    try {
      await this.#contents?.flush();
    } catch (error) {
      if (!this.#isDeleted) throw error;
    }
  }

  checkExists(): void {
    if (this.#isDeleted) throw notFound(this.description);
  }

  checkAccess(client: QueueOwner): void {
    if (this.owner && this.owner !== client) throw this.locked();
  }

  locked(): AmqpError {
    return new AmqpError(
      'RESOURCE_LOCKED',
      `cannot obtain exclusive access to locked ${this.description}. It could be originally declared on another ` +
        'connection or the exclusive property value does not match that of the original declaration.',
    );
  }

  checkAdmitsConsumer(wantsExclusive: boolean): void {
    // RabbitMQ's quorum queues ignore the flag.
    if (this.#settings.isQuorum) return;
    const [first] = this.consumers;
    const isContested = first !== undefined || this.#settings.hasSingleActiveConsumer;
    if (first?.options.isExclusive || (wantsExclusive && isContested)) {
      throw new AmqpError('ACCESS_REFUSED', `${this.description} in exclusive use`);
    }
  }

  markDeleted(): void {
    this.#isDeleted = true;
    this.owner?.exclusiveQueues.delete(this);
    for (const consumer of this.consumers) consumer.onQueueDeleted();
  }

  async #open(): Promise<QueueContents> {
    // Asked before anything else: a later change of topic may be waiting for the messages that wait for this.
    await this.#join?.ready();
    const contents = this.type === 'stream' ? await this.#openStream() : await this.#openLanes();
    this.#contents = contents;
    if (this.#join) contents.onTopicLanes?.(this.#join.lanes);
    if (contents.followTopic) this.#join?.onTopicChanged();
    this.#opener?.cancel();
    this.#opener = undefined;
    if (this.#phase === 'stopped') await contents.stop?.();
    return contents;
  }

  async #openStream(): Promise<QueueContents> {
    const topic = this.#join?.settings?.topic;
    if (topic === undefined) return openStream(this, this.home);
    const contents = new JoinedStream(this, topic);
    try {
      await contents.followTopic();
      return contents;
    } catch (error) {
      await contents.stop();
      throw error;
    }
  }

  async #openLanes(): Promise<QueueContents> {
    const hasExpiryNote = (await readExpiryNote(this)) !== undefined;
    this.#lanes ??= new PrivateLanes(this);
    await this.#lanes.open();
    return new LaneContents(this, this.#lanes, hasExpiryNote);
  }

  async #eraseOwn(alongside: readonly MetadataWrite[]): Promise<void> {
    if (this.type === 'stream') return eraseStream(this, this.home, alongside);
    // A note that cannot be read must not keep the queue from being deleted.
    const note = await readExpiryNote(this).catch(() => undefined);
    if (note !== undefined) await writeExpiryNote(this, undefined);
    await (this.#lanes ?? new PrivateLanes(this)).erase(alongside);
  }

  #expire(): void {
    this.home
      .deleteQueue(this, () => this.#phase === 'running' && this.#disuse?.hasExpired === true)
      .catch((err: unknown) => warn(this, 'could not delete a queue that has expired', { err }));
  }
}
