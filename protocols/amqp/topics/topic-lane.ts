import type { ReachedLog } from '../../../broker/topics/reached-log.ts';
import type { TopicBacklog, TopicRecord } from '../../../broker/topics/topic-subscriptions.ts';
import { Lane, type Position } from '../queues/lane.ts';
import type { QueueContext } from '../queues/queue-context.ts';
import { UNLIMITED } from '../queues/queue-settings.ts';
import type { TravelledMessage } from '../queues/stored-message.ts';
import { type Content, SpannedContent } from '../wire/frames.ts';
import { expirationMsOf, flagsExpiration } from '../wire/property-edits.ts';
import { ReadyBytes } from './ready-bytes.ts';
import type { TopicMapping } from './topic-mapping.ts';

export interface TopicLaneOptions {
  readonly queue: QueueContext;
  readonly backlog: TopicBacklog;
  readonly log: ReachedLog;
  readonly mapping: TopicMapping;
  openReader(offset: number): Promise<TopicBacklog>;
  onSpent(): void;
}

/** The head is asked for its deadline and then handed out. One is kept for all lanes, so that an idle lane holds none. */
let lastRead: { record: TopicRecord; content: Content } | undefined;

function expirationOf(content: Content): number | undefined {
  const span = content instanceof SpannedContent ? content.propertySpan : undefined;
  return span && !flagsExpiration(span.area.words.getUint16(span.start))
    ? undefined
    : expirationMsOf(content.properties);
}

/** One partition of the topic that a queue has joined. */
export class TopicLane extends Lane {
  declare readonly backlog: TopicBacklog;
  readonly log: ReachedLog;
  readonly #options: TopicLaneOptions;
  readonly #bytes: ReadyBytes;
  #lastEnd = UNLIMITED;

  constructor(options: TopicLaneOptions) {
    super(options.backlog);
    this.log = options.log;
    this.#options = options;
    options.backlog.lendRecords();
    this.#bytes = new ReadyBytes(this, options.openReader);
    this.waitedEnd = this.endOffset;
  }

  get endOffset(): number {
    return Math.min(this.log.stableOffset, this.#lastEnd);
  }

  get isSpent(): boolean {
    return this.backlog.closed || this.backlog.floor >= this.#lastEnd;
  }

  /** Counting means reading the backlog, which only a limit justifies. */
  get readyBytes(): number | undefined {
    return this.#options.queue.settings.maxBytes === UNLIMITED ? this.#bytes.estimate : this.#bytes.exact;
  }

  async measure(): Promise<void> {
    if (this.readyBytes === undefined) await this.#bytes.measure();
  }

  stopAt(endOffset: number): void {
    this.#lastEnd = endOffset;
    this.backlog.stopAt(endOffset);
  }

  contentOf(record: TopicRecord): Content {
    if (lastRead?.record !== record) lastRead = { record, content: this.#options.mapping.contentOf(record) };
    return lastRead.content;
  }

  travelledMessageOf(record: TopicRecord): TravelledMessage {
    const { address, properties, body } = this.contentOf(record);
    return { content: { address, properties, body }, hasDied: false, usesCopyKeys: true, blindKeys: [] };
  }

  /** A record is shared, so it cannot hold one queue's time to live: today's applies. */
  deadlineOf(record: TopicRecord): number | undefined {
    const expirationMs = expirationOf(this.contentOf(record)) ?? UNLIMITED;
    const ttlMs = Math.min(this.#options.queue.settings.messageTtlMs, expirationMs);
    return ttlMs === UNLIMITED || record.timestampMs < 0 ? undefined : record.timestampMs + ttlMs;
  }

  /** What went with its topic is gone, which is no failure. */
  override async read(offset: number): Promise<TopicRecord | undefined> {
    try {
      return this.backlog.closed ? undefined : await this.backlog.read(offset);
    } catch (error) {
      if (this.log.closed) return undefined;
      throw error;
    }
  }

  override claim(position: Position): void {
    super.claim(position);
    this.#bytes.change(position.offset, -position.bytes);
  }

  override acknowledge(position: Position): void {
    super.acknowledge(position);
    if (this.isSpent) this.#options.onSpent();
  }

  override drop(position: Position): void {
    this.#bytes.change(position.offset, -position.bytes);
    super.drop(position);
    if (this.isSpent) this.#options.onSpent();
  }

  /** Nothing may be claimed. Resolves once the new position is durable. */
  seek(offset: number): Promise<void> {
    this.#bytes.forget();
    this.claimedEnd = offset;
    this.waitedEnd = this.endOffset;
    return this.backlog.seek(offset);
  }

  override release(position: Position): void {
    this.#bytes.change(position.offset, position.bytes);
    super.release(position);
  }

  override async purge(): Promise<number> {
    this.#bytes.forget();
    const count = await super.purge();
    if (this.isSpent) this.#options.onSpent();
    return count;
  }
}
