import type { AbortedTransaction, Log } from '../log/log.ts';
import { baseOffsetOf, endOffsetOf, producerIdOf } from '../records/batch.ts';
import { isMarker, isTransactional } from '../records/marker.ts';
import { firstIndexWhere } from '../sorted.ts';

/** Which of these batches, given in offset order, hold the records of an aborted transaction. */
export async function abortedAmong(log: Log, batches: readonly Buffer[]): Promise<Set<Buffer>> {
  const candidates = batches.filter((batch) => isTransactional(batch) && !isMarker(batch));
  const [first] = candidates;
  if (!first) return new Set();
  const byProducer = new Map<number, AbortedTransaction[]>();
  for (const aborted of await log.abortedBetween(baseOffsetOf(first), endOffsetOf(candidates.at(-1) as Buffer))) {
    const own = byProducer.get(aborted.producerId) ?? [];
    own.push(aborted);
    byProducer.set(aborted.producerId, own);
  }
  const isAborted = (batch: Buffer): boolean => {
    const offset = baseOffsetOf(batch);
    const own = byProducer.get(producerIdOf(batch)) ?? [];
    const next = own[firstIndexWhere(0, own.length, (index) => (own[index] as AbortedTransaction).lastOffset > offset)];
    return next !== undefined && next.firstOffset <= offset;
  };
  return new Set(candidates.filter(isAborted));
}
