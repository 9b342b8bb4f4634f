import type { BrokerView } from '../../handler.ts';
import type { SubscriptionTable } from '../consumers/subscription-table.ts';

const SERVICE = 'native.subscriptions';

/** Lets operators see and move durable subscriptions. The code loads when the first of them does. */
export function offerSubscriptions(broker: BrokerView, table: SubscriptionTable): void {
  const { operations } = broker;
  operations.services.register(SERVICE, async () => {
    const { OwnedSubscriptions } = await import('./owned-subscriptions.ts');
    return new OwnedSubscriptions(broker, table);
  });
  operations.backlogs.register('subscription', async () => {
    const { SubscriptionSource } = await import('./subscription-source.ts');
    return new SubscriptionSource(broker, await operations.topics(), operations.services.remote(SERVICE));
  });
}
