import { recordId } from '../../protocols/native/messages/message-ids.ts';
import { decodeContent, type Frame } from '../../protocols/native/wire/frames.ts';
import type { MessageIdData } from '../../protocols/native/wire/structures.ts';
import { SerialQueue } from '../../storage/serial-queue.ts';
import type { Cluster } from './cluster.ts';
import type { Codec } from './codecs.ts';
import { asClientError, ClientError, oneOf, wholeNumber } from './errors.ts';
import type { Inbox, Source } from './inbox.ts';
import { type Delivery, Unpacker } from './incoming.ts';
import { type Attachment, Link } from './link.ts';
import { type MessageId, offsetOf } from './message.ts';
import type { PartitionAddress } from './partitions.ts';

const ENDS = { earliest: { ledgerId: -1, entryId: -1 }, latest: { ledgerId: 2 ** 63, entryId: 2 ** 63 } };

/** An id names the first message to be read, and a date the first that was published at or after it. */
export type Position = keyof typeof ENDS | MessageId | Date;

export function idOfPosition(position: Exclude<Position, Date>): MessageIdData {
  if (typeof position === 'string') return oneOf('a position', ENDS, position);
  return recordId(wholeNumber('an offset', position.offset, 0, 2 ** 51));
}

export interface FeedContext<T> {
  readonly cluster: Cluster;
  readonly inbox: Inbox<T>;
  readonly codec: Codec<T>;
  readonly queueSize: number;
}

/** One partition's flow of messages into an inbox. The broker sends only as many as the application has made room for. */
export abstract class Feed<T> implements Source<T> {
  readonly address: PartitionAddress;
  protected readonly link: Link;
  /** Rises when everything unacknowledged is asked for again, so that what was already on its way can be told apart. */
  protected epoch = 0;
  readonly #context: FeedContext<T>;
  readonly #unpacking = new SerialQueue();
  #unpacker: Unpacker<T>;
  #spentPermits = 0;
  #seeking: Attachment | undefined;

  constructor(context: FeedContext<T>, address: PartitionAddress) {
    this.address = address;
    this.#context = context;
    this.#unpacker = this.#newUnpacker();
    this.link = new Link(context.cluster, address.topic, {
      open: (attachment) => this.subscribe(attachment),
      attached: (attachment) => {
        this.#spentPermits = 0;
        attachment.connection.send({ type: 'flow', consumerId: attachment.id, permits: context.queueSize });
      },
      receive: (frame, attachment) => this.#receive(frame, attachment),
      detached: () => this.discardQueued(),
      failed: (error, isFinal) => isFinal && context.inbox.fail(error),
      closeCommand: (consumerId, requestId) => ({ type: 'closeConsumer', consumerId, requestId }),
    });
  }

  protected abstract subscribe(attachment: Attachment): Promise<void>;
  protected abstract isWanted(delivery: Delivery<T>): boolean;
  protected abstract onUseless(offsets: readonly number[]): void;

  open(): Promise<void> {
    return this.link.open();
  }

  close(): Promise<void> {
    this.discardQueued();
    return this.link.close();
  }

  taken(_delivery: Delivery<T>): void {
    this.#refund(1);
  }

  /** The broker closes the subscription's consumers, and each comes back to the new position. */
  async seek(position: Position): Promise<void> {
    const target =
      position instanceof Date
        ? { publishTime: wholeNumber('a date', position.getTime(), 0, 2 ** 53) }
        : { messageId: idOfPosition(position) };
    const attachment = await this.link.whenAttached();
    this.#seeking = attachment;
    this.discardQueued();
    try {
      await attachment.connection.request('success', (requestId) => ({
        type: 'seek',
        consumerId: attachment.id,
        requestId,
        ...target,
      }));
    } finally {
      if (this.link.current === attachment) this.link.restart();
    }
  }

  protected discardQueued(): void {
    this.#unpacker = this.#newUnpacker();
    this.#refund(this.#context.inbox.drop(this));
  }

  #newUnpacker(): Unpacker<T> {
    return new Unpacker(this.address.partition, this.#context.codec, (offsets) => this.onUseless(offsets));
  }

  #refund(permits: number): void {
    this.#spentPermits += permits;
    const attachment = this.link.current;
    if (!attachment || this.#spentPermits < this.#context.queueSize / 2) return;
    attachment.connection.send({ type: 'flow', consumerId: attachment.id, permits: this.#spentPermits });
    this.#spentPermits = 0;
  }

  #receive({ command, content: encoded }: Frame, attachment: Attachment): void {
    if (command.type !== 'message' || attachment === this.#seeking) return;
    const content = decodeContent(encoded);
    const unpacker = this.#unpacker;
    const isStale = (command.consumerEpoch ?? this.epoch) < this.epoch;
    const isChunk = (content.metadata.numChunks ?? 1) > 1;
    const work = async (): Promise<void> => {
      const deliveries = await (isStale ? this.#newUnpacker() : unpacker).unpack(command, content);
      if (this.link.current !== attachment) return;
      const wanted =
        isStale || unpacker !== this.#unpacker ? [] : deliveries.filter((delivery) => this.isWanted(delivery));
      // Each chunk costs a permit. What reaches the inbox is refunded when it is taken.
      this.#refund((isChunk ? 1 : deliveries.length) - wanted.length);
      for (const delivery of wanted) this.#context.inbox.add(this, delivery);
    };
    this.#unpacking.run(work).catch((cause: unknown) => {
      const { partition } = this.address;
      const place = `offset ${offsetOf(command.messageId)} of partition ${partition}`;
      this.#context.inbox.fail(
        new ClientError(asClientError(cause).code, `the message at ${place} cannot be read`, { cause }),
      );
    });
  }
}
