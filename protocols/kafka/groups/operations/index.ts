import type { BrokerView } from '../../../handler.ts';
import type { Coordinator } from '../coordinator.ts';

const SERVICE = 'kafka.groups';

/** Lets operators see and move groups. The code loads when the first of them does. */
export function offerGroups(broker: BrokerView, coordinator: Coordinator): void {
  const { operations } = broker;
  operations.services.register(SERVICE, async () => {
    const { CoordinatedGroups } = await import('./coordinated-groups.ts');
    return new CoordinatedGroups(coordinator);
  });
  operations.backlogs.register('group', async () => {
    const { GroupSource } = await import('./group-source.ts');
    return new GroupSource(broker, await operations.topics(), operations.services.remote(SERVICE));
  });
}
