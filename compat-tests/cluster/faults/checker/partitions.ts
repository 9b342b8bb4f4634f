import type { History, Read, Step, Write } from '../history.ts';
import { type Anomaly, groupBy } from './anomaly.ts';
import { commitOutcomes } from './transactions.ts';

type Access = Write | Read;
type Finding = Omit<Anomaly, 'where'>;

/** Every producer is idempotent or deduplicated, so a partition must be one list on which all agree. */
export function* checkPartitions(history: History): Generator<Anomaly> {
  const outcomes = commitOutcomes(history);
  const all = history.filter((operation) => operation.f === 'write' || operation.f === 'read');
  for (const [where, accesses] of groupBy(all, ({ stream }) => stream)) {
    const reads = accesses.filter((access) => access.f === 'read');
    const kept = new Map(reads.filter(({ via }) => via === 'last').map(({ value, offset }) => [value, offset]));
    const checks = [
      checkPlaces(accesses),
      checkPresence(accesses, kept, outcomes),
      checkWriteOrder(accesses, kept),
      checkReaders(reads, kept),
    ];
    for (const check of checks) for (const finding of check) yield { ...finding, where };
  }
}

function* checkPlaces(accesses: Access[]): Generator<Finding> {
  const placed = accesses.filter(({ offset }) => offset !== undefined);
  for (const [offset, claims] of groupBy(placed, ({ offset }) => `${offset}`)) {
    const values = [...new Set(claims.map(({ value }) => value))];
    if (values.length > 1) yield { kind: 'two values at one offset', detail: `${values.join(' and ')} at ${offset}` };
  }
  for (const [value, claims] of groupBy(placed, ({ value }) => value)) {
    const offsets = [...new Set(claims.map(({ offset }) => offset))];
    if (offsets.length > 1) yield { kind: 'duplicate', detail: `${value} at ${offsets.join(' and ')}` };
  }
}

/** What anyone has read is owed just as what was acknowledged is. */
function* checkPresence(accesses: Access[], kept: Map<string, number>, commits: Map<string, Step>): Generator<Finding> {
  const sent = new Set<string>();
  const owed = new Map<string, string>();
  for (const access of accesses) {
    const { value, type } = access;
    if (access.f === 'read') {
      if (!sent.has(value)) yield { kind: 'never written', detail: `${value} at ${access.offset}` };
      else if (!owed.has(value)) owed.set(value, `read by ${access.process}`);
    } else if (type === 'invoke') sent.add(value);
    else if (type === 'ok' && (access.transaction === undefined || commits.get(access.transaction) === 'ok')) {
      owed.set(value, 'acknowledged');
    }
  }
  for (const [value, reason] of owed) {
    if (!kept.has(value)) yield { kind: 'lost write', detail: `${value} was ${reason}` };
  }
}

/** A write lies after its producer's earlier ones, and after any that had been acknowledged when it began. */
function* checkWriteOrder(accesses: Access[], kept: Map<string, number>): Generator<Finding> {
  const lastByProducer = new Map<string, number>();
  let lastAcknowledged = -1;
  for (const { f, type, process, value } of accesses) {
    const offset = kept.get(value);
    if (f !== 'write' || offset === undefined) continue;
    if (type === 'ok') lastAcknowledged = Math.max(lastAcknowledged, offset);
    if (type !== 'invoke') continue;
    const earlier = Math.max(lastAcknowledged, lastByProducer.get(process) ?? -1);
    if (offset < earlier) {
      yield { kind: 'reordering', detail: `${value} is at ${offset}, and an earlier write at ${earlier}` };
    }
    lastByProducer.set(process, offset);
  }
}

/** The live readers of a partition share it from its start, so between them they leave no gap. */
function* checkReaders(reads: Read[], kept: Map<string, number>): Generator<Finding> {
  const positions = new Map<string, number>();
  const seen = new Set<string>();
  let furthest = -1;
  for (const { process, value, offset, via } of reads) {
    const position = positions.get(process) ?? -1;
    if (via !== 'subscription' && offset <= position) {
      yield { kind: 'reordering', detail: `${process} read offset ${offset} after ${position}` };
    }
    positions.set(process, offset);
    if (via === 'last') continue;
    seen.add(value);
    furthest = Math.max(furthest, offset);
  }
  for (const [value, offset] of kept) {
    if (offset < furthest && !seen.has(value)) yield { kind: 'skipped by a reader', detail: `${value} at ${offset}` };
  }
}
