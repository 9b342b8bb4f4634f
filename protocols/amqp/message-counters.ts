/** Running totals of what happened to messages at one queue, exchange, channel or virtual host, since it was loaded. */
export class MessageCounters {
  published = 0;
  /** At an exchange: one for each destination that a message went on to. */
  routed = 0;
  confirmed = 0;
  returned = 0;
  droppedUnroutable = 0;
  delivered = 0;
  deliveredNoAck = 0;
  got = 0;
  gotNoAck = 0;
  gotEmpty = 0;
  redelivered = 0;
  acknowledged = 0;
}

export function countDelivery(
  counters: MessageCounters,
  isPushed: boolean,
  noAck: boolean,
  redelivered: boolean,
  count: number,
): void {
  if (isPushed && noAck) counters.deliveredNoAck += count;
  else if (isPushed) counters.delivered += count;
  else if (noAck) counters.gotNoAck += count;
  else counters.got += count;
  if (redelivered) counters.redelivered += count;
}
