import { ErrorCode } from '../../error-codes.ts';
import type { ClassicGroup } from './classic-group.ts';
import { answerSyncs, rebalance } from './rebalance.ts';
import type { Member } from './roster.ts';
import { failedSync, NO_BYTES, type Reply, type SyncRequest, type SyncResult } from './types.ts';

export function sync(group: ClassicGroup, request: SyncRequest, reply: Reply<SyncResult>): void {
  const member = admit(group, request);
  if (typeof member === 'number') {
    reply(failedSync(member));
    return;
  }
  member.owesSync = false;
  if (group.state === 'Stable') {
    group.renewSession(member);
    reply(assigned(group, member.assignment));
    return;
  }
  group.syncs.park(member.id, reply, failedSync(ErrorCode.RebalanceInProgress));
  // The leader's first word stands, or members could be handed one set of assignments while another is stored.
  if (member.id === group.roster.leaderId && group.assignedGeneration !== group.generation) {
    assign(group, request.assignments);
  }
}

function admit(group: ClassicGroup, request: SyncRequest): Member | ErrorCode {
  const member = group.verify(request);
  if (typeof member === 'number') return member;
  const typeDiffers = request.protocolType !== null && request.protocolType !== group.protocolType;
  const nameDiffers = request.protocolName !== null && request.protocolName !== group.protocolName;
  if (typeDiffers || (nameDiffers && group.protocolName !== null)) return ErrorCode.InconsistentGroupProtocol;
  return group.state === 'PreparingRebalance' ? ErrorCode.RebalanceInProgress : member;
}

function assign(group: ClassicGroup, assignments: ReadonlyMap<string, Buffer>): void {
  const { generation, host } = group;
  const members = group.roster.all();
  const sizeBytes = members.reduce((sum, member) => sum + (assignments.get(member.id)?.length ?? 0), 0);
  if (sizeBytes > host.limits.maxAssignmentBytes) {
    host.logger.warn({ sizeBytes, limitBytes: host.limits.maxAssignmentBytes }, "a leader's assignments are too large");
    // Kafka's answer when a group outgrows its record.
    abandon(group, ErrorCode.UnknownServerError);
    return;
  }
  group.assignedGeneration = generation;
  for (const member of members) member.assignment = assignments.get(member.id) ?? NO_BYTES;
  host.store(group.snapshot(), (error) => {
    if (group.state !== 'CompletingRebalance' || group.generation !== generation) return;
    if (error === ErrorCode.None) stabilize(group);
    else abandon(group, error);
  });
}

function stabilize(group: ClassicGroup): void {
  group.moveTo('Stable');
  const { generation, protocolName: assignor } = group;
  group.host.logger.info({ generation, assignor, members: group.roster.size }, 'a group is stable');
  answerSyncs(group, (assignment) => assigned(group, assignment));
}

function abandon(group: ClassicGroup, error: ErrorCode): void {
  answerSyncs(group, () => failedSync(error));
  rebalance(group, 'its assignments could not be stored');
}

function assigned({ protocolType, protocolName }: ClassicGroup, assignment: Buffer): SyncResult {
  return { errorCode: ErrorCode.None, protocolType, protocolName, assignment };
}
