import { subscribedTopics } from '../../../protocols/kafka/groups/classic/subscription.ts';
import { sampleSubscription } from '../samples/kafka.ts';
import type { OpenTarget } from '../target.ts';

/** The consumer protocol that is embedded in JoinGroup. Assignments are passed on unread. */
export const open: OpenTarget = (dice) => ({
  samples: dice.list(200, 200, () => sampleSubscription(dice)),
  parse: (input) => subscribedTopics(input) !== undefined,
  isRefusal: () => false,
});
