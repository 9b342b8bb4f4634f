import type { BacklogSummary, Move, Moved, OnMissing, Position } from '../../../broker/operations/backlog-source.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { Reading } from '../../../broker/operations/topics/topic-operations.ts';
import type { BrokerView } from '../../handler.ts';

/** A virtual host's readers, as its owner sends them. */
export interface Listing {
  readonly backlogs: BacklogSummary[];
  /** What it went without. */
  readonly problems: string[];
}

export async function listingOf(
  mayOmit: boolean,
  list: (onMissing?: OnMissing) => Promise<BacklogSummary[]>,
): Promise<Listing> {
  const problems: string[] = [];
  return { backlogs: await list(mayOmit ? (problem) => problems.push(problem) : undefined), problems };
}

/** Each reader's positions, from one call for them all. */
export async function positionsOf(
  { operations }: BrokerView,
  readers: readonly (readonly Reading[])[],
  onMissing?: OnMissing,
): Promise<Position[][]> {
  const topics = await operations.topics();
  return topics.positions(
    readers,
    ({ offset }, { startOffset }) => ({ offset: Math.max(offset, startOffset) }),
    onMissing,
  );
}

/** Where the moves lead a reader of one topic. Of two for the same partition the later counts. */
export async function planMoves(
  { operations }: BrokerView,
  readings: readonly Reading[],
  moves: readonly Move[],
): Promise<Moved[]> {
  const targets = new Map<Reading, Move['to']>();
  for (const { topic, partition, to } of moves) {
    const named = readings.filter(
      (each) => each.topic.name === (topic ?? each.topic.name) && each.partition === (partition ?? each.partition),
    );
    if (named.length === 0) {
      const read = readings[0]
        ? `${readings.length} partition(s) of the topic '${readings[0].topic.name}'`
        : 'no topic';
      throw new OperationError('not_found', `a move names nothing that is read, which is ${read}`);
    }
    for (const reading of named) targets.set(reading, to);
  }
  const topics = await operations.topics();
  return Promise.all([...targets].map(([reading, to]) => topics.plan(reading, to)));
}
