import type { Clock } from '../../../storage/clock.ts';
import type { Access } from '../../access.ts';
import type { Alarms } from '../../alarms.ts';
import type { Backpressure } from '../../memory-budget.ts';
import type { TopicRegistry } from '../../topics/topic-registry.ts';
import type { TopicSubscriptions } from '../../topics/topic-subscriptions.ts';
import type { Cluster } from '../remote.ts';

/** What the broker's own operations work with. */
export interface OperationsCore extends Cluster {
  readonly topics: TopicRegistry;
  readonly subscriptions: TopicSubscriptions;
  readonly access: Access;
  readonly alarms: Alarms;
  readonly backpressure: Backpressure;
  readonly messageClock: Clock;
  readonly livenessClock: Clock;
}
