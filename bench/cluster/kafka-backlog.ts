import { readPartitions } from '../load/kafka-consumer.ts';
import { prepareProducers } from '../load/kafka-producer.ts';
import type { Receipts } from '../load/kafka-receipts.ts';
import { KIB } from '../rows/row.ts';
import { type Limits, shareOf } from '../workload.ts';
import { sharesOf } from './kafka-leaders.ts';

/** Readies a producer for each leader. The result runs them, and gives the receipts of each. */
export function prepareForLeaders(
  name: string,
  leaders: readonly string[],
  messageBytes: number,
): (limits: Limits) => Promise<Receipts[]> {
  const producers = sharesOf(leaders).map(([endpoint, partitions]) =>
    prepareProducers({ endpoint, name, partitionCount: leaders.length }, messageBytes, [partitions]),
  );
  return (limits) => Promise.all(producers.map((produce) => produce(shareOf(limits, producers.length))));
}

export function fillTopic(name: string, leaders: readonly string[], maxBytes: number): Promise<Receipts[]> {
  return prepareForLeaders(name, leaders, KIB)({ seconds: Number.POSITIVE_INFINITY, maxBytes });
}

/** Throws unless the partitions' present leaders give back all that was acknowledged, unchanged. */
export async function readBack(name: string, leaders: readonly string[], receipts: Receipts[]): Promise<void> {
  const readings = receipts.map(async (ofProducer) => {
    const check = ofProducer.startReading();
    for (const [endpoint, partitions] of sharesOf(leaders)) {
      const written = partitions.filter((partition) => ofProducer.endOffset(partition) > 0);
      if (written.length > 0) await readPartitions({ endpoint, name, partitionCount: leaders.length }, written, check);
    }
    check.verify();
  });
  await Promise.all(readings);
}
