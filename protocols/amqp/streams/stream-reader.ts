import type { ReachedLog } from '../../../broker/topics/reached-log.ts';
import type { TopicBacklog, TopicRecord } from '../../../broker/topics/topic-subscriptions.ts';
import type { QueueConsumer, Receipt } from '../queues/queue-contents.ts';
import type { Content } from '../wire/frames.ts';
import type { MessageFilter } from './filter.ts';
import { withOffsetHeader } from './offset-header.ts';

/** Other work gets a turn after this many, delivered or passed over. */
const MAX_RECORDS_PER_TURN = 2048;

/** The partition that a stream's consumers read. */
export interface StreamSource {
  readonly log: ReachedLog;
  openReader(offset: number): Promise<TopicBacklog>;
  contentOf(record: TopicRecord): Content;
}

export interface StreamReaderOptions {
  readonly source: StreamSource;
  readonly consumer: QueueConsumer;
  readonly start: number | Promise<number>;
  readonly filter: MessageFilter | undefined;
  /** Called for each delivery. */
  issueReceipt(bodyBytes: number): Receipt;
}

/** One consumer's way through a stream. It never goes back: whatever the answer to a delivery, it only makes room. */
export class StreamReader {
  readonly #options: StreamReaderOptions;
  #backlog: TopicBacklog | undefined;
  /** A consumer that asks for an offset beyond the end waits until the stream gets there. */
  #firstWanted = 0;
  #isBusy = false;
  #isClosed = false;

  constructor(options: StreamReaderOptions) {
    this.#options = options;
    this.#continueAfter(this.#open());
  }

  dispatch(): void {
    if (this.#isBusy || !this.#backlog?.readyCount) return;
    this.#isBusy = true;
    setImmediate(() => {
      this.#isBusy = false;
      try {
        this.#deliverReady();
      } catch (error) {
        this.#fail(error as Error);
      }
    });
  }

  close(): void {
    this.#isClosed = true;
    this.#backlog?.close();
  }

  async #open(): Promise<void> {
    this.#firstWanted = await this.#options.start;
    this.#backlog = await this.#options.source.openReader(this.#firstWanted);
    if (this.#isClosed) this.#backlog.close();
    else this.#backlog.watch(() => this.dispatch());
  }

  #deliverReady(): void {
    const backlog = this.#backlog;
    for (let left = MAX_RECORDS_PER_TURN; left > 0; left--) {
      if (!backlog || this.#isClosed || !this.#options.consumer.hasCredit()) return;
      const record = backlog.head();
      if (record instanceof Promise) this.#continueAfter(record);
      if (record instanceof Promise || !record) return;
      backlog.acknowledgeRange(record.offset, record.offset + 1);
      if (record.offset >= this.#firstWanted) this.#offer(record);
    }
    this.dispatch();
  }

  #offer(record: TopicRecord): void {
    const { source, consumer, filter, issueReceipt } = this.#options;
    const { address, properties, body } = source.contentOf(record);
    if (filter && !filter(properties)) return;
    const content = { address, properties: withOffsetHeader(properties, record.offset), body };
    consumer.deliver({ content, redelivered: false, receipt: issueReceipt(body.length) });
  }

  #continueAfter(work: Promise<void>): void {
    this.#isBusy = true;
    const resume = (): void => {
      this.#isBusy = false;
      this.dispatch();
    };
    work.then(resume, (error: Error) => this.#fail(error));
  }

  #fail(error: Error): void {
    // The deletion of a queue cancels its consumers, which is not a failure.
    if (this.#isClosed || this.#options.source.log.closed) return;
    this.close();
    this.#options.consumer.fail(error);
  }
}
