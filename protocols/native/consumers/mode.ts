import { MAX_NAME_BYTES } from '../limits.ts';
import { type Command, KeySharedMode, SubscriptionType } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';
import { MAX_STICKY_RANGES } from './limits.ts';
import { type AutoSplit, KeyShared, keyOwnersFor, Shared, SingleActive, type Strategy } from './strategies.ts';

/** By `SubscriptionType`, as Pulsar spells them. */
export const TYPE_NAMES = ['Exclusive', 'Shared', 'Failover', 'Key_Shared'];

/** What all consumers of a subscription must agree on. */
export interface Mode {
  readonly type: number;
  /** Equal for equal modes. */
  readonly label: string;
  createStrategy(partition: number | undefined): Strategy;
}

function refuse(reason: string): never {
  throw new Refusal('NotAllowedError', reason);
}

function keySharedMode({ keySharedMeta }: Command<'subscribe'>, autoSplit: AutoSplit): Mode {
  const { mode = KeySharedMode.autoSplit, hashRanges = [], allowOutOfOrderDelivery } = keySharedMeta ?? {};
  const isSticky = mode === KeySharedMode.sticky;
  if (!isSticky && mode !== KeySharedMode.autoSplit) refuse(`Key_Shared mode ${mode} is not supported`);
  if (hashRanges.length > MAX_STICKY_RANGES) refuse(`a consumer names at most ${MAX_STICKY_RANGES} hash ranges`);
  return {
    type: SubscriptionType.keyShared,
    label: `Key_Shared (${isSticky ? 'sticky' : 'auto-split'}${allowOutOfOrderDelivery ? ', out of order' : ''})`,
    createStrategy: () => new KeyShared(keyOwnersFor(isSticky ? 'sticky' : autoSplit), !allowOutOfOrderDelivery),
  };
}

/** Checks all of a SUBSCRIBE that can be checked before anything is created. Throws a `Refusal`. */
export function modeOf(subscribe: Command<'subscribe'>, autoSplit: AutoSplit): Mode {
  const { subscriptionType: type, subscription, consumerName = '' } = subscribe;
  const label = TYPE_NAMES[type] ?? refuse(`subscription type ${type} is not supported`);
  const isShared = type === SubscriptionType.shared || type === SubscriptionType.keyShared;
  if (subscription === '') refuse('a subscription needs a name');
  if (Math.max(Buffer.byteLength(subscription), Buffer.byteLength(consumerName)) > MAX_NAME_BYTES) {
    refuse(`the name of a subscription or a consumer has at most ${MAX_NAME_BYTES} bytes`);
  }
  if (subscribe.replicateSubscriptionState) refuse('replicated subscriptions are not supported');
  // Topics are compacted in place, so the compacted view is the only one there is.
  if (subscribe.readCompacted && isShared) refuse('readCompacted needs an Exclusive or Failover subscription');
  if (type === SubscriptionType.keyShared) return keySharedMode(subscribe, autoSplit);
  const createStrategy = (partition: number | undefined): Strategy =>
    isShared ? new Shared() : new SingleActive(type === SubscriptionType.failover, partition);
  return { type, label, createStrategy };
}
