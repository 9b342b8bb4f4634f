import { diskOf, type Facts } from '../facts.ts';
import { type Family, labelOf, Table } from '../family.ts';

const node = new Table((facts: Facts) => [facts]);
const identity = new Table(
  ({ broker }: Facts) => [broker.ownership],
  ({ self, clusterId }) => ({ rabbitmq_node: `headrace@${self.id}`, rabbitmq_cluster: clusterId }),
);
const listener = new Table(({ broker }: Facts) => [broker.operations.connections.sources.get('amqp') ?? []].flat());
const traffic = new Table(
  ({ broker }: Facts) => [broker.operations.trafficOf('amqp')],
  () => ({ protocol: 'amqp091' }),
);
const queues = new Table(
  ({ kinds }: Facts) => kinds.get('queue')?.backlogs ?? [],
  ({ scope, name }) => ({ vhost: labelOf(scope), queue: labelOf(name) }),
);

/** Under rabbitmq_prometheus's names, with the labels that it has for each object. */
export const RABBITMQ_FAMILIES: readonly Family<Facts>[] = [
  identity.gauge('rabbitmq_identity_info', "Always 1. RabbitMQ's dashboards join on it.", () => 1),
  queues.gauge('rabbitmq_queue_messages', 'Ready and unacknowledged messages.', ({ messages }) => messages),
  queues.gauge('rabbitmq_queue_messages_ready', 'Messages that no consumer has.', (queue) =>
    Math.max(queue.messages - (queue.unacknowledged ?? 0), 0),
  ),
  queues.gauge(
    'rabbitmq_queue_messages_unacked',
    'Messages that consumers hold.',
    (queue) => queue.unacknowledged ?? 0,
  ),
  queues.gauge('rabbitmq_queue_messages_bytes', "The size of a queue's messages.", ({ bytes }) => bytes),
  queues.gauge('rabbitmq_queue_consumers', "A queue's consumers.", ({ consumers }) => consumers),
  node.gauge('rabbitmq_queues', 'Queues on this broker.', ({ kinds }) => kinds.get('queue')?.backlogCount),
  node.gauge('rabbitmq_consumers', 'Consumers of those queues.', ({ kinds }) => kinds.get('queue')?.consumerCount),
  listener.gauge('rabbitmq_connections', 'Open AMQP connections.', ({ openCount }) => openCount),
  listener.counter('rabbitmq_connections_opened_total', 'AMQP connections accepted.', (row) => row.acceptedCount),
  listener.counter(
    'rabbitmq_connections_closed_total',
    'AMQP connections ended.',
    (row) => row.acceptedCount - row.openCount,
  ),
  traffic.counter(
    'rabbitmq_global_messages_received_total',
    'Messages taken from publishers.',
    (row) => row.messagesIn,
  ),
  traffic.counter('rabbitmq_global_messages_delivered_total', 'Messages sent to consumers.', (row) => row.messagesOut),
  node.gauge('rabbitmq_disk_space_available_bytes', 'Room left for the store.', (facts) => diskOf(facts)?.freeBytes),
  node.gauge(
    'rabbitmq_disk_space_available_limit_bytes',
    'Below this the disk alarm is raised.',
    (facts) => diskOf(facts)?.limitBytes,
  ),
  node.gauge('rabbitmq_alarms_free_disk_space_watermark', '1 during the disk alarm.', ({ broker }) =>
    broker.alarms.raised.has('disk'),
  ),
  node.gauge('rabbitmq_alarms_memory_used_watermark', '1 during the memory alarm.', ({ broker }) =>
    broker.alarms.raised.has('memory'),
  ),
  node.gauge('rabbitmq_process_resident_memory_bytes', 'Resident memory of the process.', ({ memory }) => memory.rss),
];
