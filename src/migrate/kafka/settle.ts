import { Codec } from '../../../storage/records/batch.ts';
import { checksumOf } from '../../../storage/records/batch-checksum.ts';
import { recompress } from '../../../storage/records/batch-rebuild.ts';
import { wholeBatches } from './client/committed-batches.ts';
import { CopyFailure } from './client/failure.ts';
import { describeProducers, fetchBatches, listOffsets } from './client/partitions.ts';
import { SEQUENCE_MODULUS } from './client/producer.ts';
import { type Attempt, afterStoring, countOf } from './progress.ts';
import { answered, type CopyRun, giveUp, type PartitionCopy, targetOf } from './run.ts';

export const START_AFRESH = 'leave it out with --exclude-topic, or delete it from Headrace to copy it afresh';

export function othersWroteTo({ index }: PartitionCopy): string {
  return `something else has written to partition ${index} in Headrace; ${START_AFRESH}`;
}

/** Attempts of one size differ only if the source removed records between them. The stored batch then tells. */
async function whichWasStored(run: CopyRun, partition: PartitionCopy, end: number): Promise<Attempt | undefined> {
  const { copied, attempts } = run.journal.progressOf(targetOf(partition));
  const fitting = attempts.filter(({ runs }) => copied + countOf(runs) === end);
  if (fitting.length < 2) return fitting[0];
  const [fetched] = await fetchBatches(run.target, [{ ...targetOf(partition), offset: copied, maxBytes: 1 }], 1);
  const [batch] = !fetched || fetched instanceof CopyFailure ? [] : wholeBatches(fetched.records);
  const checksum = batch && checksumOf(await recompress(batch, Codec.none));
  // If the target has cleaned the batch since, only a run that was replaced and yet ran on could have sent an earlier one.
  return fitting.findLast((attempt) => attempt.checksum === checksum) ?? fitting.at(-1);
}

/**
 * Works out from each target partition's end whether the batch that was last attempted is there, and gives up on a
 * topic whose end is not explained so. The end and the producer's sequence both outlast retention and compaction.
 */
export async function settle(run: CopyRun, partitions: readonly PartitionCopy[]): Promise<void> {
  const { target, journal } = run;
  const grown: (PartitionCopy & { end: number })[] = [];
  const ends = await listOffsets(target, partitions.map(targetOf), 'end');
  for (const [partition, { offset: end }] of answered(run, partitions, ends)) {
    const { copied } = journal.progressOf(targetOf(partition));
    if (end > copied) grown.push({ ...partition, end });
    if (end >= copied) continue;
    const loss = `Headrace has lost records of partition ${partition.index}: it ends at ${end}, not ${copied}`;
    giveUp(run, partition.topic, `${loss}; ${START_AFRESH}`);
  }

  const producers = await describeProducers(target, grown.map(targetOf));
  for (const [partition, { activeProducers }] of answered(run, grown, producers)) {
    const place = targetOf(partition);
    const ours = activeProducers.find(({ producerId }) => producerId === journal.originOf(place.topicId)?.producerId);
    // Our sequences are the target's offsets, so they fall behind once anyone else has taken an offset.
    const lead = (ours?.lastSequence ?? -1) - ((partition.end - 1) % SEQUENCE_MODULUS);
    const stored = lead === 0 ? await whichWasStored(run, partition, partition.end) : undefined;
    if (stored) journal.noteProgress(place, afterStoring(journal.progressOf(place), stored));
    else if (lead < 0) giveUp(run, partition.topic, othersWroteTo(partition));
    else {
      await journal.checkStillOurs();
      giveUp(run, partition.topic, 'another run of this command is writing to it');
    }
  }
}
