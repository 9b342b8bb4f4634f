import { HeldMessage, type Holder, type Settler } from './held-message.ts';
import type { Lane, Stretch } from './lane.ts';
import type { Outcome, Receipt } from './queue-contents.ts';

export interface RunSettler extends Settler {
  acknowledgeRun(run: Stretch): void;
}

/** Neighbours in a lane that were handed to one consumer together. Any part of them can be settled by itself. */
export class HeldRun implements Receipt, Stretch {
  readonly lane: Lane;
  readonly offset: number;
  readonly sizes: readonly number[];
  readonly bytes: number;
  holder: Holder | undefined;
  #settler: RunSettler | undefined;

  constructor(settler: RunSettler | undefined, lane: Lane, offset: number, sizes: readonly number[]) {
    this.#settler = settler;
    this.lane = lane;
    this.offset = offset;
    this.sizes = sizes;
    let bytes = 0;
    for (const size of sizes) bytes += size;
    this.bytes = bytes;
  }

  part(first: number, count: number): Receipt {
    const part = new HeldRun(this.#settler, this.lane, this.offset + first, this.sizes.slice(first, first + count));
    part.holder = this.holder;
    return part;
  }

  settle(outcome: Outcome): void {
    const settler = this.#settler;
    if (!settler) return;
    this.#settler = undefined;
    if (outcome === 'acknowledged') {
      settler.acknowledgeRun(this);
      this.holder?.onSettled(this.sizes.length);
      return;
    }
    for (const [index, bytes] of this.sizes.entries()) {
      const message = new HeldMessage(settler, this.lane, this.offset + index, bytes);
      message.holder = this.holder;
      message.settle(outcome);
    }
  }
}
