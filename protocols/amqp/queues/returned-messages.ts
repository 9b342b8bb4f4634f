import type { StoredRecord } from '../../../storage/records/record.ts';
import { Fifo } from './fifo.ts';
import type { Position } from './lane.ts';

interface Returned {
  readonly position: Position;
  /** It waits until its lane has been claimed up to here. */
  readonly behindOffset: number;
}

/**
 * What consumers have given back to a quorum queue. These leave in the order in which they came back, so they stay
 * claimed in their lanes, which know only the order of offsets.
 */
export class ReturnedMessages {
  bytes = 0;
  readonly #front = new Fifo<Returned>();
  readonly #back = new Fifo<Returned>();
  #loaded: { readonly position: Position; readonly record: StoredRecord } | undefined;

  get count(): number {
    return this.#front.length + this.#back.length;
  }

  add(position: Position, place: 'front' | 'back'): void {
    this.bytes += position.bytes;
    if (place === 'front') this.#front.push({ position, behindOffset: 0 });
    else this.#back.push({ position, behindOffset: position.lane.endOffset });
  }

  /** The one that is next in the queue, if it is one of these. */
  next(): Position | undefined {
    const returned = this.#front.first ?? this.#back.first;
    if (!returned) return undefined;
    const { lane } = returned.position;
    return lane.claimedEnd >= returned.behindOffset || lane.backlog.readyCount === 0 ? returned.position : undefined;
  }

  /** After a promise has settled, start again from `next`. */
  recordOf(position: Position): StoredRecord | Promise<void> {
    if (this.#loaded?.position === position) return this.#loaded.record;
    return position.lane.read(position.offset).then((record) => {
      if (this.next() !== position) return;
      if (record) this.#loaded = { position, record };
      else this.#dropFirst();
    });
  }

  /** Takes out the one that `next` named. */
  shift(): Position | undefined {
    const position = (this.#front.shift() ?? this.#back.shift())?.position;
    this.bytes -= position?.bytes ?? 0;
    this.#loaded = undefined;
    return position;
  }

  positions(): Position[] {
    return [...this.#front.items(), ...this.#back.items()].map(({ position }) => position);
  }

  /** Takes some of `positions` out of the queue for good. */
  drop(doomed: ReadonlySet<Position>): void {
    for (const line of [this.#front, this.#back]) line.keep(({ position }) => !doomed.has(position));
    for (const position of doomed) {
      this.bytes -= position.bytes;
      position.lane.acknowledge(position);
    }
  }

  purge(): number {
    const { count } = this;
    while (this.count > 0) this.#dropFirst();
    return count;
  }

  #dropFirst(): void {
    const position = this.shift();
    position?.lane.acknowledge(position);
  }
}
