import type { Session } from '../connection/session.ts';
import { AmqpError, asAmqpError, NO_METHOD } from '../wire/errors.ts';
import type { MessageFrames } from '../wire/message-frames.ts';
import type { Channel } from './channel.ts';
import { ChannelSlot } from './channel-slot.ts';

/** The channels of one open connection. */
export class Channels {
  readonly #session: Session;
  readonly #slots = new Map<number, ChannelSlot>();

  constructor(session: Session) {
    this.#session = session;
  }

  list(): Channel[] {
    return [...this.#slots.values()].flatMap((slot) => slot.channel ?? []);
  }

  onFrame(type: number, number: number, buffer: Buffer, start: number, end: number): void {
    const slot = this.#slots.get(number) ?? this.#addSlot(number);
    slot.onFrame(type, buffer, start, end);
  }

  onMessage(frames: MessageFrames): boolean {
    return this.#slots.get(frames.channel)?.onMessage(frames) ?? false;
  }

  /** Lets every channel finish what it has received, then deletes the exclusive queues. Never rejects. */
  async close(): Promise<void> {
    const session = this.#session;
    session.isClosing = true;
    session.output.waiting.wakeAll();
    await Promise.all([...this.#slots.values()].map((slot) => slot.close()));
    try {
      await Promise.all([...session.exclusiveQueues].map((queue) => session.virtualHost.deleteQueue(queue)));
    } catch (error) {
      session.fail(asAmqpError(error), NO_METHOD);
    }
  }

  #addSlot(number: number): ChannelSlot {
    const { maxChannels } = this.#session;
    if (this.#slots.size >= maxChannels) {
      const detail = `number of channels opened (${this.#slots.size}) has reached the negotiated channel_max (${maxChannels})`;
      throw new AmqpError('NOT_ALLOWED', detail);
    }
    const slot = new ChannelSlot(number, this.#session, () => this.#slots.delete(number));
    this.#slots.set(number, slot);
    return slot;
  }
}
