import type { Topic } from '../../topics/topics.ts';
import type { Move, SeekTarget } from '../backlog-source.ts';
import { OperationError } from '../operation-error.ts';

interface InPartition {
  readonly topic: Topic;
  readonly partition: number;
}

/** Where each of a reader's places is to go. Of two moves for one place the later counts, and a move for none is refused. */
export function targetsOf<Place extends InPartition>(
  moves: readonly Move[],
  places: readonly Place[],
): Map<Place, SeekTarget> {
  if (moves.length === 0) throw new OperationError('invalid', 'there is no move to make');
  const byTopic = new Map<string, Map<number, Place>>();
  for (const place of places) {
    const { name } = place.topic;
    byTopic.set(name, (byTopic.get(name) ?? new Map<number, Place>()).set(place.partition, place));
  }
  const targets = new Map<Place, SeekTarget>();
  for (const { topic, partition, to } of moves) {
    const topics = topic === undefined ? [...byTopic.values()] : [byTopic.get(topic) ?? new Map<number, Place>()];
    const meant = topics.flatMap((each) =>
      partition === undefined ? [...each.values()] : (each.get(partition) ?? []),
    );
    if (meant.length === 0) {
      const where = `${partition === undefined ? '' : `partition ${partition} of `}${topic ?? 'any topic'}`;
      throw new OperationError('not_found', `there is no position to move in ${where}`);
    }
    for (const place of meant) targets.set(place, to);
  }
  return targets;
}
