import { type History, type Operation, workloadOf } from '../history.ts';
import type { Anomaly } from './anomaly.ts';
import { checkOffsets } from './offsets.ts';
import { checkPartitions } from './partitions.ts';
import { checkQueues } from './queues.ts';
import { checkTransactions } from './transactions.ts';

/** Numbers of operations that succeeded, by `WORKLOAD OPERATION`, or by `commit` or `abort` alone. */
export type Counts = Record<string, number>;

function labelOf(operation: Operation): string | undefined {
  // The last read happens after the faults, and so says nothing of how clients fared during them.
  if (operation.f === 'read' && operation.via === 'last') return undefined;
  if ('stream' in operation) return `${workloadOf(operation.stream)} ${operation.f}`;
  return 'transaction' in operation ? operation.f : undefined;
}

export function countSuccesses(history: History): Counts {
  const counts: Counts = {};
  for (const operation of history) {
    const label = operation.type === 'ok' && labelOf(operation);
    if (label) counts[label] = (counts[label] ?? 0) + 1;
  }
  return counts;
}

function checkClients(history: History): Anomaly[] {
  return history.flatMap((operation): Anomaly[] =>
    operation.f === 'give-up' ? [{ kind: 'a client gave up', where: operation.process, detail: operation.text }] : [],
  );
}

/** A history with fewer successes than `required` fails, since clients that did nothing would lose nothing. */
export function check(history: History, required: Counts): Anomaly[] {
  const counts = countSuccesses(history);
  const shortfalls = Object.entries(required)
    .filter(([label, least]) => (counts[label] ?? 0) < least)
    .map(([where, least]): Anomaly => {
      return { kind: 'too few operations', where, detail: `${counts[where] ?? 0} succeeded, and ${least} must` };
    });
  return [
    ...checkPartitions(history),
    ...checkTransactions(history),
    ...checkOffsets(history),
    ...checkQueues(history),
    ...checkClients(history),
    ...shortfalls,
  ];
}
