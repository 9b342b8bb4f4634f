import { randomBytes, randomInt } from 'node:crypto';
import { ArrivalError } from '../load/arrivals.ts';
import { range } from '../load/bytes.ts';
import type { ReadCheck } from '../load/kafka-receipts.ts';
import type { Topic } from '../load/kafka-topic.ts';
import {
  BatchField,
  connectKafka,
  encodeBatch,
  isSealed,
  NO_CODEC,
  parseProduceResponse,
  produceRequest,
  recordsPerBatch,
  resealBatch,
  valueEnd,
} from '../load/kafka-wire.ts';

const VALUE_BYTES = 1024;
const KEY_BYTES = 16;
/** The value's length lies between it and the key, whose last four bytes are its number. */
const KEY_NUMBER_BEFORE_VALUE = 2 + 4;
const RECORDS_PER_BATCH = recordsPerBatch(VALUE_BYTES + KEY_BYTES);
/** As many as Headrace starts at once, since filling is not what is measured. */
const REQUESTS_IN_FLIGHT = 64;
const MAX_RESPONSE_BYTES = 1024;

/**
 * The records of a topic to be compacted. Each takes one of half as many keys at random, so a little under half survive
 * and nearly every batch has to be rebuilt. A value is the record's offset, followed by random bytes.
 */
export class KeyedLog {
  readonly batchCount: number;
  readonly #keys: Uint32Array;
  readonly #template: Buffer;
  readonly #value = randomBytes(VALUE_BYTES);

  constructor(sizeBytes: number) {
    this.batchCount = Math.ceil(sizeBytes / VALUE_BYTES / RECORDS_PER_BATCH);
    const length = this.batchCount * RECORDS_PER_BATCH;
    this.#keys = Uint32Array.from({ length }, () => randomInt(Math.ceil(length / 2)));
    const repeat = (bytes: Buffer): Buffer[] => range(RECORDS_PER_BATCH).map(() => bytes);
    this.#template = encodeBatch(repeat(this.#value), NO_CODEC, repeat(Buffer.alloc(KEY_BYTES, 'key-')));
  }

  batch(batchNumber: number): Buffer {
    const batch = Buffer.from(this.#template);
    for (let index = 0; index < RECORDS_PER_BATCH; index++) {
      const offset = batchNumber * RECORDS_PER_BATCH + index;
      const start = valueEnd(batch, index) - VALUE_BYTES;
      batch.writeUInt32BE(this.#keys[offset] as number, start - KEY_NUMBER_BEFORE_VALUE);
      batch.writeUInt32BE(offset, start);
    }
    resealBatch(batch);
    return batch;
  }

  /** Expects the latest record of each key, in order and intact, and nothing else. */
  expectCompacted(): ReadCheck {
    const latest = new Map(Array.from(this.#keys, (key, offset) => [key, offset]));
    const survivors = Uint32Array.from(latest.values()).sort();
    let arrived = 0;
    return {
      onBatch: (_partition, batch) => {
        if (!isSealed(batch)) throw new ArrivalError('A compacted batch fails its checksum');
        for (let index = 0; index < batch.readInt32BE(BatchField.recordCount); index++) {
          const start = valueEnd(batch, index) - VALUE_BYTES;
          const [offset, due] = [batch.readUInt32BE(start), survivors[arrived++]];
          if (offset !== due) throw new ArrivalError(`Record ${offset} arrived when ${due} was due`);
          const hasKey = batch.readUInt32BE(start - KEY_NUMBER_BEFORE_VALUE) === this.#keys[offset];
          const hasValue = this.#value.compare(batch, start + 4, start + VALUE_BYTES, 4) === 0;
          if (!hasKey || !hasValue) throw new ArrivalError(`Record ${offset} is not what was sent`);
        }
      },
      verify: () => {
        if (arrived !== survivors.length) throw new ArrivalError(`${arrived} of ${survivors.length} keys are left`);
      },
    };
  }
}

export function produceKeyedLog({ endpoint, name }: Topic, log: KeyedLog): Promise<void> {
  let [sent, answered] = [0, 0];
  return new Promise((resolve, reject) => {
    const fillWindow = (): void => {
      while (sent < log.batchCount && sent - answered < REQUESTS_IN_FLIGHT) {
        connection.write(produceRequest(0, name, [{ partition: 0, batch: log.batch(sent++) }]));
      }
    };
    const connection = connectKafka(endpoint, MAX_RESPONSE_BYTES, (response) => {
      const errorCode = parseProduceResponse(response)[0]?.errorCode;
      if (errorCode !== 0) throw new Error(`Produce failed with code ${errorCode}`);
      if (++answered < log.batchCount) return fillWindow();
      resolve();
      connection.destroy();
    });
    connection.failed.catch(reject);
    fillWindow();
  });
}
