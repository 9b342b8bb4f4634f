import type { PeerMethod } from '../../peers.ts';
import type { SubscriptionRef } from '../../topics/subscriptions/subscription-share.ts';
import type { SubscriptionIdentity } from '../../topics/topic-subscriptions.ts';
import type { Place, PlaceRequest } from '../remote/methods.ts';

/** What a partition's bundle stores of a subscription that another bundle keeps. */
export interface HoldRecord extends SubscriptionRef, Place {
  /** The bundle that keeps the subscription. */
  readonly home: number;
  /** That bundle's epoch when it began to create the subscription. An earlier owner cannot know of it. */
  readonly homeEpoch: number;
}

interface HoldRequest extends PlaceRequest {
  readonly hold: HoldRecord;
}

export const HOLD: PeerMethod<HoldRequest, void> = { name: 'subscriptions.hold', isRepeatable: true };
export const UNHOLD: PeerMethod<HoldRequest, void> = { name: 'subscriptions.unhold', isRepeatable: true };

/** Asked of the owner of a topic's first partition. */
export const PARTITION_COUNT_AT_START: PeerMethod<PlaceRequest & SubscriptionIdentity, number | undefined> = {
  name: 'subscriptions.partition-count-at-start',
  isRepeatable: true,
};

export interface FloorRequest {
  readonly hold: HoldRecord;
  /** What lies below it is first acknowledged on the subscription's behalf. */
  readonly dropBefore: number;
}

/** The subscription's stored floor, or null if it does not exist and never will. */
export const FLOOR: PeerMethod<FloorRequest, number | null> = { name: 'subscriptions.floor', isRepeatable: true };
