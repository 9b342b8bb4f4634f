import type { ReachedLog } from '../../../broker/topics/reached-log.ts';
import type { TopicBacklog } from '../../../broker/topics/topic-subscriptions.ts';

interface Partition {
  readonly log: ReachedLog;
  readonly backlog: TopicBacklog;
  readonly endOffset: number;
}

/** The body bytes that are ready in a partition. Other protocols' batches carry no running total, so they are read. */
export class ReadyBytes {
  readonly #partition: Partition;
  readonly #openReader: (offset: number) => Promise<TopicBacklog>;
  /** Of the ready records below `#countedEnd`. */
  #bytes = 0;
  #countedEnd = 0;
  #knownStart = 0;
  #knownSize = 0;
  /** Rises whenever the count starts anew, which ends a measurement under way. */
  #generation = 0;
  #measuring: Promise<void> | undefined;

  constructor(partition: Partition, openReader: (offset: number) => Promise<TopicBacklog>) {
    this.#partition = partition;
    this.#openReader = openReader;
  }

  /** From the average size of a stored record. */
  get estimate(): number {
    const { log, backlog } = this.#partition;
    return Math.round((backlog.readyCount * log.sizeBytes) / Math.max(log.endOffset - log.startOffset, 1));
  }

  /** Undefined until `measure` has seen the newest records. */
  get exact(): number | undefined {
    const { log, backlog, endOffset } = this.#partition;
    // Compaction and deletion take records that were counted.
    if (log.sizeBytes < this.#knownSize || log.startOffset !== this.#knownStart) this.forget();
    [this.#knownSize, this.#knownStart] = [log.sizeBytes, log.startOffset];
    if (backlog.readyCount === 0) {
      this.forget();
      this.#countedEnd = endOffset;
    }
    return this.#countedEnd >= endOffset ? this.#bytes : undefined;
  }

  /** A record has become ready, or ceased to be. */
  change(offset: number, bytes: number): void {
    if (offset < this.#countedEnd) this.#bytes += bytes;
  }

  forget(): void {
    this.#bytes = 0;
    this.#countedEnd = 0;
    this.#generation++;
  }

  measure(): Promise<void> {
    this.#measuring ??= this.#measure().finally(() => {
      this.#measuring = undefined;
    });
    return this.#measuring;
  }

  async #measure(): Promise<void> {
    const partition = this.#partition;
    const generation = this.#generation;
    const reader = await this.#openReader(Math.max(this.#countedEnd, partition.backlog.floor));
    try {
      while (generation === this.#generation) {
        const record = reader.head();
        if (record instanceof Promise) {
          await record;
        } else if (record && record.offset < partition.endOffset) {
          if (partition.backlog.isReady(record.offset)) this.#bytes += record.value?.length ?? 0;
          this.#countedEnd = record.offset + 1;
          reader.acknowledgeRange(record.offset, record.offset + 1);
        } else {
          this.#countedEnd = partition.endOffset;
          return;
        }
      }
    } finally {
      reader.close();
    }
  }
}
