import { type Limits, shareOf, startSending } from '../workload.ts';
import { range } from './bytes.ts';
import { Receipts } from './kafka-receipts.ts';
import { type Topic, writerShares } from './kafka-topic.ts';
import { connectKafka, parseProduceResponse, produceRequest, randomBatch, recordsPerBatch } from './kafka-wire.ts';

/** The Java producer's default `max.in.flight.requests.per.connection`. */
const REQUESTS_IN_FLIGHT = 5;
/** More than are in flight, so that a request's place in the cycle can be its correlation id. */
const REQUESTS_IN_CYCLE = 8;
const MAX_RESPONSE_BYTES = 1024 * 1024;

interface EncodedRequest {
  bytes: Buffer;
  batches: Map<number, Buffer>;
}

/** Where producers get their batches, which all have the same number of records. */
export interface BatchSource {
  recordCount: number;
  next(): Buffer;
}

/** Encodes every request now, and returns a function that sends them over and over. */
export function prepareProducers(
  topic: Topic,
  messageBytes: number,
  shares = writerShares(topic),
): (limits: Limits) => Promise<Receipts> {
  const recordCount = recordsPerBatch(messageBytes);
  return prepareProducersOf(topic, { recordCount, next: () => randomBatch(messageBytes, recordCount) }, shares);
}

export function prepareProducersOf(
  topic: Topic,
  source: BatchSource,
  shares = writerShares(topic),
): (limits: Limits) => Promise<Receipts> {
  // Like a busy Java producer's, a request carries one batch for each of the connection's partitions.
  const encode = (correlationId: number, partitions: number[]): EncodedRequest => {
    const batches = partitions.map((partition) => ({ partition, batch: source.next() }));
    const bytes = produceRequest(correlationId, topic.name, batches);
    return { bytes, batches: new Map(batches.map(({ partition, batch }) => [partition, batch])) };
  };
  const cycles = shares.map((share) => range(REQUESTS_IN_CYCLE).map((id) => encode(id, share)));
  return async (limits) => {
    const receipts = new Receipts(topic.partitionCount, source.recordCount);
    const share = shareOf(limits, cycles.length);
    await Promise.all(cycles.map((cycle) => produce(topic.endpoint, cycle, share, receipts)));
    return receipts;
  };
}

/** Resolves when one message has been acknowledged. */
export function produceOne({ endpoint, name }: Topic, messageBytes: number): Promise<void> {
  const batch = randomBatch(messageBytes, 1);
  const request = { bytes: produceRequest(0, name, [{ partition: 0, batch }]), batches: new Map([[0, batch]]) };
  return produce(endpoint, [request], { seconds: 0, maxBytes: 0 }, new Receipts(1, 1));
}

function produce(endpoint: string, cycle: EncodedRequest[], limits: Limits, receipts: Receipts): Promise<void> {
  const shouldSend = startSending(limits);
  let [sent, answered, sentBytes] = [0, 0, 0];
  return new Promise((resolve, reject) => {
    const fillWindow = (): void => {
      while (sent - answered < REQUESTS_IN_FLIGHT && shouldSend(sentBytes)) {
        const { bytes } = cycle[sent++ % cycle.length] as EncodedRequest;
        connection.write(bytes);
        sentBytes += bytes.length;
      }
    };
    const connection = connectKafka(endpoint, MAX_RESPONSE_BYTES, (response) => {
      const correlationId = answered++ % cycle.length;
      if (response.readInt32BE(0) !== correlationId) throw new Error('A Produce response came out of turn');
      keepReceipts(response, cycle[correlationId] as EncodedRequest, receipts);
      fillWindow();
      if (answered < sent) return;
      resolve();
      connection.destroy();
    });
    connection.failed.catch(reject);
    fillWindow();
  });
}

function keepReceipts(response: Buffer, { batches }: EncodedRequest, receipts: Receipts): void {
  const results = parseProduceResponse(response);
  if (results.length !== batches.size) throw new Error(`${batches.size} batches got ${results.length} answers`);
  for (const { partition, errorCode, baseOffset } of results) {
    const batch = batches.get(partition);
    if (errorCode !== 0 || !batch) throw new Error(`Produce to partition ${partition} failed with code ${errorCode}`);
    receipts.add(partition, baseOffset, batch);
  }
}
