import { connections } from './connections.ts';
import { disturbance } from './disturbance.ts';
import { longLog } from './long-log.ts';
import type { GrowthScenario } from './scenario.ts';
import { subscriptions } from './subscriptions.ts';
import { topics } from './topics.ts';

export const SCENARIOS: GrowthScenario[] = [
  topics,
  connections,
  subscriptions,
  longLog,
  disturbance('fsync'),
  disturbance('os'),
];
