import { canonical, type Outcome } from './operations.ts';

interface Circumstances {
  hasQuorumQueues: boolean;
}

interface DocumentedDifference {
  /** As docs/compatibility.md words it. */
  statement: string;
  /** Is applied to the outcomes of both brokers. */
  hide?(outcome: Outcome, circumstances: Circumstances): Outcome;
  /** Once the reference has said this, the brokers' states have parted, and the rest of a sequence is not compared. */
  partsAt?: string;
}

/** The only differences that the comparison lets pass. */
export const DOCUMENTED_DIFFERENCES: DocumentedDifference[] = [
  { statement: 'Headers keep their order', hide: (outcome) => JSON.parse(canonical(outcome)) },
  {
    statement: "An unacknowledged `get` does not count as one of a quorum queue's consumers",
    hide: (outcome, { hasQuorumQueues }) => (hasQuorumQueues ? withoutField(outcome, 'consumerCount') : outcome),
  },
  {
    statement: 'A reply names a queue type as plain text',
    hide: (outcome) => JSON.parse(JSON.stringify(outcome).replaceAll('<<\\"quorum\\">>', 'quorum')),
  },
  {
    statement: 'A commit succeeds even if a queue that it publishes to has been deleted',
    partsAt: 'failed to deliver message: {not_found',
  },
  // This cannot be hidden, so the themes do not bring it about.
  { statement: 'A message that overtakes the head of a priority queue expires on time' },
];

export function haveParted(reference: Outcome): boolean {
  const text = JSON.stringify(reference);
  return DOCUMENTED_DIFFERENCES.some(({ partsAt }) => partsAt && text.includes(partsAt));
}

export function withoutDocumentedDifferences(outcome: Outcome, circumstances: Circumstances): Outcome {
  return DOCUMENTED_DIFFERENCES.reduce((rest, { hide }) => hide?.(rest, circumstances) ?? rest, outcome);
}

function withoutField(outcome: Outcome, field: string): Outcome {
  return JSON.parse(JSON.stringify(outcome, (name, value) => (name === field ? undefined : value)));
}
