import { ArrivalError } from '../load/arrivals.ts';
import { range, readCounter } from '../load/bytes.ts';
import { BatchField, randomBatch, wholeBatches } from '../load/kafka-wire.ts';

const MESSAGE_BYTES = 100;
/** A prime, so that topics a round number apart do not hold the same bytes. */
const DISTINCT_BATCHES = 1009;

/** What each of many numbered topics must hold: batches of one record, picked by topic and offset. */
export class TopicContents {
  readonly #batches = range(DISTINCT_BATCHES).map(() => randomBatch(MESSAGE_BYTES, 1));
  readonly #counts: Uint32Array;

  constructor(topicCount: number) {
    this.#counts = new Uint32Array(topicCount);
  }

  readonly nextBatch = (topic: number): Buffer => this.#batchAt(topic, this.#counts[topic] as number);

  acknowledge(topic: number, offset: number): void {
    const due = this.#counts[topic];
    if (offset !== due) throw new ArrivalError(`Topic ${topic} acknowledged offset ${offset} when ${due} was due`);
    this.#counts[topic] = due + 1;
  }

  verify(topic: number, records: Buffer): void {
    const batches = [...wholeBatches(records)];
    const sent = this.#counts[topic];
    if (batches.length !== sent) throw new ArrivalError(`Topic ${topic} holds ${batches.length} of ${sent} batches`);
    for (const [offset, batch] of batches.entries()) {
      const { baseOffset, checksum } = BatchField;
      const intact = this.#batchAt(topic, offset).subarray(checksum).equals(batch.subarray(checksum));
      if (intact && readCounter(batch, baseOffset) === offset) continue;
      throw new ArrivalError(`Topic ${topic}: offset ${offset} is not what was sent`);
    }
  }

  #batchAt(topic: number, offset: number): Buffer {
    return this.#batches[(topic + offset) % DISTINCT_BATCHES] as Buffer;
  }
}
