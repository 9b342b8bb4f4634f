import { type Address, NO_BROKER, type Ownership } from '../../broker/ownership.ts';
import type { Topic } from '../../broker/topics/topics.ts';
import { ErrorCode } from './error-codes.ts';
import { MAX_WAIT_FOR_OWNER_MS } from './limits.ts';
import { bundleOfPartition } from './partitions.ts';
import { Refusal } from './refusal.ts';
import type { RequestContext } from './request-handler.ts';

export interface Endpoint extends Address {
  readonly nodeId: number;
}

/** One partition's part of a Produce or Fetch response. */
export interface PartitionOutcome {
  readonly topic: Topic | Refusal;
  readonly partition: number;
  readonly response: { readonly errorCode: number };
}

export function allBundles({ bundleCount }: Ownership): number[] {
  return Array.from({ length: bundleCount }, (_, bundle) => bundle);
}

export function hasOwner(ownership: Ownership, bundle: number): boolean {
  return ownership.ownerOf(bundle).id !== NO_BROKER.id;
}

/**
 * Waits a short while for those of the bundles that are between two brokers, and resolves to whether all have an owner. A
 * client that is told of none backs off for longer than a hand-over takes.
 */
export async function awaitOwners(context: RequestContext, bundles: readonly number[]): Promise<boolean> {
  const { ownership, livenessClock } = context.broker;
  const areOwned = (): boolean => bundles.every((bundle) => hasOwner(ownership, bundle));
  if (areOwned()) return true;
  await new Promise<void>((resolve) => {
    const end = (): void => {
      timer.cancel();
      for (const withdraw of withdrawals) withdraw();
      resolve();
    };
    const timer = livenessClock.setTimer(MAX_WAIT_FOR_OWNER_MS, end);
    const withdrawals = [context.onClose(end), ownership.onChange(() => areOwned() && end())];
  });
  return areOwned();
}

/** For a list of what this broker coordinates. With the others' lists, it would lack a bundle that has no owner. */
export async function areAllBundlesOwned(context: RequestContext): Promise<boolean> {
  const { ownership } = context.broker;
  return !ownership.isCluster || awaitOwners(context, allBundles(ownership));
}

export function isMisdirected({ errorCode }: PartitionOutcome['response']): boolean {
  return errorCode === ErrorCode.NotLeaderOrFollower || errorCode === ErrorCode.FencedLeaderEpoch;
}

/**
 * Sets `currentLeader` in the responses of partitions that have moved, and gives those leaders' endpoints, so that the
 * client need not ask for metadata first (KIP-951).
 */
export async function pointToLeaders(
  outcomes: readonly PartitionOutcome[],
  context: RequestContext,
): Promise<Endpoint[]> {
  const { ownership } = context.broker;
  const moved = outcomes.flatMap(({ topic, partition, response }) =>
    topic instanceof Refusal || !isMisdirected(response)
      ? []
      : [{ response, bundle: bundleOfPartition(ownership, topic.id, partition) }],
  );
  await awaitOwners(context, [...new Set(moved.map(({ bundle }) => bundle))]);
  const endpoints = new Map<number, Endpoint>();
  for (const { response, bundle } of moved) {
    const leader = ownership.ownerOf(bundle);
    const isStopping = leader.id === ownership.self.id && response.errorCode === ErrorCode.NotLeaderOrFollower;
    if (leader.id === NO_BROKER.id || isStopping) continue;
    Object.assign(response, { currentLeader: { leaderId: leader.id, leaderEpoch: ownership.epochOf(bundle) } });
    endpoints.set(leader.id, { nodeId: leader.id, ...context.connection.advertisedAddress(leader) });
  }
  return [...endpoints.values()];
}
