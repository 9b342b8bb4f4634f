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
  resealBatch,
  valueEnd,
  wholeBatches,
} from './kafka-wire.ts';
import type { PacedFlow } from './latency-flow.ts';
import type { PacedClients } from './latency-pacer.ts';
import type { RawConnection } from './raw-connection.ts';

/** The Java clients' defaults for `max.in.flight.requests.per.connection` and `fetch.max.wait.ms`. */
const REQUESTS_IN_FLIGHT = 5;
const FETCH_WAIT_MS = 500;
/** Four times the default `batch.size`, with which a Kafka that syncs each batch can fall behind the schedule for good. */
const MAX_BATCH_RECORDS = 64;
const MAX_PRODUCE_RESPONSE_BYTES = 1024;
/** A fetch of one partition ends with its offset and its limit. */
const FETCH_OFFSET_FROM_END = 8 + 4;

interface EncodedRequest {
  bytes: Buffer;
  /** A view of `bytes`. */
  batch: Buffer;
  recordCount: number;
}

/** As the Java producer with `linger.ms=0`: whatever is due goes as one batch, once fewer than five are unanswered. */
function connectProducer({ endpoint, name }: Topic, flow: PacedFlow): { connection: RawConnection; send(): void } {
  const encode = (correlationId: number, recordCount: number): EncodedRequest => {
    const batch = randomBatch(flow.messageBytes, recordCount);
    const bytes = produceRequest(correlationId, name, [{ partition: 0, batch }]);
    return { bytes, batch: bytes.subarray(-batch.length), recordCount };
  };
  // One of each size for each place in the window. A request's bytes are free again once it has been answered.
  const requests = range(REQUESTS_IN_FLIGHT).map((id) =>
    range(MAX_BATCH_RECORDS).map((index) => encode(id, index + 1)),
  );
  const inFlight: EncodedRequest[] = [];
  let [requestCount, sent, acknowledged] = [0, 0, 0];

  const send = (): void => {
    while (sent < flow.released && inFlight.length < REQUESTS_IN_FLIGHT) {
      const recordCount = Math.min(flow.released - sent, MAX_BATCH_RECORDS);
      const request = requests[requestCount++ % REQUESTS_IN_FLIGHT]?.[recordCount - 1] as EncodedRequest;
      const { bytes, batch } = request;
      for (let index = 0; index < recordCount; index++) {
        flow.writeBody(sent++, batch, valueEnd(batch, index) - flow.messageBytes);
      }
      resealBatch(batch);
      inFlight.push(request);
      connection.write(bytes);
    }
  };
  const connection = connectKafka(endpoint, MAX_PRODUCE_RESPONSE_BYTES, (response) => {
    const [result] = parseProduceResponse(response);
    const request = inFlight.shift();
    if (result?.errorCode !== 0 || !request) throw new Error(`Produce failed with code ${result?.errorCode}`);
    if (result.baseOffset !== acknowledged) {
      throw new ArrivalError(`Message ${acknowledged} was acknowledged at offset ${result.baseOffset}`);
    }
    acknowledged += request.recordCount;
    flow.acknowledge(request.recordCount);
    send();
  });
  return { connection, send };
}

/** Always has one fetch waiting at the broker, for as little as one byte. */
function connectConsumer({ endpoint, name }: Topic, flow: PacedFlow): RawConnection {
  const request = fetchRequest(name, new Map([[0, 0]]), FETCH_WAIT_MS);
  let offset = 0;
  const connection = connectKafka(endpoint, MAX_FETCH_RESPONSE_BYTES, (response) => {
    const nowMs = performance.now();
    const [result] = parseFetchResponse(response);
    if (result?.errorCode !== 0) throw new Error(`Fetch failed with code ${result?.errorCode}`);
    for (const batch of wholeBatches(result.records)) {
      const baseOffset = readCounter(batch, BatchField.baseOffset);
      if (baseOffset !== offset) throw new ArrivalError(`Offset ${baseOffset} arrived when ${offset} was due`);
      const recordCount = batch.readInt32BE(BatchField.recordCount);
      for (let index = 0; index < recordCount; index++) {
        const end = valueEnd(batch, index);
        flow.deliver(batch, end - flow.messageBytes, end, nowMs);
      }
      offset += recordCount;
    }
    request.writeUIntBE(offset, request.length - FETCH_OFFSET_FROM_END + 2, 6);
    connection.write(request);
  });
  connection.write(request);
  return connection;
}

/** The topic must have one partition, and be empty. */
export function connectPacedKafka(topic: Topic, flow: PacedFlow): PacedClients {
  const { connection, send } = connectProducer(topic, flow);
  const connections = [connection, connectConsumer(topic, flow)];
  const failed = Promise.race(connections.map((each) => each.failed));
  failed.catch(() => {});
  return {
    send,
    failed,
    close: async () => {
      for (const each of connections) each.destroy();
    },
  };
}
