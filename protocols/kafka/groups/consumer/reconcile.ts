import type { ConsumerGroup } from './consumer-group.ts';
import { areEqual, filter, NO_PARTITIONS, overlap, type PartitionSet } from './partition-set.ts';
import type { ConsumerMember, HeartbeatRequest } from './types.ts';

/**
 * Takes a member one step towards its target. It first gives up what it must, in its old epoch, so that it can still
 * commit. Then it enters the target's epoch, and is given each new partition once the last holder has let go of it.
 * Returns the same object if there is no step to take.
 */
export function reconcile(group: ConsumerGroup, member: ConsumerMember, request: HeartbeatRequest): ConsumerMember {
  const { target } = member;
  const mayStillOwn = (partitions: PartitionSet): boolean =>
    partitions.size > 0 && (request.owned === null || overlap(partitions, request.owned));
  if (group.isReconciled(member) || mayStillOwn(member.revoking)) return member;

  const revoking = filter(member.assigned, (partition) => !target.has(partition));
  if (mayStillOwn(revoking)) {
    return { ...member, assigned: filter(member.assigned, (partition) => target.has(partition)), revoking };
  }

  const assigned = filter(target, (partition) => (group.members.holderOf(partition) ?? member.id) === member.id);
  const epoch = group.epochs.assignmentEpoch;
  if (epoch !== member.epoch)
    return { ...member, epoch, previousEpoch: request.epoch, assigned, revoking: NO_PARTITIONS };
  return areEqual(assigned, member.assigned) ? member : { ...member, assigned };
}
