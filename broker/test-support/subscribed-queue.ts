import type { StoredRecord } from '../../storage/records/record.ts';
import type { PrivateQueue } from '../queues/private-queues.ts';
import { RoundRobinPicker } from '../subscriptions/consumer-picker.ts';
import { Dispatcher } from '../subscriptions/dispatcher.ts';
import type { Consumer, Demand } from '../subscriptions/subscription.ts';

interface Delivery {
  readonly record: StoredRecord;
  readonly earlierDeliveries: number;
}

/** A private queue under a dispatcher that hands out its records as they are, with no protocol's rules. */
export function subscribed(queue: PrivateQueue) {
  const { backlog } = queue;
  const picker = new RoundRobinPicker<Consumer<Delivery>>();
  const subscription = {
    get readyCount() {
      return backlog.readyCount;
    },
    get unacknowledgedCount() {
      return backlog.unacknowledgedCount;
    },
    needsUpkeep: false,
    next(demand: Demand) {
      const record = demand === 'nobody' ? undefined : backlog.head();
      if (!record || record instanceof Promise) return record;
      backlog.claim(record.offset);
      return { record, earlierDeliveries: backlog.recordDelivery(record.offset) };
    },
    onFailure() {},
    addConsumer(consumer: Consumer<Delivery>) {
      picker.add(consumer);
      dispatcher.dispatch();
    },
    take: () => dispatcher.take(),
    acknowledge: (offset: number) => backlog.acknowledge(offset),
    release: (offset: number) => backlog.release(offset),
    purge: () => backlog.purge(),
    flush: () => backlog.flush(),
  };
  const dispatcher: Dispatcher<Delivery> = new Dispatcher(subscription, picker);
  backlog.watch(() => dispatcher.dispatch());
  return { ...queue, subscription };
}
