import type { Topic, Topics } from '../../../../broker/topics/topics.ts';
import type { Log } from '../../../../storage/log/log.ts';
import { type CommittedOffset, NO_EPOCH } from './offset-table.ts';

/**
 * The epoch to store with an offset. A power cut can drop a log's tail and give its offsets to new records, which an
 * offset from before the cut must not skip. An offset that points outside the log already says nothing about records
 * that were read: it is the client's own choice, and has to read back as it was committed.
 */
export function epochToStore(log: Log, offset: number): number {
  return offset >= 0 && offset <= log.endOffset ? log.epoch : NO_EPOCH;
}

/** A stored offset, held to the end of the epoch in which it was committed. Opens the log only if that epoch is over. */
export async function clampedOffset(topics: Topics, topic: Topic, stored: CommittedOffset): Promise<number> {
  const { partition, logEpoch, offset } = stored;
  if (logEpoch === NO_EPOCH || logEpoch >= (await topics.epoch(topic, partition))) return offset;
  return (await topics.log(topic, partition)).clampToEpoch(logEpoch, offset);
}
