import { randomBytes } from 'node:crypto';
import { CONFIRM_WINDOW, PREFETCH } from '../load/amqp-flow.ts';
import { RawChannel } from '../load/amqp-wire.ts';
import { ArrivalError } from '../load/arrivals.ts';
import { range } from '../load/bytes.ts';

export const MESSAGE_BYTES = 100;
const NUMBER_BYTES = 4;
/** More than a window, since until a message is confirmed the socket may still be reading its slot. */
const SLOT_COUNT = 4 * CONFIRM_WINDOW;

/** So many messages, each of which is its number and then the random bytes of that number's slot in a ring. */
export class NumberedMessages {
  readonly count: number;
  readonly #bodies = randomBytes(SLOT_COUNT * MESSAGE_BYTES);

  constructor(count: number) {
    this.count = count;
  }

  body(messageNumber: number): Buffer {
    const start = (messageNumber % SLOT_COUNT) * MESSAGE_BYTES;
    const body = Buffer.from(this.#bodies.subarray(start, start + MESSAGE_BYTES));
    body.writeUInt32BE(messageNumber);
    return body;
  }

  /** The number of the message with this body. Throws if there is none. */
  identify(bytes: Buffer, start: number, end: number): number {
    const messageNumber = bytes.readUInt32BE(start);
    const slot = (messageNumber % SLOT_COUNT) * MESSAGE_BYTES;
    const order = this.#bodies.compare(bytes, start + NUMBER_BYTES, end, slot + NUMBER_BYTES, slot + MESSAGE_BYTES);
    if (order !== 0 || messageNumber >= this.count)
      throw new ArrivalError(`Item ${messageNumber} is not what was sent`);
    return messageNumber;
  }

  /** Resolves once all are confirmed. `stamp` may change a message's frames just before they are sent. */
  async publish(
    url: string,
    framesOf: (body: Buffer) => Buffer,
    stamp?: (messageNumber: number, frames: Buffer, bodyStart: number) => void,
  ): Promise<void> {
    const ring = Buffer.concat(range(SLOT_COUNT).map((slot) => framesOf(this.body(slot))));
    const slotBytes = ring.length / SLOT_COUNT;
    const confirmedEarly = new Set<number>();
    let [sent, confirmed] = [0, 0];
    const onConfirm = (tag: number, multiple: boolean): void => {
      if (multiple) while (confirmed < tag) confirmedEarly.delete(++confirmed);
      else if (tag > confirmed) confirmedEarly.add(tag);
      while (confirmedEarly.delete(confirmed + 1)) confirmed++;
    };
    let pump = (): void => {};
    const channel = new RawChannel(url, { onConfirm, afterRead: () => pump() });
    await channel.open();
    await channel.selectConfirms();
    await untilDone(channel, (done) => {
      pump = () => {
        for (const limit = Math.min(this.count, confirmed + CONFIRM_WINDOW); sent < limit; ) {
          const start = (sent % SLOT_COUNT) * slotBytes;
          const end = Math.min(ring.length, start + (limit - sent) * slotBytes);
          for (let body = start + slotBytes - 1 - MESSAGE_BYTES; body < end; body += slotBytes, sent++) {
            ring.writeUInt32BE(sent, body);
            stamp?.(sent, ring, body);
          }
          channel.connection.write(ring.subarray(start, end));
        }
        if (confirmed === this.count) done();
      };
      pump();
    });
    await channel.close();
    channel.connection.destroy();
  }

  /** Consumes and acknowledges until `onMessage` returns true. */
  async consume(
    url: string,
    queue: string,
    onMessage: (messageNumber: number) => boolean,
    silenceMs?: number,
  ): Promise<void> {
    const channel = await this.#receive(url, queue, PREFETCH, onMessage, silenceMs);
    await channel.close();
    channel.connection.destroy();
  }

  /** Takes the queue's first message and leaves it unacknowledged. */
  async peek(url: string, queue: string): Promise<number> {
    let first = -1;
    const channel = await this.#receive(url, queue, 1, (messageNumber) => {
      first = messageNumber;
      return true;
    });
    channel.connection.destroy();
    return first;
  }

  async #receive(
    url: string,
    queue: string,
    prefetch: number,
    onMessage: (messageNumber: number) => boolean,
    silenceMs?: number,
  ): Promise<RawChannel> {
    let onLast = (): void => {};
    const onDelivery = (bytes: Buffer, start: number, end: number): void => {
      if (onMessage(this.identify(bytes, start, end))) onLast();
    };
    const channel = new RawChannel(url, { onDelivery, afterRead: () => {} }, silenceMs);
    await channel.open();
    const finished = untilDone(channel, (done) => {
      onLast = done;
    });
    await Promise.all([finished, channel.consume([queue], prefetch)]);
    return channel;
  }
}

function untilDone({ connection }: RawChannel, begin: (done: () => void) => void): Promise<void> {
  return Promise.race([new Promise<void>(begin), connection.failed]);
}
