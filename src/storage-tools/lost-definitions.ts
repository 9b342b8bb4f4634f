import { randomUUID } from 'node:crypto';
import type { TopicRecord } from '../../broker/topics/topic-record.ts';
import { partitionLogId } from '../../broker/topics/topic-registry.ts';
import { topicKey } from '../../broker/topics/topic-table.ts';
import { DEFAULT_NAMESPACE, MAX_PARTITIONS_PER_TOPIC } from '../../broker/topics/topics.ts';
import { PRODUCER_IDS_KEY, type StoredReservation } from '../../protocols/kafka/produce/producer-ids.ts';
import type { LedgerCheck } from '../../storage/inspect/ledger-check.ts';
import { tryJson } from '../../storage/inspect/log-catalog.ts';
import type { Survey } from '../../storage/inspect/survey.ts';
import type { Amendments } from '../../storage/repair/plan.ts';
import { type Owners, TOPIC_LOG } from './owners.ts';
import type { StoredState } from './stored-state.ts';
import { producersOf } from './transactions.ts';

/** Producers that have an id and have yet to write leave no trace of it. */
const PRODUCER_ID_MARGIN = 1_000_000;

export interface LostDefinitions extends Amendments {
  /** What the repair does about them, a sentence each. */
  readonly remedies: readonly string[];
}

/** A key has no checksum, but a topic's can be worked out from its value. */
function mendTopicKeys(survey: Survey, owners: Owners, file: string, metadata: Map<string, Buffer | null>): void {
  for (const { key, value } of owners.topics) {
    const rightKey = topicKey(String(value.namespace), String(value.name));
    if (key === rightKey) continue;
    survey.findings.damage.add({
      file,
      key,
      problem: `the key is not that of its topic, ${JSON.stringify(value.name)}`,
    });
    metadata.set(key, null).set(rightKey, survey.metadata.entries.get(key)?.value ?? null);
  }
}

/** An id that is given out twice would have its new owner's batches taken for repeats. */
function raiseProducerIds(survey: Survey, state: StoredState): Buffer {
  const stored = tryJson<StoredReservation>(survey.metadata.entries.get(PRODUCER_IDS_KEY))?.reservedBelow ?? 0;
  const used = [
    ...[...survey.logs.values()].flatMap(producersOf).map(({ id }) => id),
    ...state.transactions.values().map(({ producerId }) => producerId),
  ];
  const reservedBelow = used.reduce((max, id) => Math.max(max, id), stored) + PRODUCER_ID_MARGIN;
  return Buffer.from(JSON.stringify({ reservedBelow } satisfies StoredReservation));
}

/** Reports messages that have lost their topic, queue or log, and gives them a new topic in which they can be read. */
export function findLostDefinitions(survey: Survey, state: StoredState, owners: Owners, file: string): LostDefinitions {
  const metadata = new Map<string, Buffer | null>();
  const renamedLogs = new Map<string, string>();
  const homes = new Map<LedgerCheck, string>();
  const remedies: string[] = [];
  const defineTopic = (id: string, partitionCount: number, what: string): void => {
    const name = `recovered-${id}`;
    const record: TopicRecord = {
      id,
      namespace: DEFAULT_NAMESPACE,
      name,
      partitionCount,
      config: [['retention.ms', '-1']],
    };
    metadata.set(topicKey(DEFAULT_NAMESPACE, name), Buffer.from(JSON.stringify(record)));
    remedies.push(`keep ${what} in the new topic ${name}`);
  };
  mendTopicKeys(survey, owners, file, metadata);

  const partitionCounts = new Map<string, number>();
  for (const { id: log, ledgers } of survey.metadata.isDamaged ? survey.logs.values() : []) {
    if (owners.subjectOf(log) || owners.isBeingDeleted(log) || ledgers.length === 0) continue;
    survey.findings.damage.add({ file, log, problem: 'no topic or queue owns the log' });
    const [, topicId, partition] = TOPIC_LOG.exec(log) ?? [];
    if (topicId && /^[\da-f-]{36}$/.test(topicId) && Number(partition) < MAX_PARTITIONS_PER_TOPIC) {
      partitionCounts.set(topicId, Math.max(partitionCounts.get(topicId) ?? 0, Number(partition) + 1));
    } else {
      const id = randomUUID();
      renamedLogs.set(log, partitionLogId({ id }, 0));
      defineTopic(id, 1, `the records of the log ${log}`);
    }
  }
  for (const [id, partitionCount] of partitionCounts) defineTopic(id, partitionCount, 'the records of a lost topic');
  for (const orphan of survey.orphans) {
    const id = randomUUID();
    homes.set(orphan, partitionLogId({ id }, 0));
    defineTopic(id, 1, `the records of ledger ${orphan.options.ledgerId}`);
  }

  const { mayLackKeys, lostKeys, earlierKeys } = survey.metadata;
  if (mayLackKeys || lostKeys.has(PRODUCER_IDS_KEY) || earlierKeys.has(PRODUCER_IDS_KEY)) {
    metadata.set(PRODUCER_IDS_KEY, raiseProducerIds(survey, state));
  }
  const unwrittenLogs = homes.size === 0 ? [] : owners.partitionLogs().filter((id) => !survey.logs.has(id));
  return { metadata, renamedLogs, homes, unwrittenLogs, remedies };
}
