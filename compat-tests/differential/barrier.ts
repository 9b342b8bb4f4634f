import type { ChannelModel, ConfirmChannel } from 'amqplib';
import type { Outcome } from './operations.ts';

const NOT_FOUND = 404;

/** Makes round trips through the queues of a sequence, on a channel of its own. */
export class QueueBarrier {
  readonly #connection: ChannelModel;
  readonly #queues = new Set<string>();
  #channel: ConfirmChannel | undefined;
  #quorumMarker: string | undefined;

  constructor(connection: ChannelModel) {
    this.#connection = connection;
  }

  /** A dead letter from one quorum queue shows in the next only after a write for each. */
  get extraPasses(): number {
    return this.#quorumMarker ? 2 : 0;
  }

  watch(queue: string): void {
    this.#queues.add(queue);
  }

  /**
   * A quorum queue answers a declare at once, but acts on an ack only when that is on disk. All quorum queues share a
   * write-ahead log, so a confirm from another one means that what came before has been written too.
   */
  async waitForQuorumWritesThrough(marker: string): Promise<void> {
    await (await this.#open()).assertQueue(marker, { arguments: { 'x-queue-type': 'quorum' } });
    this.#quorumMarker = marker;
  }

  /** Gives the counts of each queue that exists. */
  async pass(): Promise<Outcome> {
    const counts: Outcome = {};
    for (const queue of this.#queues) {
      try {
        const { messageCount, consumerCount } = await (await this.#open()).checkQueue(queue);
        counts[`queue ${queue}`] = [{ messageCount, consumerCount }];
      } catch (error) {
        if ((error as { code?: number }).code !== NOT_FOUND) throw error;
        this.#channel = undefined;
        this.#queues.delete(queue);
      }
    }
    if (this.#quorumMarker) {
      const channel = await this.#open();
      channel.sendToQueue(this.#quorumMarker, Buffer.alloc(0));
      await channel.waitForConfirms();
    }
    return counts;
  }

  async #open(): Promise<ConfirmChannel> {
    // The call that was refused reports the error.
    this.#channel ??= (await this.#connection.createConfirmChannel()).on('error', () => {});
    return this.#channel;
  }
}
