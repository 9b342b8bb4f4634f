import type { Consumer } from './consumer.ts';

/** One MESSAGE. */
interface Delivery {
  readonly consumer: Consumer;
  /** Undefined for a lone record. */
  readonly baseOffset: number | undefined;
  readonly endOffset: number;
  unackedCount: number;
}

/** The keys from `start` to before `end`, found by whichever way is shorter. */
export function keysWithin(map: ReadonlyMap<number, unknown>, start: number, end: number): number[] {
  if (end - start > map.size) return [...map.keys()].filter((key) => key >= start && key < end);
  const found: number[] = [];
  for (let key = start; key < end; key++) if (map.has(key)) found.push(key);
  return found;
}

/** Which consumer holds which offsets. */
export class InFlight {
  readonly #byOffset = new Map<number, Delivery>();
  readonly #byBatch = new Map<number, Delivery>();

  add(consumer: Consumer, start: number, endOffset: number, baseOffset?: number): void {
    const delivery = { consumer, baseOffset, endOffset, unackedCount: endOffset - start };
    for (let offset = start; offset < endOffset; offset++) this.#byOffset.set(offset, delivery);
    if (baseOffset !== undefined) this.#byBatch.set(baseOffset, delivery);
    consumer.unackedCount += delivery.unackedCount;
  }

  /** Returns who held it. */
  remove(offset: number): Consumer | undefined {
    const delivery = this.#byOffset.get(offset);
    if (!delivery) return undefined;
    this.#byOffset.delete(offset);
    if (--delivery.unackedCount === 0 && delivery.baseOffset !== undefined) this.#byBatch.delete(delivery.baseOffset);
    delivery.consumer.unackedCount--;
    return delivery.consumer;
  }

  /** Where a batch ends, if it was sent whole and some of it is still held. */
  endOfBatch(baseOffset: number): number | undefined {
    return this.#byBatch.get(baseOffset)?.endOffset;
  }

  within(start: number, end: number): number[] {
    return keysWithin(this.#byOffset, start, end);
  }

  heldBy(consumer: Consumer, start = 0, end = Number.POSITIVE_INFINITY): number[] {
    if (consumer.unackedCount === 0) return [];
    return this.within(start, end).filter((offset) => this.#byOffset.get(offset)?.consumer === consumer);
  }
}
