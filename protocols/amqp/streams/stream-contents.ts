import type { Clock } from '../../../storage/clock.ts';
import { buildBatch } from '../../../storage/records/batch-builder.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import type { QueueConsumer, QueueContents, QueueSizes, Receipt } from '../queues/queue-contents.ts';
import { AmqpError, preconditionFailed } from '../wire/errors.ts';
import { filterOf } from './filter.ts';
import { STREAM_OFFSET, startOffset } from './start-offset.ts';
import { StreamReader, type StreamSource } from './stream-reader.ts';

export interface StreamContentsOptions {
  readonly source: StreamSource;
  /** Names the queue in refusals. */
  readonly description: string;
  readonly clock: Clock;
  onPolicyChanged?(): void;
}

export function checkStreamConsumer(consumer: QueueConsumer, description: string): void {
  const { prefetch, noAck, arguments: given } = consumer.options;
  if (given.has('x-priority')) {
    throw preconditionFailed(`invalid arg 'x-priority' for ${description} of queue type rabbit_stream_queue`);
  }
  if (prefetch === 0) throw preconditionFailed(`consumer prefetch count is not set for stream ${description}`);
  if (noAck) {
    throw new AmqpError('NOT_IMPLEMENTED', `automatic acknowledgement not supported by stream ${description}`);
  }
}

export function unsupportedByStreams(method: string, description: string): AmqpError {
  return new AmqpError('NOT_IMPLEMENTED', `${method} not supported by stream queues ${description}`);
}

/** A queue that every consumer reads for itself. Only retention removes messages. */
export class StreamContents implements QueueContents {
  readonly #options: StreamContentsOptions;
  readonly #readers = new Map<QueueConsumer, StreamReader>();
  readonly #unwatch: (() => void) | undefined;
  #unacknowledgedCount = 0;
  #unacknowledgedBytes = 0;

  constructor(options: StreamContentsOptions) {
    const { log } = options.source;
    this.#options = options;
    // The count of another broker's log stays current only while it is watched.
    this.#unwatch = log.catchUp && log.watch(() => {});
  }

  get sources(): StreamSource[] {
    return [this.#options.source];
  }

  get readyCount(): number {
    const { log } = this.#options.source;
    return log.stableOffset - log.startOffset;
  }

  get unacknowledgedCount(): number {
    return this.#unacknowledgedCount;
  }

  /** The ready bytes are as stored, with the properties, since that is what a stream's size limit counts. */
  async sizes(): Promise<QueueSizes> {
    return { readyBytes: this.#options.source.log.sizeBytes, unacknowledgedBytes: this.#unacknowledgedBytes };
  }

  refresh(): Promise<unknown> | undefined {
    return this.#options.source.log.catchUp?.();
  }

  onPolicyChanged(): void {
    this.#options.onPolicyChanged?.();
  }

  /** A stream keeps every message as durably as a persistent one, whatever its delivery mode. */
  append(records: readonly NewRecord[], _hasPersistent: boolean, mustSync: boolean): Promise<unknown> {
    return this.#options.source.log.append(buildBatch(records), mustSync ? 'fsync' : undefined);
  }

  /** `offset` takes the place of the one that the consumer has asked for. */
  addConsumer(consumer: QueueConsumer, offset?: number): void {
    const { source, description, clock } = this.#options;
    const given = consumer.options.arguments;
    checkStreamConsumer(consumer, description);
    const filter = filterOf(given, description);
    const start = offset ?? startOffset(given.get(STREAM_OFFSET), source.log, clock.nowMs(), description);
    const issueReceipt = (bodyBytes: number): Receipt => this.#issueReceipt(bodyBytes);
    this.#readers.set(consumer, new StreamReader({ source, consumer, start, filter, issueReceipt }));
  }

  removeConsumer(consumer: QueueConsumer): void {
    this.#readers.get(consumer)?.close();
    this.#readers.delete(consumer);
  }

  isActive(): boolean {
    return true;
  }

  dispatch(): void {
    for (const reader of this.#readers.values()) reader.dispatch();
  }

  async take(): Promise<never> {
    throw unsupportedByStreams('basic.get', this.#options.description);
  }

  async purge(): Promise<never> {
    throw unsupportedByStreams('queue.purge', this.#options.description);
  }

  /** A stream stores no outcomes. */
  async flush(): Promise<void> {}

  async stop(): Promise<void> {
    this.#unwatch?.();
    for (const consumer of this.#readers.keys()) this.removeConsumer(consumer);
  }

  #issueReceipt(bodyBytes: number): Receipt {
    this.#unacknowledgedCount++;
    this.#unacknowledgedBytes += bodyBytes;
    return {
      bytes: bodyBytes,
      settle: (): void => {
        this.#unacknowledgedCount--;
        this.#unacknowledgedBytes -= bodyBytes;
      },
    };
  }
}
