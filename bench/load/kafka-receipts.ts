import { ArrivalError, Arrivals } from './arrivals.ts';
import { range, readCounter } from './bytes.ts';
import { BatchField } from './kafka-wire.ts';

/** One reading of a topic from its start. */
export interface ReadCheck {
  onBatch(partition: number, batch: Buffer): void;
  /** Throws unless everything acknowledged has been seen. */
  verify(): void;
}

/** Which batch the broker said it stored at which offset. Every batch has the same number of records. */
export class Receipts {
  readonly #recordsPerBatch: number;
  readonly #partitions: Map<number, Buffer>[];

  constructor(partitionCount: number, recordsPerBatch: number) {
    this.#recordsPerBatch = recordsPerBatch;
    this.#partitions = range(partitionCount).map(() => new Map());
  }

  get messages(): number {
    return this.#partitions.reduce((sum, batches) => sum + batches.size, 0) * this.#recordsPerBatch;
  }

  /** The offset after the last record acknowledged. */
  endOffset(partition: number): number {
    return (this.#partitions[partition]?.size ?? 0) * this.#recordsPerBatch;
  }

  add(partition: number, baseOffset: number, batch: Buffer): void {
    const batches = this.#partitions[partition];
    if (batches === undefined || batches.has(baseOffset)) {
      throw new ArrivalError(`Offset ${baseOffset} of partition ${partition} was acknowledged but was not free`);
    }
    batches.set(baseOffset, batch);
  }

  startReading(): ReadCheck {
    const arrivals = new Arrivals(this.#partitions.length);
    return {
      onBatch: (partition, batch) => {
        const baseOffset = readCounter(batch, BatchField.baseOffset);
        const sent = this.#partitions[partition]?.get(baseOffset);
        const intact = sent !== undefined && isSameBatch(sent, batch);
        arrivals.record(partition, baseOffset / this.#recordsPerBatch, intact);
      },
      verify: () => arrivals.verify((partition) => this.#partitions[partition]?.size ?? 0),
    };
  }
}

/**
 * What arrived while the producers were still running. A batch can reach a consumer before its receipt reaches the
 * producer, so it is judged afterwards. Producers repeat a few batches, and one copy of each is kept.
 */
export class EarlyArrivals {
  readonly #copies = new Map<number, Buffer[]>();
  readonly #arrived: { partition: number; baseOffset: number; copy: Buffer }[] = [];

  add(partition: number, batch: Buffer): void {
    this.#arrived.push({ partition, baseOffset: readCounter(batch, BatchField.baseOffset), copy: this.#copyOf(batch) });
  }

  verify(check: ReadCheck): void {
    for (const { partition, baseOffset, copy } of this.#arrived) {
      copy.writeBigInt64BE(BigInt(baseOffset), BatchField.baseOffset);
      check.onBatch(partition, copy);
    }
    check.verify();
  }

  #copyOf(batch: Buffer): Buffer {
    const checksum = batch.readInt32BE(BatchField.checksum);
    const copies = this.#copies.get(checksum) ?? [];
    const known = copies.find((copy) => isSameBatch(copy, batch));
    if (known) return known;
    const copy = Buffer.from(batch);
    this.#copies.set(checksum, [...copies, copy]);
    return copy;
  }
}

function isSameBatch(sent: Buffer, read: Buffer): boolean {
  return sent.compare(read, BatchField.checksum, read.length, BatchField.checksum) === 0;
}
