import { isDecided, type Transaction } from '../../protocols/kafka/transactions/transaction.ts';
import type { Survey, SurveyedLog } from '../../storage/inspect/survey.ts';
import type { ProducerState } from '../../storage/log/log.ts';
import type { Amendments, FollowUp } from '../../storage/repair/plan.ts';
import { type Owners, TOPIC_LOG } from './owners.ts';
import type { StoredState } from './stored-state.ts';

/** The producers as a broker that opened the log would find them. */
export function producersOf({ ledgers }: Pick<SurveyedLog, 'ledgers'>): ProducerState[] {
  return ledgers.findLast(({ nextEntry }) => nextEntry > 0)?.replay.state.producers.describe() ?? [];
}

const isUnfinished = (transaction: Transaction): boolean => transaction.state === 'Ongoing' || isDecided(transaction);

/**
 * Finds what a transaction has left open although its coordinator will never end it, since a marker or the coordinator's
 * own record is lost. That would hold up consumers for ever. Reports each, and returns the way to end it.
 */
export function findLooseEnds(
  survey: Survey,
  state: StoredState,
  owners: Owners,
  { homes, renamedLogs }: Amendments,
): FollowUp[] {
  const byProducer = new Map(state.transactions.values().map((each) => [each.producerId, each]));
  const followUps: FollowUp[] = [];
  const logs = [
    ...Array.from(survey.logs.values(), ({ id, ledgers }) => ({ id: renamedLogs.get(id) ?? id, ledgers })),
    ...Array.from(homes, ([orphan, id]) => ({ id, ledgers: [orphan] })),
  ];
  for (const log of logs) {
    const [, topicId, partition] = TOPIC_LOG.exec(log.id) ?? [];
    if (topicId === undefined || owners.isBeingDeleted(log.id)) continue;
    const hasLostEnd = log.ledgers.at(-1)?.holes.length !== 0;
    for (const { id: producerId, transactionOffset, lastAppendMs } of producersOf(log)) {
      if (transactionOffset === undefined) continue;
      const last = byProducer.get(producerId);
      // Times are believed only where there is damage, because a clock can be set back.
      const isLastOne =
        last !== undefined && (!hasLostEnd || (last.startedAtMs >= 0 && last.startedAtMs <= lastAppendMs));
      if (isLastOne && isUnfinished(last) && last.partitions.get(topicId)?.has(Number(partition))) continue;
      const committed = hasLostEnd && isLastOne && last.state === 'CompleteCommit';
      const problem = `the transaction of producer ${producerId} from offset ${transactionOffset} has lost its end`;
      survey.findings.damage.add({ log: log.id, problem });
      followUps.push({ kind: 'end-transaction', logId: log.id, producerId, committed });
    }
  }
  for (const { logId, key, groupId, producerId } of state.pendingCommits.values()) {
    const last = byProducer.get(producerId);
    if (last && isUnfinished(last) && last.groups.has(groupId)) continue;
    const problem = `an offset of the group ${JSON.stringify(groupId)} waits for a transaction that has ended`;
    survey.findings.damage.add({ log: logId, problem });
    followUps.push({ kind: 'delete-state', logId, key });
  }
  return followUps;
}
