import type { Consumer } from './consumer.ts';
import { MAX_OPEN_CHUNKED_MESSAGES } from './limits.ts';
import type { WireMessage } from './wire-batch.ts';

/** Keeps the chunks of a message with the consumer that got the first, even if its key has moved since. */
export class ChunkPins {
  readonly #byUuid = new Map<string, Consumer>();

  consumerOf({ native }: WireMessage): Consumer | undefined {
    const chunk = native.details?.chunk;
    return chunk && this.#byUuid.get(chunk.uuid);
  }

  onSent(consumer: Consumer, { native }: WireMessage): void {
    const chunk = native.details?.chunk;
    if (!chunk) return;
    const pins = this.#byUuid;
    if (chunk.id === chunk.count - 1) pins.delete(chunk.uuid);
    else pins.set(chunk.uuid, consumer);
    if (pins.size > MAX_OPEN_CHUNKED_MESSAGES) pins.delete(pins.keys().next().value as string);
  }

  forget(consumer: Consumer): void {
    for (const [uuid, pinned] of this.#byUuid) if (pinned === consumer) this.#byUuid.delete(uuid);
  }
}
