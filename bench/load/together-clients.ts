// Kafka clients as the ends of a `Flow` on one partition, so that they keep the AMQP rows' limits and checks.
import { crc32c } from '@node-rs/crc32';
import type { OpenEnd, PublishingEnd } from './amqp-clients.ts';
import type { Flow } from './amqp-flow.ts';
import { ArrivalError } from './arrivals.ts';
import { range, readCounter } from './bytes.ts';
import type { Topic } from './kafka-topic.ts';
import {
  BatchField,
  connectKafka,
  fetchRequest,
  MAX_FETCH_RESPONSE_BYTES,
  parseFetchResponse,
  parseProduceResponse,
  produceRequest,
  randomBatch,
  wholeBatches,
} from './kafka-wire.ts';

/** The Java consumer's default `fetch.max.wait.ms`. */
const FETCH_WAIT_MS = 500;
const MAX_PRODUCE_RESPONSE_BYTES = 1024;
const CHECKED_FROM = BatchField.checksum + 4;
const TIMESTAMP_FIELDS = [27, 35];
const FIRST_RECORD = BatchField.recordCount + 4;

/** Calls back with the place of each record's value in an uncompressed batch. */
export function forEachValue(batch: Buffer, onValue: (start: number, end: number) => void): void {
  let position = FIRST_RECORD;
  const varint = (): number => {
    let encoded = 0;
    for (let shift = 0, byte = 0x80; byte >= 0x80; shift += 7) {
      byte = batch.readUInt8(position++);
      encoded |= (byte & 0x7f) << shift;
    }
    return (encoded >>> 1) ^ -(encoded & 1);
  };
  for (let left = batch.readInt32BE(BatchField.recordCount); left > 0; left--) {
    const end = varint() + position;
    // The attributes, which are one zero byte, and the deltas of timestamp and offset.
    for (let skipped = 0; skipped < 3; skipped++) varint();
    const keyBytes = Math.max(varint(), 0);
    position += keyBytes;
    const valueBytes = varint();
    onValue(position, position + valueBytes);
    position = end;
  }
}

/** Gives the flow the records of a batch, which must be at `offset`. Returns the offset after them. */
export function deliverBatch(flow: Flow, batch: Buffer, offset: number): number {
  const baseOffset = readCounter(batch, BatchField.baseOffset);
  if (baseOffset !== offset) throw new ArrivalError(`Offset ${baseOffset} arrived when ${offset} was due`);
  if (crc32c(batch.subarray(CHECKED_FROM)) !== batch.readUInt32BE(BatchField.checksum)) {
    throw new ArrivalError(`The batch at offset ${offset} fails its checksum`);
  }
  forEachValue(batch, (start, end) => flow.deliver(batch, start, end));
  return offset + batch.readInt32BE(BatchField.recordCount);
}

/** Follows the partition's tail with one fetch at a time. */
export function kafkaTailConsumer({ endpoint, name }: Topic, flow: Flow): OpenEnd {
  return async (step) => {
    let offset = 0;
    const fetch = (): void => connection.write(fetchRequest(name, new Map([[0, offset]]), FETCH_WAIT_MS));
    const connection = connectKafka(endpoint, MAX_FETCH_RESPONSE_BYTES, (response) => {
      for (const { errorCode, records } of parseFetchResponse(response)) {
        if (errorCode !== 0) throw new Error(`A fetch failed with code ${errorCode}`);
        for (const batch of wholeBatches(records)) offset = deliverBatch(flow, batch, offset);
      }
      fetch();
      step();
    });
    fetch();
    return { connection, close: async () => {} };
  };
}

/** A request of one batch, encoded once, whose values are numbered anew each time that it is sent. */
class NumberedRequest {
  readonly #bytes: Buffer;
  readonly #batch: Buffer;
  readonly #valueStarts: number[] = [];

  constructor(topic: string, flow: Flow, firstSlot: number) {
    const template = randomBatch(flow.body(0).length, flow.messagesPerSend);
    this.#bytes = produceRequest(firstSlot, topic, [{ partition: 0, batch: template }]);
    this.#batch = this.#bytes.subarray(-template.length);
    forEachValue(this.#batch, (start) => this.#valueStarts.push(start));
    for (const [index, start] of this.#valueStarts.entries()) flow.body(firstSlot + index).copy(this.#batch, start);
  }

  numberedFrom(firstNumber: number): Buffer {
    const batch = this.#batch;
    let next = firstNumber;
    for (const start of this.#valueStarts) batch.writeUInt32BE(next++, start);
    const nowMs = BigInt(Date.now());
    for (const field of TIMESTAMP_FIELDS) batch.writeBigInt64BE(nowMs, field);
    batch.writeUInt32BE(crc32c(batch.subarray(CHECKED_FROM)), BatchField.checksum);
    return this.#bytes;
  }
}

/** Sends a batch of the flow's `messagesPerSend` in each request. */
export function kafkaBatchProducer({ endpoint, name }: Topic, flow: Flow): OpenEnd<PublishingEnd> {
  return async (step) => {
    const { messagesPerSend, slotCount } = flow;
    const ring = range(slotCount / messagesPerSend).map((n) => new NumberedRequest(name, flow, n * messagesPerSend));
    let acknowledged = 0;
    const connection = connectKafka(endpoint, MAX_PRODUCE_RESPONSE_BYTES, (response) => {
      const [result] = parseProduceResponse(response);
      if (result?.errorCode !== 0) throw new Error(`A produce failed with code ${result?.errorCode}`);
      if (result.baseOffset !== acknowledged) {
        throw new ArrivalError(`Offset ${result.baseOffset} was acknowledged when ${acknowledged} was due`);
      }
      acknowledged += messagesPerSend;
      flow.confirm(acknowledged, true);
      step();
    });
    const send = (): void => {
      for (let next = flow.claim(); next < flow.published; next += messagesPerSend) {
        connection.write((ring[(next % slotCount) / messagesPerSend] as NumberedRequest).numberedFrom(next));
      }
    };
    return { connection, close: async () => {}, send };
  };
}
