/** What the owner of a virtual host does for the sources and targets of any broker. */
export const SERVICES = {
  queues: 'amqp.queues',
  forwarders: 'amqp.forwarders',
  publishing: 'amqp.publishing',
} as const;
