import { StorageError } from '../../../../storage/errors.ts';
import { ErrorCode } from '../../error-codes.ts';
import { Refusal } from '../../refusal.ts';
import type { TransactionalProducer } from '../../transaction-seams.ts';
import type { MarkerOrder } from '../markers.ts';
import { NOT_ADDED, type WriteTarget } from '../transaction.ts';

export const MOVED = new Refusal(ErrorCode.NotCoordinator, 'another broker owns the partition or group');

export interface CoordinatorLink {
  /** Resolves to the serial of the producer's open transaction, if that includes the target. */
  verifyWrite(producer: TransactionalProducer, target: WriteTarget): Promise<number | Refusal>;
  isMarkerOwed(order: MarkerOrder): Promise<boolean>;
}

/** To be called in the same step as the write that was verified. */
export type Guard = () => Refusal | undefined;

/** One producer's dealings with one target between two markers. */
interface Span {
  verified?: TransactionalProducer & { readonly serial: number };
}

function keyOf(producerId: number, target: WriteTarget): string {
  return 'groupId' in target
    ? `${producerId}/${target.groupId}`
    : `${producerId}:${target.topicId}/${target.partition}`;
}

/**
 * What the partitions and groups of one bundle know of the transactions that are open in them, during one tenure.
 *
 * A coordinator's answer may be out of date when it arrives. So a span is made before the coordinator is asked, a marker
 * removes it, and an answer counts only if its span is still there (the verification guard of KIP-890). A span lasts only
 * while a call or a transaction is open.
 */
export class OpenTransactions {
  readonly #link: CoordinatorLink;
  readonly #spans = new Map<string, Span>();
  #isClosed = false;

  constructor(link: CoordinatorLink) {
    this.#link = link;
  }

  /** Asks the coordinator only for a transaction's first write to the target. */
  admit(producer: TransactionalProducer, target: WriteTarget): Guard | Promise<Guard | Refusal> {
    const key = keyOf(producer.producerId, target);
    const span = this.#spans.get(key);
    const isKnown =
      span?.verified?.producerEpoch === producer.producerEpoch &&
      span.verified.transactionalId === producer.transactionalId;
    return isKnown ? this.#guard(key, span) : this.#verify(key, producer, target);
  }

  /** Calls `write`, which must take its place among the target's writes at once, unless the marker comes too late. */
  async end(order: MarkerOrder, write: () => Promise<void>): Promise<void> {
    const key = keyOf(order.marker.producerId, order.target);
    while (!this.#isClosed) {
      const span = this.#spanOf(key);
      // What the last owner left open may be the producer's next transaction.
      const isOwed = span.verified !== undefined || (await this.#isOwed(key, span, order));
      if (!isOwed) return;
      if (this.#spans.get(key) !== span) continue;
      if (span.verified && span.verified.serial > order.serial) return;
      this.#spans.delete(key);
      return write();
    }
    throw new StorageError('NOT_OWNER', 'the partition or group has moved');
  }

  close(): void {
    this.#isClosed = true;
    this.#spans.clear();
  }

  async #verify(key: string, producer: TransactionalProducer, target: WriteTarget): Promise<Guard | Refusal> {
    while (!this.#isClosed) {
      const span = this.#spanOf(key);
      const serial = await this.#link.verifyWrite(producer, target);
      if (serial instanceof Refusal) {
        this.#dropIfUnused(key, span);
        return serial;
      }
      // Otherwise a marker has passed, which may have been this transaction's or a repeat of the last one's.
      if (this.#spans.get(key) === span) {
        span.verified = { ...producer, serial };
        return this.#guard(key, span);
      }
    }
    return MOVED;
  }

  async #isOwed(key: string, span: Span, order: MarkerOrder): Promise<boolean> {
    let isOwed = false;
    try {
      isOwed = await this.#link.isMarkerOwed(order);
      return isOwed;
    } finally {
      if (!isOwed) this.#dropIfUnused(key, span);
    }
  }

  #guard(key: string, span: Span): Guard {
    return () => {
      if (this.#isClosed) return MOVED;
      return this.#spans.get(key) === span ? undefined : NOT_ADDED;
    };
  }

  #spanOf(key: string): Span {
    const span = this.#spans.get(key) ?? {};
    this.#spans.set(key, span);
    return span;
  }

  #dropIfUnused(key: string, span: Span): void {
    if (!span.verified && this.#spans.get(key) === span) this.#spans.delete(key);
  }
}
