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
        const intact = sent?.compare(batch, BatchField.checksum, batch.length, BatchField.checksum) === 0;
        arrivals.record(partition, baseOffset / this.#recordsPerBatch, intact);
      },
      verify: () => arrivals.verify((partition) => this.#partitions[partition]?.size ?? 0),
    };
  }
}
