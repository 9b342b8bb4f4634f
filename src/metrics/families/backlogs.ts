import type { BacklogSummary, Lag } from '../../../broker/operations/backlog-source.ts';
import type { Facts } from '../facts.ts';
import { type Family, labelOf, Table } from '../family.ts';

interface Row {
  readonly backlog: BacklogSummary;
  readonly lag: Lag;
  readonly partition?: number;
}

/** A backlog that belongs to one topic is kept with each partition, on several brokers, so it has a row for each. */
function* rowsOf({ kinds }: Facts): Generator<Row> {
  for (const { backlogs, positions } of kinds.values()) {
    for (const backlog of backlogs) {
      if (backlog.topic === undefined && !backlog.isRetention) yield { backlog, lag: backlog };
    }
    for (const { backlog, position } of positions) {
      if (backlog.topic !== undefined) yield { backlog, lag: position, partition: position.partition };
    }
  }
}

const backlogs = new Table(rowsOf, ({ backlog: { kind, scope, name, topic = '' }, partition }) => ({
  kind,
  scope: labelOf(scope),
  name: labelOf(name),
  ...(partition !== undefined && { topic, partition }),
}));
const partitions = new Table(
  (facts: Facts) => facts.partitions,
  ({ namespace, topic, partition }) => ({ scope: namespace, topic, partition }),
);

/** The same figures for every kind of reader, a plug-in's too. */
export const BACKLOG_FAMILIES: readonly Family<Facts>[] = [
  backlogs.gauge('headrace_backlog_messages', 'Messages not yet acknowledged or committed.', ({ lag }) => lag.messages),
  backlogs.gauge('headrace_backlog_age_seconds', 'The age of the oldest of them.', ({ lag }) => lag.seconds),
  backlogs.gauge('headrace_backlog_bytes', 'Their stored size.', ({ lag }) => lag.bytes),
  backlogs.gauge(
    'headrace_backlog_held_bytes',
    'What would be deleted but for this reader.',
    ({ lag }) => lag.heldBytes,
  ),
  backlogs.gauge('headrace_backlog_consumers', "The reader's consumers.", ({ backlog }) => backlog.consumers),
  partitions.gauge('headrace_partition_bytes', "A partition's stored size.", ({ bytes }) => bytes),
];
