import type { Lane, Position } from './lane.ts';
import type { Outcome, Receipt } from './queue-contents.ts';

export interface Settler {
  settle(message: HeldMessage, outcome: Outcome): void;
}

export interface Holder {
  readonly hasLeft: boolean;
  onSettled(count: number): void;
}

/** A message that has been handed out and awaits its outcome. */
export class HeldMessage implements Receipt, Position {
  readonly lane: Lane;
  readonly offset: number;
  readonly bytes: number;
  /** With this one. Only quorum queues count. */
  deliveryCount = 0;
  /** Undefined after `basic.get`. */
  holder: Holder | undefined;
  #settler: Settler | undefined;

  constructor(settler: Settler, lane: Lane, offset: number, bytes: number) {
    this.#settler = settler;
    this.lane = lane;
    this.offset = offset;
    this.bytes = bytes;
  }

  settle(outcome: Outcome): void {
    const settler = this.#settler;
    if (!settler) return;
    this.#settler = undefined;
    settler.settle(this, outcome);
    this.holder?.onSettled(1);
  }
}
