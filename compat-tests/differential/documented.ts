import { canonical, type Outcome } from './operations.ts';

interface DocumentedDifference {
  /** As docs/amqp.md words it, under "Differences from RabbitMQ". */
  statement: string;
  /** Is applied to the outcomes of both brokers. */
  hide(outcome: Outcome): Outcome;
}

/** The only differences that the comparison lets pass. */
export const DOCUMENTED_DIFFERENCES: DocumentedDifference[] = [
  { statement: 'Headers keep their order', hide: (outcome) => JSON.parse(canonical(outcome)) },
];

export function withoutDocumentedDifferences(outcome: Outcome): Outcome {
  return DOCUMENTED_DIFFERENCES.reduce((rest, { hide }) => hide(rest), outcome);
}
