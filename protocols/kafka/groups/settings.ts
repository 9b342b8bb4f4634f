import type { BrokerView } from '../../handler.ts';
import type { GroupLimits } from './limits.ts';
import type { TopicPatterns } from './patterns/topic-patterns.ts';

export type GroupsBroker = Pick<
  BrokerView,
  'logger' | 'messageClock' | 'livenessClock' | 'topics' | 'access' | 'ownership' | 'stateLog'
>;

/** What the groups of all bundles share. */
export interface GroupSettings {
  readonly initialRebalanceDelayMs: number;
  readonly limits: GroupLimits;
  readonly patterns: TopicPatterns;
}
