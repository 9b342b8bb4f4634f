import type { Move, Moved, Position } from '../../../broker/operations/backlog-source.ts';
import { OperationError } from '../../../broker/operations/operation-error.ts';
import type { Reading } from '../../../broker/operations/topics/topic-operations.ts';
import type { BrokerView } from '../../handler.ts';

/** Each reader's positions, from one call for them all. */
export async function positionsOf(
  { operations }: BrokerView,
  readers: readonly (readonly Reading[])[],
): Promise<Position[][]> {
  const all = readers.flat();
  const lags = all.length > 0 ? await (await operations.topics()).lags(all) : [];
  let index = 0;
  return readers.map((readings) =>
    readings.map(({ topic, partition, offset }) => {
      const { startOffset, ...lag } = lags[index++] as (typeof lags)[number];
      return {
        namespace: topic.namespace,
        topic: topic.name,
        partition,
        offset: Math.max(offset, startOffset),
        ...lag,
      };
    }),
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
