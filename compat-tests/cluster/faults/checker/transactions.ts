import type { History, Step, Write } from '../history.ts';
import { type Anomaly, groupBy } from './anomaly.ts';

/** How each commit ended. A transaction that is not here was never asked to commit, and so must have aborted. */
export function commitOutcomes(history: History): Map<string, Step> {
  const outcomes = new Map<string, Step>();
  for (const operation of history) if (operation.f === 'commit') outcomes.set(operation.transaction, operation.type);
  return outcomes;
}

/** Every reader reads committed data only. So a transaction shows whole or not at all, and not before its commit. */
export function* checkTransactions(history: History): Generator<Anomaly> {
  const outcomes = commitOutcomes(history);
  const writes = new Map<string, Write>();
  const askedToCommit = new Set<string>();
  const kept = new Set<string>();
  for (const operation of history) {
    if (operation.f === 'write' && operation.transaction) writes.set(operation.value, operation);
    if (operation.f === 'commit') askedToCommit.add(operation.transaction);
    if (operation.f !== 'read') continue;
    const { stream, value, process, via } = operation;
    const transaction = writes.get(value)?.transaction;
    if (transaction === undefined) continue;
    if (via === 'last') kept.add(value);
    if (askedToCommit.has(transaction) && outcomes.get(transaction) !== 'fail') continue;
    yield { kind: 'aborted read', where: stream, detail: `${process} read ${value} of uncommitted ${transaction}` };
  }
  for (const [transaction, members] of groupBy(writes.values(), (write) => write.transaction ?? '')) {
    const missing = members.map(({ value }) => value).filter((value) => !kept.has(value));
    if (missing.length === 0 || missing.length === members.length) continue;
    yield { kind: 'torn transaction', where: transaction, detail: `it lacks ${missing.join(', ')}` };
  }
}
