import type { LedgerCheck } from '../inspect/ledger-check.ts';
import { baseOffsetOfLedger } from '../inspect/log-check.ts';
import type { Survey, SurveyedLog } from '../inspect/survey.ts';

/** Done through the real store once the files are sound. Each can be repeated. */
export type FollowUp =
  | {
      readonly kind: 'end-transaction';
      readonly logId: string;
      readonly producerId: number;
      readonly committed: boolean;
    }
  | { readonly kind: 'delete-state'; readonly logId: string; readonly key: string }
  | {
      /** So that offsets with no record do not count as a backlog. */
      readonly kind: 'acknowledge';
      readonly logId: string;
      readonly bundle: number;
      readonly cursor: string;
      readonly ranges: readonly (readonly [start: number, end: number])[];
      /** A cursor that has never been stored may have a starting point elsewhere, which storing it would override. */
      readonly onlyIfStored: boolean;
    };

/** What those who know the meaning of the data add to a repair. */
export interface Amendments {
  /** Null deletes the key. */
  readonly metadata: ReadonlyMap<string, Buffer | null>;
  /** New ids for logs whose owner is lost. */
  readonly renamedLogs: ReadonlyMap<string, string>;
  /** The id of a new log for each orphan. */
  readonly homes: ReadonlyMap<LedgerCheck, string>;
  /** Logs that something owns, and that have no key. */
  readonly unwrittenLogs: readonly string[];
}

export interface LogRepair {
  readonly log: SurveyedLog;
  readonly newId: string;
  /** Replaced by copies of what is intact in them. */
  readonly rebuilt: ReadonlySet<LedgerCheck>;
  /** After the last offset that is known to have been used. */
  readonly knownEndOffset: number;
  /** Where the log goes on: beyond any offset that it can have given out. */
  readonly endOffset: number;
}

export interface RepairPlan {
  readonly survey: Survey;
  readonly logs: readonly LogRepair[];
  readonly metadata: Amendments['metadata'];
}

/** A log that has lost its last ledger's key ends where that orphan begins. Several logs may, so all of them skip it. */
function endAfterOrphans({ record, ledgers }: SurveyedLog, endOffset: number, orphans: readonly LedgerCheck[]): number {
  if (!record) return orphans.reduce((end, orphan) => Math.max(end, orphan.endOffset), endOffset);
  if (ledgers.at(-1)?.options.summary?.open && orphans.every((each) => baseOffsetOfLedger(each) !== endOffset))
    return endOffset;
  let end = endOffset;
  for (const orphan of orphans) if (baseOffsetOfLedger(orphan) === end) end = orphan.endOffset;
  return end;
}

function planLog(log: SurveyedLog, newId: string, orphans: readonly LedgerCheck[]): LogRepair | undefined {
  const { record, ledgers } = log;
  const last = ledgers.at(-1);
  const lastHole = last?.holes.at(-1);
  const recorded = Math.max(record?.closedEndOffset ?? 0, record?.startOffset ?? 0);
  const knownEndOffset = Math.max(recorded, last?.replay.endOffset ?? 0, lastHole?.isEndKnown ? lastHole.endOffset : 0);
  const endOffset = endAfterOrphans(log, Math.max(knownEndOffset, last?.endOffset ?? 0), orphans);
  const isMoved = log.isMisrecorded || endOffset > knownEndOffset;
  const needsCopy = (check: LedgerCheck): boolean => {
    const { summary } = check.options;
    if (check.isDamaged || check.hasRepeats || !summary) return true;
    return isMoved && (summary.open || (check === last && endOffset > knownEndOffset));
  };
  const rebuilt = new Set(ledgers.filter(needsCopy));
  return rebuilt.size > 0 || isMoved || newId !== log.id
    ? { log, newId, rebuilt, knownEndOffset, endOffset }
    : undefined;
}

export function planRepair(survey: Survey, amendments: Amendments): RepairPlan {
  const orphans = survey.orphans.toSorted((a, b) => baseOffsetOfLedger(a) - baseOffsetOfLedger(b));
  const bare = (id: string, ledgers: LedgerCheck[]): SurveyedLog => ({
    id,
    record: undefined,
    ledgers,
    isMisrecorded: ledgers.length > 0,
  });
  const known = [...survey.logs.values(), ...amendments.unwrittenLogs.map((id) => bare(id, []))];
  const logs = [
    ...known.map((log) => planLog(log, amendments.renamedLogs.get(log.id) ?? log.id, orphans)),
    ...[...amendments.homes].map(([orphan, id]) => planLog(bare(id, [orphan]), id, [])),
  ];
  return { survey, logs: logs.filter((log) => log !== undefined), metadata: amendments.metadata };
}

/** The offsets that a log will have no record for, through this repair. */
export function lostRangesOf({ log, knownEndOffset, endOffset }: LogRepair): [start: number, end: number][] {
  const ranges = log.ledgers.flatMap((check, index) => {
    const next = log.ledgers[index + 1];
    const limit = next ? baseOffsetOfLedger(next) : endOffset;
    const floor = baseOffsetOfLedger(check);
    return check.holes.map((hole): [number, number] => [
      Math.max(hole.startOffset, floor),
      Math.min(hole.endOffset, limit),
    ]);
  });
  ranges.push([knownEndOffset, endOffset]);
  return ranges.filter(([start, end]) => start < end);
}
