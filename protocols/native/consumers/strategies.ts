import { chooseActive } from '../../../broker/subscriptions/failover-choice.ts';
import { HashRing, type KeyOwners, SplitRanges, StickyRanges } from '../../../broker/subscriptions/key-owners.ts';
import { Refusal } from '../wire/errors.ts';
import { murmur3 } from '../wire/murmur3.ts';
import type { Consumer } from './consumer.ts';
import type { WireMessage } from './wire-batch.ts';

/** How Key_Shared divides keys among consumers that name no ranges of their own. */
export type AutoSplit = 'consistent-hashing' | 'ranges';

/** Chooses the consumer of each message. A strategy does no I/O, and holds nothing back itself. */
export interface Strategy {
  /** The one consumer that is served, where there is only one. */
  readonly active?: Consumer;
  /** Whether the messages of one batch can belong to several consumers. */
  readonly splitsBatches: boolean;
  /** Throws a `Refusal` if the consumer cannot join. */
  add(consumer: Consumer): void;
  remove(consumer: Consumer): void;
  hasDemand(): boolean;
  /**
   * Asked only while there is demand, and changes nothing. A consumer that it names may have no credit. A number is a
   * key slot, for which the message has to wait.
   */
  route(message: WireMessage): Consumer | number;
  onSent?(consumer: Consumer, messages: readonly WireMessage[]): void;
  /** Its consumer no longer holds the offset. Returns the slot that need not wait any more, if there is one. */
  onSettled?(offset: number): number | undefined;
}

/** Exclusive and Failover. */
export class SingleActive implements Strategy {
  readonly splitsBatches = false;
  active: Consumer | undefined;
  readonly #admitsStandbys: boolean;
  readonly #partition: number | undefined;
  #consumers: Consumer[] = [];

  constructor(admitsStandbys: boolean, partition: number | undefined) {
    this.#admitsStandbys = admitsStandbys;
    this.#partition = partition;
  }

  add(consumer: Consumer): void {
    if (this.active && !this.#admitsStandbys) {
      throw new Refusal('ConsumerBusy', 'the Exclusive subscription has a consumer already');
    }
    this.#choose([...this.#consumers, consumer]);
  }

  remove(consumer: Consumer): void {
    this.#choose(this.#consumers.filter((other) => other !== consumer));
  }

  hasDemand(): boolean {
    return this.active?.hasCredit ?? false;
  }

  route(): Consumer {
    return this.active as Consumer;
  }

  #choose(consumers: Consumer[]): void {
    this.#consumers = consumers;
    this.active = chooseActive(consumers, this.#partition);
  }
}

/** Consumers of the best level that has credit take turns. */
export class Shared implements Strategy {
  readonly splitsBatches = false;
  /** By level, and within a level the one that has waited longest first. */
  #queue: Consumer[] = [];

  add(consumer: Consumer): void {
    const before = this.#queue.findIndex(({ priorityLevel }) => priorityLevel > consumer.priorityLevel);
    this.#queue.splice(before < 0 ? this.#queue.length : before, 0, consumer);
  }

  remove(consumer: Consumer): void {
    this.#queue.splice(this.#queue.indexOf(consumer), 1);
  }

  hasDemand(): boolean {
    return this.#queue.some(({ hasCredit }) => hasCredit);
  }

  route(): Consumer {
    return this.#queue.find(({ hasCredit }) => hasCredit) as Consumer;
  }

  onSent(consumer: Consumer): void {
    this.remove(consumer);
    this.add(consumer);
  }
}

interface Holder {
  readonly consumer: Consumer;
  readonly slot: number;
  unackedCount: number;
}

export function keyOwnersFor(mode: AutoSplit | 'sticky'): KeyOwners<Consumer> {
  if (mode === 'sticky') return new StickyRanges(({ hashRanges }) => hashRanges);
  return mode === 'ranges' ? new SplitRanges() : new HashRing((text) => murmur3(Buffer.from(text)));
}

/**
 * A slot is unacknowledged at one consumer at a time. When it moves, its new owner waits until the old one has settled
 * what it holds of that slot, and all other slots go on.
 */
export class KeyShared implements Strategy {
  readonly splitsBatches = true;
  readonly #owners: KeyOwners<Consumer>;
  readonly #keepsOrder: boolean;
  readonly #holderBySlot = new Map<number, Holder>();
  readonly #holderByOffset = new Map<number, Holder>();
  #consumers: Consumer[] = [];

  constructor(owners: KeyOwners<Consumer>, keepsOrder: boolean) {
    this.#owners = owners;
    this.#keepsOrder = keepsOrder;
  }

  add(consumer: Consumer): void {
    const obstacle = this.#owners.add(consumer);
    if (obstacle) throw new Refusal('ConsumerAssignError', obstacle);
    this.#consumers.push(consumer);
  }

  remove(consumer: Consumer): void {
    this.#owners.remove(consumer);
    this.#consumers = this.#consumers.filter((other) => other !== consumer);
  }

  hasDemand(): boolean {
    return this.#consumers.some(({ hasCredit }) => hasCredit);
  }

  route({ keyHash }: WireMessage): Consumer | number {
    const slot = this.#owners.slotOf(keyHash);
    const owner = this.#owners.ownerOf(slot);
    const holder = this.#holderBySlot.get(slot);
    return owner && (!holder || holder.consumer === owner) ? owner : slot;
  }

  onSent(consumer: Consumer, messages: readonly WireMessage[]): void {
    if (!this.#keepsOrder) return;
    for (const { keyHash, offset } of messages) {
      const slot = this.#owners.slotOf(keyHash);
      const holder = this.#holderBySlot.get(slot) ?? { consumer, slot, unackedCount: 0 };
      if (holder.unackedCount++ === 0) this.#holderBySlot.set(slot, holder);
      this.#holderByOffset.set(offset, holder);
    }
  }

  onSettled(offset: number): number | undefined {
    const holder = this.#holderByOffset.get(offset);
    this.#holderByOffset.delete(offset);
    if (!holder || --holder.unackedCount > 0) return undefined;
    this.#holderBySlot.delete(holder.slot);
    return holder.slot;
  }
}
