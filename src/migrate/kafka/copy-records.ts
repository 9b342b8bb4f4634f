import { ErrorCode } from '../../../protocols/kafka/error-codes.ts';
import { checksumOf } from '../../../storage/records/batch-checksum.ts';
import { recompress } from '../../../storage/records/batch-rebuild.ts';
import { InvalidBatchError } from '../../../storage/records/invalid-batch-error.ts';
import { CopyFailure } from './client/failure.ts';
import { type Fetched, fetchBatches, listOffsets } from './client/partitions.ts';
import { producerBatch } from './client/producer.ts';
import type { Origin } from './journal.ts';
import { takeRecords } from './next-batch.ts';
import { type Progress, withAttempt } from './progress.ts';
import {
  answered,
  type CopyRun,
  giveUp,
  isSound,
  type PartitionCopy,
  positionOf,
  soundPartitions,
  sourceOf,
  type TopicCopy,
  targetOf,
} from './run.ts';
import { START_AFRESH } from './settle.ts';
import { type Write, writeBatches } from './write-batches.ts';

/** With these three, memory does not grow with the partitions or the records. */
const ROUND_BYTES = 16 * 1024 * 1024;
const ROUND_PARTITIONS = 500;
const ROUND_RECORDS = 250_000;

interface Step {
  readonly partition: PartitionCopy;
  readonly progress: Progress;
  /** None if all that was read is markers and aborted records. */
  readonly write?: Write;
}

/** Reports offsets that the source removed while they were still to be copied, and goes on behind them. */
async function passRemoved(run: CopyRun, partitions: readonly PartitionCopy[]): Promise<void> {
  const changes = partitions.flatMap((partition) => {
    const { topic, index, bounds } = partition;
    const target = targetOf(partition);
    const progress = run.journal.progressOf(target);
    if (progress.next === null || progress.next >= bounds.start) return [];
    const offsets = `offsets ${progress.next} to ${bounds.start - 1} of partition ${index} of ${topic.name}`;
    run.findings.addProblem(`the source removed ${offsets} before they were copied`);
    return [{ target, progress: { ...progress, next: bounds.start } }];
  });
  await run.journal.saveProgress(changes);
}

/** A read is out of range if retention has overtaken it, or else if the source has lost its end. */
async function recoverRange(run: CopyRun, partitions: readonly PartitionCopy[]): Promise<void> {
  const starts = await listOffsets(run.source, partitions.map(sourceOf), 'start');
  for (const [partition, { offset }] of answered(run, partitions, starts)) {
    if (offset > positionOf(run, partition)) partition.bounds.start = offset;
    else giveUp(run, partition.topic, shrunk(partition));
  }
  await passRemoved(run, partitions);
}

function shrunk({ index }: PartitionCopy): string {
  return `partition ${index} of the source ends before what was already copied from it; ${START_AFRESH}`;
}

async function stepFor(run: CopyRun, partition: PartitionCopy, fetched: Fetched): Promise<Step | undefined> {
  const position = positionOf(run, partition);
  const { records, runs, next, codec } = await takeRecords(fetched, position, partition.topic.fetchBytes);
  if (next === position) return undefined;
  const progress = run.journal.progressOf(targetOf(partition));
  if (records.length === 0) return { partition, progress: { ...progress, next } };
  if (records.some(({ timestampMs }) => !Number.isSafeInteger(timestampMs))) {
    run.findings.omit('timestamps', partition.topic.name, 'some are beyond 2^53 ms, and were rounded');
  }
  // With the offset as its sequence, Headrace stores a batch only at that offset, and only once, whichever run sends it.
  const { producerId } = run.journal.originOf(partition.topic.targetId) as Origin;
  const plain = producerBatch(records, { producerId, producerEpoch: 0 }, progress.copied);
  const attempt = { runs, next, checksum: checksumOf(plain) };
  const write = { partition, attempt, batch: await recompress(plain, codec), count: records.length };
  return { partition, progress: withAttempt({ ...progress, next: position }, attempt), write };
}

/** Reads from each partition, notes in the journal what is to be written, and writes it. Gives those that moved on. */
async function copyRound(run: CopyRun, partitions: readonly PartitionCopy[]): Promise<Set<PartitionCopy>> {
  const reads = partitions.map((partition) => ({
    ...sourceOf(partition),
    offset: positionOf(run, partition),
    maxBytes: partition.topic.fetchBytes,
  }));
  const brokerCount = Math.min(run.source.brokers.size, partitions.length);
  const outcomes = await fetchBatches(run.source, reads, Math.ceil(ROUND_BYTES / brokerCount));
  const outOfRange: PartitionCopy[] = [];
  const steps: Step[] = [];
  let recordCount = 0;
  for (const [at, partition] of partitions.entries()) {
    const outcome = outcomes[at] as Fetched | CopyFailure;
    if (outcome instanceof CopyFailure) {
      if (outcome.code === ErrorCode.OffsetOutOfRange) outOfRange.push(partition);
      else giveUp(run, partition.topic, outcome.message);
    } else if (recordCount < ROUND_RECORDS) {
      const step = await stepFor(run, partition, outcome).catch((error): undefined => {
        if (!(error instanceof InvalidBatchError)) throw error;
        giveUp(run, partition.topic, `could not read partition ${partition.index} of the source: ${error.message}`);
      });
      if (step) steps.push(step);
      recordCount += step?.write?.count ?? 0;
    }
  }
  await recoverRange(run, outOfRange);
  await run.journal.saveProgress(steps.map(({ partition, progress }) => ({ target: targetOf(partition), progress })));
  await writeBatches(
    run,
    steps.flatMap(({ write }) => write ?? []),
  );
  return new Set([...outOfRange, ...steps.map(({ partition }) => partition)]);
}

/** Copies each partition up to the stable offset in its `bounds`, or a little further. */
export async function copyRecords(run: CopyRun, topics: readonly TopicCopy[], onRound: () => void): Promise<void> {
  for (const partition of soundPartitions(topics)) {
    if (positionOf(run, partition) > partition.bounds.end) giveUp(run, partition.topic, shrunk(partition));
  }
  await passRemoved(run, soundPartitions(topics));

  const isDue = (partition: PartitionCopy): boolean =>
    isSound(partition.topic) && positionOf(run, partition) < partition.bounds.stable;
  for (let queue = soundPartitions(topics).filter(isDue); queue.length > 0; queue = queue.filter(isDue)) {
    const round = queue.splice(0, ROUND_PARTITIONS);
    const moved = await copyRound(run, round);
    // Those for which the responses had no room go first. If none had anything, waiting for them is the next pass's job.
    if (moved.size > 0) queue = [...round.filter((partition) => !moved.has(partition)), ...queue, ...moved];
    onRound();
  }
}
