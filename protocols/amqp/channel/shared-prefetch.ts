import { WaitingLine } from '../connection/waiting-line.ts';

/**
 * The limits on all of a channel's consumers together: the broker's own ceiling, and the one that `basic.qos` with
 * `global` sets and can change at any time. As in RabbitMQ, the latter covers only the consumers of classic queues.
 */
export class SharedPrefetch {
  readonly waiting = new WaitingLine();
  readonly #ceiling: number;
  #limit = Number.POSITIVE_INFINITY;
  #count = 0;
  #classicCount = 0;
  #onCeiling: (() => void) | undefined;

  /** Calls back the first time that the ceiling is reached. */
  constructor(ceiling: number, onCeiling: () => void) {
    this.#ceiling = ceiling;
    this.#onCeiling = onCeiling;
  }

  /** Whether the client has set a limit. */
  get isSet(): boolean {
    return Number.isFinite(this.#limit);
  }

  /** Zero if the client has set none. */
  get limit(): number {
    return this.isSet ? this.#limit : 0;
  }

  isReached(isClassic: boolean): boolean {
    return this.#count >= this.#ceiling || (isClassic && this.#classicCount >= this.#limit);
  }

  /** Zero leaves only the ceiling. */
  setLimit(limit: number): void {
    this.#limit = limit || Number.POSITIVE_INFINITY;
    this.waiting.wakeAll();
  }

  /** How many more deliveries both limits allow. */
  credit(isClassic: boolean): number {
    const underCeiling = this.#ceiling - this.#count;
    return isClassic ? Math.min(underCeiling, this.#limit - this.#classicCount) : underCeiling;
  }

  add(isClassic: boolean, count: number): void {
    if (isClassic) this.#classicCount += count;
    this.#count += count;
    if (this.#count < this.#ceiling) return;
    this.#onCeiling?.();
    this.#onCeiling = undefined;
  }

  remove(isClassic: boolean, count: number): void {
    this.#count -= count;
    if (isClassic) this.#classicCount -= count;
    const wasAtCeiling = this.#count < this.#ceiling && this.#count + count >= this.#ceiling;
    const wasAtLimit = isClassic && this.#classicCount < this.#limit && this.#classicCount + count >= this.#limit;
    if (wasAtCeiling || wasAtLimit) this.waiting.wakeAll();
  }
}
