import type { Findings, LostOffsets } from './findings.ts';
import type { Hole, LedgerCheck } from './ledger-check.ts';
import type { SurveyedLog } from './survey.ts';

export function baseOffsetOfLedger({ options, replay }: LedgerCheck): number {
  return options.summary?.baseOffset ?? replay.firstOffset ?? replay.endOffset;
}

/** Undefined if it had none, as when only a checkpoint is lost. */
function lostOffsetsOf({ startOffset, endOffset, isEndKnown }: Hole): LostOffsets | undefined {
  if (endOffset <= startOffset) return undefined;
  return isEndKnown ? { first: startOffset, last: endOffset - 1 } : { first: startOffset };
}

export function reportLedger(check: LedgerCheck, log: string | undefined, findings: Findings): void {
  const ledger = check.options.ledgerId;
  for (const hole of check.holes) {
    findings.damage.add({ ...hole.place, problem: hole.problem, log, ledger, offsets: lostOffsetsOf(hole) });
  }
  for (const flaw of check.flaws) findings.damage.add({ problem: `ledger ${ledger}: ${flaw}`, log, ledger });
}

/** What is wrong between a log's key and its ledgers, which are in order and do not overlap. */
function findMisrecording({ record, ledgers }: SurveyedLog): string | undefined {
  if (!record) return "the log's own key is missing or damaged";
  for (const [index, check] of ledgers.entries()) {
    const { summary, ledgerId } = check.options;
    if (!summary) return `ledger ${ledgerId} has no summary`;
    if (summary.open && index < ledgers.length - 1) return `ledger ${ledgerId} is open, and not the last`;
    if (
      summary.open ? summary.baseOffset !== record.closedEndOffset : summary.totals.endOffset > record.closedEndOffset
    ) {
      return `ledger ${ledgerId} does not agree with where the log's closed ledgers end`;
    }
  }
  const endOffset = Math.max(record.closedEndOffset, ledgers.at(-1)?.endOffset ?? 0);
  return record.startOffset > endOffset ? `the log starts at ${record.startOffset}, after its end` : undefined;
}

/** Sorts a log's ledgers and reports on them. Returns those that cannot be part of it, since they overlap another. */
export function checkLog(log: SurveyedLog, metadataFile: string, findings: Findings): LedgerCheck[] {
  const misfits: LedgerCheck[] = [];
  const report = (problem: string): void => {
    log.isMisrecorded = true;
    findings.damage.add({ file: metadataFile, log: log.id, problem });
  };
  for (const check of log.ledgers.splice(0).sort((a, b) => baseOffsetOfLedger(a) - baseOffsetOfLedger(b))) {
    const previous = log.ledgers.at(-1);
    const fits = baseOffsetOfLedger(check) >= (previous?.replay.endOffset ?? 0);
    if (fits) log.ledgers.push(check);
    else {
      misfits.push(check);
      report(`ledger ${check.options.ledgerId} overlaps ledger ${previous?.options.ledgerId}`);
    }
    if (check.hasRepeats && findings.damage.count === 0) check.flaws.push('some of its entries are stored twice');
    reportLedger(check, log.id, findings);
  }
  const problem = findMisrecording(log);
  if (problem) report(problem);
  return misfits;
}
