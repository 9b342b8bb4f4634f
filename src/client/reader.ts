import { randomUUID } from 'node:crypto';
import { recordId } from '../../protocols/native/messages/message-ids.ts';
import { SubscriptionType } from '../../protocols/native/wire/commands.ts';
import type { MessageIdData } from '../../protocols/native/wire/structures.ts';
import type { Codec } from './codecs.ts';
import { Feed, type FeedContext, idOfPosition, type Position } from './feed.ts';
import type { Delivery } from './incoming.ts';
import type { Attachment } from './link.ts';
import { offsetOf } from './message.ts';
import type { ClientContext, PartitionAddress } from './partitions.ts';
import { Receiver, type ReceiverOptions } from './receiver.ts';

export interface ReaderOptions extends ReceiverOptions {
  /** With an id, the topic's other partitions start at their beginning. */
  readonly start?: Position;
}

/** One partition, read from a position that only the client remembers. */
export class PartitionReader<T> extends Feed<T> {
  #subscription = '';
  /** Where to subscribe: the start, and later the first offset that is still needed. */
  #from: MessageIdData;
  /** Messages below it have been read. Undefined until the broker has said which offset a position means. */
  #nextOffset: number | undefined;
  /** The broker keeps a cursor that was moved, under its name. */
  #hasMoved = false;

  constructor(context: FeedContext<T>, address: PartitionAddress, from: MessageIdData) {
    super(context, address);
    this.#from = from;
  }

  async hasUnread(): Promise<boolean> {
    const { lastOffset } = await this.#positions(await this.link.whenAttached());
    return lastOffset >= (this.#nextOffset ?? 0);
  }

  override taken(delivery: Delivery<T>): void {
    this.#nextOffset = delivery.message.id.offset + 1;
    this.#from = recordId(delivery.resumeOffset);
    super.taken(delivery);
  }

  override async seek(position: Position): Promise<void> {
    await this.link.whenAttached();
    this.#hasMoved = true;
    await super.seek(position);
    await this.link.whenAttached();
  }

  protected override async subscribe(attachment: Attachment): Promise<void> {
    const hasMoved = this.#hasMoved;
    // Otherwise a new name, since the broker may not yet know that the old connection is dead.
    if (!hasMoved) this.#subscription = `reader-${randomUUID()}`;
    await attachment.connection.request('success', (requestId) => ({
      type: 'subscribe',
      topic: this.address.topic,
      subscription: this.#subscription,
      subscriptionType: SubscriptionType.exclusive,
      consumerId: attachment.id,
      requestId,
      durable: false,
      startMessageId: this.#from,
    }));
    if (this.#nextOffset !== undefined && !hasMoved) return;
    // Pinned to an offset, because `latest` would mean a later place after a reconnection.
    this.#nextOffset = (await this.#positions(attachment)).cursorOffset;
    this.#from = recordId(this.#nextOffset);
    this.#hasMoved = false;
  }

  protected override isWanted({ message }: Delivery<T>): boolean {
    return message.id.offset >= (this.#nextOffset ?? 0);
  }

  /** A reader acknowledges nothing. */
  protected override onUseless(): void {}

  async #positions({ connection, id: consumerId }: Attachment): Promise<{ lastOffset: number; cursorOffset: number }> {
    const { lastMessageId: last, markDeletePosition: mark = last } = await connection.request(
      'getLastMessageIdResponse',
      (requestId) => ({ type: 'getLastMessageId', consumerId, requestId }),
    );
    const lastOffset = offsetOf(last) + Math.max(last.batchIndex ?? 0, 0);
    return {
      lastOffset,
      cursorOffset: mark.entryId >= last.entryId ? lastOffset + 1 : Math.floor((mark.entryId + 1) / 2),
    };
  }
}

/** Reads a topic without a subscription. It holds nothing back from retention, and gets each message once, in order. */
export class Reader<T> extends Receiver<T, PartitionReader<T>> {
  static async open<T>(context: ClientContext, options: ReaderOptions, codec: Codec<T>): Promise<Reader<T>> {
    const { start = 'earliest' } = options;
    const startIn = ({ partition, wasAdded }: PartitionAddress): MessageIdData => {
      const applies =
        !wasAdded && !(start instanceof Date) && (typeof start === 'string' || start.partition === partition);
      return idOfPosition(applies ? start : 'earliest');
    };
    const reader = new Reader(
      context,
      options,
      codec,
      (shared, address) => new PartitionReader(shared, address, startIn(address)),
    );
    await reader.start();
    try {
      if (start instanceof Date) await reader.seek(start);
      else if (typeof start !== 'string') reader.feedOf(start.partition);
    } catch (error) {
      await reader.close();
      throw error;
    }
    return reader;
  }

  /** Whether the topic holds a message that this reader has not been given. */
  async hasNext(): Promise<boolean> {
    if (!this.inbox.isEmpty) return true;
    return (await Promise.all(this.feeds.map((feed) => feed.hasUnread()))).includes(true);
  }
}
