import { ErrorCode } from '../../../protocols/kafka/error-codes.ts';
import { NO_TIMESTAMP } from '../../../storage/records/batch.ts';
import { CopyFailure } from './client/failure.ts';
import { type Produced, produceBatches } from './client/partitions.ts';
import { applyConfigs, keepTimestamps, relaxAfter } from './configs.ts';
import { type Attempt, afterStoring } from './progress.ts';
import { type CopyRun, giveUp, isSound, type PartitionCopy, type TopicCopy, targetOf } from './run.ts';
import { othersWroteTo, START_AFRESH, settle } from './settle.ts';

export interface Write {
  readonly partition: PartitionCopy;
  readonly attempt: Attempt;
  readonly batch: Buffer;
  readonly count: number;
}

type Refused = readonly [write: Write, failure: CopyFailure];

const topicsOf = (writes: readonly Write[]): TopicCopy[] =>
  [...new Set(writes.map(({ partition }) => partition.topic))].filter(isSound);

/** Gives the writes that a config of their topic stands in the way of. */
async function send(run: CopyRun, all: readonly Write[]): Promise<Refused[]> {
  const { journal } = run;
  const writes = all.filter(({ partition }) => isSound(partition.topic));
  const outcomes = await produceBatches(
    run.target,
    writes.map(({ partition, batch }) => ({ ...targetOf(partition), batch })),
  );
  const refused: Refused[] = [];
  const contested: { write: Write; copied: number }[] = [];
  for (const [at, write] of writes.entries()) {
    const { partition, attempt, count } = write;
    const { topic } = partition;
    const outcome = outcomes[at] as Produced | CopyFailure;
    const progress = journal.progressOf(targetOf(partition));
    if (outcome instanceof CopyFailure) {
      if (outcome.code === ErrorCode.OutOfOrderSequenceNumber) contested.push({ write, copied: progress.copied });
      else if (relaxAfter(topic, outcome.code)) refused.push([write, outcome]);
      else giveUp(run, topic, outcome.message);
    } else if (outcome.baseOffset !== progress.copied) {
      giveUp(run, topic, othersWroteTo(partition));
    } else if (outcome.logAppendTimeMs !== NO_TIMESTAMP) {
      giveUp(run, topic, `it was set to LogAppendTime during the copy, which changed timestamps; ${START_AFRESH}`);
    } else if (progress.attempts.length > 1) {
      // An earlier run's batch of the same size is answered as if it were this one.
      contested.push({ write, copied: progress.copied });
    } else {
      journal.noteProgress(targetOf(partition), afterStoring(progress, attempt));
      topic.recordsThisRun += count;
    }
  }

  await settle(
    run,
    contested.map(({ write }) => write.partition),
  );
  for (const { write, copied } of contested) {
    const { topic, index } = write.partition;
    const stored = journal.progressOf(targetOf(write.partition)).copied - copied;
    topic.recordsThisRun += stored;
    if (stored === 0) giveUp(run, topic, `Headrace refused the sequence of a batch for partition ${index}`);
  }
  return refused;
}

/** Stores batches whose attempts are in the journal, at most one for each partition. */
export async function writeBatches(run: CopyRun, writes: readonly Write[]): Promise<void> {
  for (const topic of topicsOf(writes)) keepTimestamps(topic);
  await applyConfigs(run, topicsOf(writes));
  for (let refused = await send(run, writes); refused.length > 0; ) {
    const again = refused.map(([write]) => write);
    if (await applyConfigs(run, topicsOf(again))) refused = await send(run, again);
    else for (const [{ partition }, { message }] of refused.splice(0)) giveUp(run, partition.topic, message);
  }
}
