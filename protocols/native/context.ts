import type { BrokerView } from '../handler.ts';
import type { SchemaRegistry } from './topics/schema-registry.ts';
import type { TopicResolver } from './topics/topic-resolver.ts';

/** The owner of native subscriptions, in `TopicSubscriptions`. */
export const SUBSCRIPTION_OWNER = 'native';

/** What all of the handler's connections share. */
export interface NativeContext {
  readonly broker: BrokerView;
  readonly resolver: TopicResolver;
  readonly schemas: SchemaRegistry;
}
