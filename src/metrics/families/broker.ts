import { NO_BROKER } from '../../../broker/ownership.ts';
import { diskOf, type Facts } from '../facts.ts';
import { type Family, Table } from '../family.ts';

const once = new Table((facts: Facts) => [facts]);
const identity = new Table(
  ({ broker }: Facts) => [broker],
  ({ version, ownership }) => ({ version, cluster_id: ownership.clusterId, broker_id: ownership.self.id }),
);
const traffic = new Table(
  ({ broker: { operations } }: Facts) => [...operations.traffic].map(([protocol, totals]) => ({ protocol, totals })),
  ({ protocol }) => ({ protocol }),
);
const listeners = new Table(
  ({ broker }: Facts) => [...broker.operations.connections.sources].map(([protocol, source]) => ({ protocol, source })),
  ({ protocol }) => ({ protocol }),
);
const alarms = new Table(
  ({ broker }: Facts) =>
    (['memory', 'disk'] as const).map((resource) => ({ resource, isRaised: broker.alarms.raised.has(resource) })),
  ({ resource }) => ({ resource }),
);
const sources = new Table(
  ({ outcomes }: Facts) => outcomes,
  ({ source }) => ({ source }),
);

function countBundles({ broker: { ownership } }: Facts, ownerId: number): number {
  const bundles = Array.from({ length: ownership.bundleCount }, (_, bundle) => bundle);
  return bundles.filter((bundle) => ownership.ownerOf(bundle).id === ownerId).length;
}

function cpuSeconds(): number {
  const { user, system } = process.cpuUsage();
  return (user + system) / 1e6;
}

/** What each broker says of itself. */
export const BROKER_FAMILIES: readonly Family<Facts>[] = [
  identity.gauge('headrace_build_info', "Always 1. Its labels are the broker's version and ids.", () => 1),
  traffic.counter('headrace_messages_in_total', 'Messages taken from producers.', ({ totals }) => totals.messagesIn),
  traffic.counter('headrace_messages_out_total', 'Messages sent to consumers.', ({ totals }) => totals.messagesOut),
  traffic.counter('headrace_bytes_in_total', 'Bytes of the messages taken.', ({ totals }) => totals.bytesIn),
  traffic.counter('headrace_bytes_out_total', 'Bytes of the messages sent.', ({ totals }) => totals.bytesOut),
  traffic.histogram(
    'headrace_publish_duration_seconds',
    "From taking a producer's batch until it may be acknowledged.",
    ({ totals }) => totals,
  ),
  listeners.gauge('headrace_connections', 'Open client connections.', ({ source }) => source.openCount),
  listeners.counter('headrace_connections_opened_total', 'Connections accepted.', ({ source }) => source.acceptedCount),
  once.histogram('headrace_journal_sync_duration_seconds', "The journal's syncs to disk.", (facts) => facts.syncTimes),
  once.histogram('headrace_event_loop_delay_seconds', 'How late a timer fired.', (facts) => facts.eventLoopDelays),
  once.gauge('headrace_disk_free_bytes', 'Room left for the store.', (facts) => diskOf(facts)?.freeBytes),
  once.gauge(
    'headrace_disk_free_limit_bytes',
    'Below this the disk alarm is raised.',
    (facts) => diskOf(facts)?.limitBytes,
  ),
  alarms.gauge('headrace_alarm', '1 while publishers are held back for want of this.', ({ isRaised }) => isRaised),
  once.gauge('headrace_store_failed', '1 if the store takes no writes until a restart.', ({ broker }) =>
    broker.hasStoreFailed(),
  ),
  once.gauge(
    'headrace_cluster_brokers',
    'Brokers that this one knows of.',
    ({ broker }) => broker.ownership.brokers().length,
  ),
  once.gauge('headrace_bundles_owned', 'Bundles that this broker owns.', (facts) =>
    countBundles(facts, facts.broker.ownership.self.id),
  ),
  once.gauge('headrace_bundles_unowned', 'Bundles that have no owner, as this broker sees it.', (facts) =>
    countBundles(facts, NO_BROKER.id),
  ),
  sources.gauge(
    'headrace_metrics_source_failed',
    "1 if this scrape lacks the source's series.",
    (row) => row.hasFailed,
  ),
  sources.gauge('headrace_metrics_omitted', "Rows left out for being over the source's limit.", (row) => row.omitted),
  once.counter('process_cpu_seconds_total', 'Processor time of the whole process.', cpuSeconds),
  once.gauge('process_start_time_seconds', 'When the process started.', () =>
    Math.round(performance.timeOrigin / 1000),
  ),
  once.gauge('process_resident_memory_bytes', 'Resident memory of the whole process.', ({ memory }) => memory.rss),
  once.gauge('nodejs_heap_size_used_bytes', "The main thread's heap in use.", ({ memory }) => memory.heapUsed),
  once.gauge('nodejs_external_memory_bytes', "The main thread's buffers.", ({ memory }) => memory.external),
];
