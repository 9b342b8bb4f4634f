import { PREFETCH } from './amqp-flow.ts';
import { publishFrames, RawChannel } from './amqp-wire.ts';
import type { PacedFlow } from './latency-flow.ts';
import type { PacedClients } from './latency-pacer.ts';

/** Counts each publish once, though confirms may come out of order and a `multiple` one may cover those that did. */
export class ConfirmCounter {
  readonly #early = new Set<number>();
  #through = 0;

  /** Returns how many publishes this is the first confirm of. */
  add(tag: number, multiple: boolean): number {
    const before = this.#through + this.#early.size;
    if (multiple || tag === this.#through + 1) while (this.#through < tag) this.#early.delete(++this.#through);
    else if (tag > this.#through) this.#early.add(tag);
    while (this.#early.delete(this.#through + 1)) this.#through++;
    return this.#through + this.#early.size - before;
  }
}

/** Persistent messages with confirms, for which the publisher never waits. */
export async function connectPacedAmqp(url: string, queue: string, flow: PacedFlow): Promise<PacedClients> {
  const frames = publishFrames(queue, Buffer.alloc(flow.messageBytes));
  const confirms = new ConfirmCounter();
  const afterRead = (): void => {};
  const publisher = new RawChannel(url, {
    onConfirm: (tag, multiple) => flow.acknowledge(confirms.add(tag, multiple)),
    afterRead,
  });
  const consumer = new RawChannel(url, {
    onDelivery: (bytes, start, end) => flow.deliver(bytes, start, end, performance.now()),
    afterRead,
  });
  const channels = [publisher, consumer];
  await Promise.all(channels.map((channel) => channel.open()));
  await Promise.all([publisher.selectConfirms(), consumer.consume([queue], PREFETCH)]);
  const failed = Promise.race(channels.map(({ connection }) => connection.failed));
  failed.catch(() => {});
  let sent = 0;
  return {
    send: () => {
      if (sent === flow.released) return;
      const bytes = Buffer.allocUnsafe((flow.released - sent) * frames.length).fill(frames);
      for (let end = frames.length; end <= bytes.length; end += frames.length) {
        flow.writeBody(sent++, bytes, end - 1 - flow.messageBytes);
      }
      publisher.connection.write(bytes);
    },
    failed,
    close: async () => {
      await Promise.all(channels.map((channel) => channel.close()));
      for (const { connection } of channels) connection.destroy();
    },
  };
}
