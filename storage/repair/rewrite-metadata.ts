import { type LogRecord, ledgerKey, logKey } from '../log/ledger-chain.ts';
import { LedgerCollector } from '../log/ledger-collector.ts';
import type { LedgerSummary } from '../log/ledger-summary.ts';
import { encodeEntry, entryKey } from '../metadata/lmdb/layout.ts';
import type { MetadataEntry } from '../metadata/metadata-store.ts';
import type { LogRepair, RepairPlan } from './plan.ts';
import type { RewrittenStore } from './rewrite-store.ts';

function recordOf({ log, endOffset }: LogRepair, summaries: readonly LedgerSummary[]): LogRecord {
  const last = summaries.at(-1);
  const startOffset = Math.max(log.record?.startOffset ?? 0, summaries[0]?.baseOffset ?? endOffset);
  const highestEpoch = log.ledgers.reduce((max, { replay }) => Math.max(max, replay.epoch), 0);
  return {
    ...log.record,
    startOffset,
    closedEndOffset: last?.open ? last.baseOffset : endOffset,
    // With the history lost, no stored position is held back to the end of an earlier epoch.
    epochs: log.record?.epochs ?? [[highestEpoch, endOffset]],
  };
}

/** The stored keys and values of the repaired metadata. */
export function rewriteMetadata(plan: RepairPlan, { copies }: RewrittenStore): [key: Buffer, value: Buffer][] {
  const { survey } = plan;
  const entries = new Map<string, MetadataEntry>(survey.metadata.entries);
  const put = (key: string, value: Buffer): unknown =>
    entries.set(key, { key, value, version: (survey.metadata.entries.get(key)?.version ?? 0) + 1 });
  const putJson = (key: string, value: unknown): unknown => put(key, Buffer.from(JSON.stringify(value)));
  // Such a ledger is deleted as the store next opens.
  const disown = (id: number): unknown => putJson(LedgerCollector.disown(id).key, id);

  const orphanIds = new Set(survey.orphans.map(({ options }) => String(options.ledgerId)));
  for (const key of entries.keys()) if (orphanIds.has(/^logs\/[^/]+\/(\d+)$/.exec(key)?.[1] ?? '')) entries.delete(key);
  for (const id of survey.spentIds) disown(id);
  for (const repair of plan.logs) {
    const { log, newId } = repair;
    entries.delete(`logs/${log.id}`);
    const summaries = log.ledgers.map((check) => {
      const { ledgerId, summary } = check.options;
      entries.delete(`logs/${log.id}/${ledgerId}`);
      if (copies.has(check)) disown(ledgerId);
      return copies.get(check) ?? (summary as LedgerSummary);
    });
    for (const summary of summaries) putJson(ledgerKey(newId, summary.ledgerId), summary);
    putJson(logKey(newId), recordOf(repair, summaries));
  }
  for (const [key, value] of plan.metadata) {
    if (value) put(key, value);
    else entries.delete(key);
  }
  return Array.from(entries.values(), (entry) => [entryKey(entry.key), encodeEntry({ ...entry, ephemeral: false })]);
}
