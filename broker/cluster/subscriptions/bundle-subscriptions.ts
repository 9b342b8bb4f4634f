import type { Clock } from '../../../storage/clock.ts';
import type { InFlightMeter } from '../../../storage/log/log-services.ts';
import { metadataUnder } from '../../../storage/metadata/metadata-under.ts';
import { closeOpening } from '../../../storage/open-once.ts';
import type { Peers } from '../../peers.ts';
import type { SharedReading } from '../../topics/subscriptions/shared-reading.ts';
import {
  SubscriptionRegistry,
  type SubscriptionRegistryOptions,
} from '../../topics/subscriptions/subscription-registry.ts';
import type { SubscriptionShare } from '../../topics/subscriptions/subscription-share.ts';
import { bundleRootKey } from '../records.ts';
import { placeOf } from '../remote/methods.ts';
import { RemoteLogs } from '../remote/remote-logs.ts';
import { Holds } from './holds.ts';
import { HOLD, PARTITION_COUNT_AT_START, UNHOLD } from './methods.ts';

export interface ClusterSubscriptionsOptions extends SubscriptionRegistryOptions {
  readonly peers: Peers;
  readonly inFlight: InFlightMeter;
  readonly clock: Clock;
}

/** What one tenure of a bundle has of subscriptions. */
export interface BundleSubscriptions {
  /** Those that it keeps, on any bundle's partitions. */
  readonly registry: SubscriptionRegistry;
  /** Those that other bundles keep on its partitions. */
  readonly holds: Holds;
  close(): Promise<void>;
}

export async function openBundleSubscriptions(
  bundle: number,
  reading: SharedReading,
  options: ClusterSubscriptionsOptions,
): Promise<BundleSubscriptions> {
  const storage = options.storage.of(bundle);
  const metadata = metadataUnder(bundleRootKey(bundle), storage.metadata);
  const homeEpoch = options.ownership.epochOf(bundle);
  const logs = new RemoteLogs({ ...options, bundle, metadata });
  const tellOwner =
    (method: typeof HOLD): SubscriptionShare['hold'] =>
    (topic, { id, owner, name, partition }) => {
      const place = placeOf(topic, partition);
      return logs.calls.toPartition(method, { place, hold: { ...place, id, owner, name, home: bundle, homeEpoch } });
    };
  const share: SubscriptionShare = {
    bundle,
    metadata,
    reading,
    follow: (topic, partition) => logs.follow(topic, partition),
    hold: tellOwner(HOLD),
    unhold: tellOwner(UNHOLD),
    partitionCountAtStart: (topic, { owner, name }) =>
      logs.calls.toPartition(PARTITION_COUNT_AT_START, { place: placeOf(topic, 0), owner, name }),
  };
  const holds = new Holds({ ...options, metadata });
  const opening = SubscriptionRegistry.open({ ...options, storage, share });
  const close = async (): Promise<void> => {
    holds.close();
    logs.close();
    await closeOpening(opening);
  };
  try {
    const [registry] = await Promise.all([opening, holds.load()]);
    return { registry, holds, close };
  } catch (error) {
    await close();
    throw error;
  }
}
