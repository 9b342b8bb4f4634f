import { StorageError } from '../../../storage/errors.ts';
import { readInt64, writeInt64 } from '../../../storage/records/batch.ts';
import type { StateChange } from '../../../storage/state/state-log.ts';
import type { ClassicSnapshot, MemberSnapshot } from './classic/types.ts';
import { byTopic, type TopicPartitions, toPartitionSet } from './consumer/partition-set.ts';
import type { ConsumerChanges, ConsumerMember, GroupEpochs } from './consumer/types.ts';
import type { CommittedOffset, PartitionId } from './offsets/offset-table.ts';
import type { PendingOffset } from './offsets/pending-offsets.ts';

/** The first byte of every value. */
const RECORD_VERSION = 1;

/** The group id comes last in a key, so that it needs no escaping. */
const CLASSIC_KEY = /^classic\/(.*)$/s;
const CONSUMER_KEY = /^consumer\/(.*)$/s;
const MEMBER_KEY = /^member\/([^/]+)\/(.*)$/s;
const OFFSET_KEY = /^offset\/([^/]+)\/(\d+)\/(.*)$/s;
const PENDING_KEY = /^pending\/(\d+)\/([^/]+)\/(\d+)\/(.*)$/s;

/** Where the fields of an offset's value start. They are big-endian, and the metadata is UTF-8 up to the end. */
const AT = { offset: 1, leaderEpoch: 9, logEpoch: 13, committedAtMs: 17, expiresAtMs: 25, metadata: 33 } as const;

/** A pending offset's value has its sequence, and then the whole value of an offset. */
const PENDING_AT = { sequence: 1, offset: 9 } as const;

export type StoredRecord = { readonly groupId: string } & (
  | { readonly kind: 'offset'; readonly offset: CommittedOffset }
  | { readonly kind: 'pending'; readonly pending: PendingOffset }
  | { readonly kind: 'consumer'; readonly epochs: GroupEpochs; readonly storedAtMs: number }
  | { readonly kind: 'member'; readonly member: ConsumerMember }
  | { readonly kind: 'classic'; readonly snapshot: ClassicSnapshot; readonly storedAtMs: number }
);

/** A type as it is stored in JSON, with bytes in base64. */
type AsJson<T> = T extends Buffer ? string : T extends object ? { [K in keyof T]: AsJson<T[K]> } : T;
type ClassicJson = AsJson<ClassicSnapshot> & { readonly storedAtMs: number };
type PartitionSets = 'target' | 'assigned' | 'revoking';
type ConsumerMemberJson = Omit<ConsumerMember, 'id' | PartitionSets> & Record<PartitionSets, TopicPartitions[]>;

export function consumerKey(groupId: string): string {
  return `consumer/${groupId}`;
}

export function memberKey(groupId: string, memberId: string): string {
  return `member/${Buffer.from(memberId).toString('base64url')}/${groupId}`;
}

export function classicKey(groupId: string): string {
  return `classic/${groupId}`;
}

function offsetKey(groupId: string, { topicId, partition }: PartitionId): string {
  return `offset/${topicId}/${partition}/${groupId}`;
}

function offsetValue(offset: CommittedOffset, headroomBytes: number): Buffer {
  // Not from the shared pool: the state log keeps the value, and one that is never overwritten would pin a whole slab.
  const whole = Buffer.alloc(headroomBytes + AT.metadata + Buffer.byteLength(offset.metadata));
  const value = whole.subarray(headroomBytes);
  value.writeUInt8(RECORD_VERSION);
  writeInt64(value, offset.offset, AT.offset);
  value.writeInt32BE(offset.leaderEpoch, AT.leaderEpoch);
  value.writeInt32BE(offset.logEpoch, AT.logEpoch);
  writeInt64(value, offset.committedAtMs, AT.committedAtMs);
  writeInt64(value, offset.expiresAtMs, AT.expiresAtMs);
  value.write(offset.metadata, AT.metadata);
  return whole;
}

export function putOffset(groupId: string, offset: CommittedOffset): StateChange {
  return { key: offsetKey(groupId, offset), value: offsetValue(offset, 0) };
}

/** The size of what `putOffset` would make, given the size of the group id. */
export function offsetRecordBytes(groupIdBytes: number, offset: CommittedOffset): number {
  return offsetKey('', offset).length + groupIdBytes + AT.metadata + Buffer.byteLength(offset.metadata);
}

export function deleteOffset(groupId: string, partition: PartitionId): StateChange {
  return { key: offsetKey(groupId, partition), value: null };
}

function pendingKey(groupId: string, { producerId, offset }: PendingOffset): string {
  return `pending/${producerId}/${offset.topicId}/${offset.partition}/${groupId}`;
}

export function putPendingOffset(groupId: string, pending: PendingOffset): StateChange {
  const value = offsetValue(pending.offset, PENDING_AT.offset);
  value.writeUInt8(RECORD_VERSION);
  writeInt64(value, pending.sequence, PENDING_AT.sequence);
  return { key: pendingKey(groupId, pending), value };
}

export function deletePendingOffset(groupId: string, pending: PendingOffset): StateChange {
  return { key: pendingKey(groupId, pending), value: null };
}

export function putClassicGroup(groupId: string, snapshot: ClassicSnapshot, storedAtMs: number): StateChange {
  const json: ClassicJson = { ...snapshot, storedAtMs, members: snapshot.members.map(memberToJson) };
  return { key: classicKey(groupId), value: jsonValue(json) };
}

/** Each member has a record of its own, so that a step of one in a large group is a small write. */
export function consumerChanges(groupId: string, changes: ConsumerChanges, storedAtMs: number): StateChange[] {
  const putMember = ({ id, target, assigned, revoking, ...rest }: ConsumerMember): StateChange => {
    const json: ConsumerMemberJson = {
      ...rest,
      target: byTopic(target),
      assigned: byTopic(assigned),
      revoking: byTopic(revoking),
    };
    return { key: memberKey(groupId, id), value: jsonValue(json) };
  };
  return [
    { key: consumerKey(groupId), value: jsonValue({ ...changes.epochs, storedAtMs }) },
    ...changes.members.map(putMember),
    ...changes.removedIds.map((memberId) => ({ key: memberKey(groupId, memberId), value: null })),
  ];
}

function jsonValue(json: object): Buffer {
  const text = JSON.stringify(json);
  const value = Buffer.alloc(1 + Buffer.byteLength(text), RECORD_VERSION);
  value.write(text, 1);
  return value;
}

/** Is given the parts of the key that its pattern captures. */
type RecordReader = (keyParts: readonly string[], value: Buffer) => StoredRecord;

const READERS: readonly (readonly [RegExp, RecordReader])[] = [
  [OFFSET_KEY, readCommittedOffset],
  [PENDING_KEY, readPendingOffset],
  [CLASSIC_KEY, readClassicGroup],
  [CONSUMER_KEY, readConsumerGroup],
  [MEMBER_KEY, readConsumerMember],
];

/** Fails with `NEWER_FORMAT` or `CORRUPT`. Skipping a record instead would send its consumers back to the start. */
export function readRecord(key: string, value: Buffer): StoredRecord {
  const [pattern, read] = READERS.find(([each]) => each.test(key)) ?? [];
  if ((value[0] ?? 0) > RECORD_VERSION || !pattern || !read) {
    throw new StorageError('NEWER_FORMAT', `the group record ${JSON.stringify(key)} needs a newer release of Headrace`);
  }
  try {
    if (value[0] !== RECORD_VERSION) throw new RangeError('it has no version');
    return read(pattern.exec(key)?.slice(1) ?? [], value);
  } catch (cause) {
    throw new StorageError('CORRUPT', `the group record ${JSON.stringify(key)} cannot be read`, { cause });
  }
}

function readCommittedOffset([topicId = '', partition, groupId = '']: readonly string[], value: Buffer): StoredRecord {
  return { kind: 'offset', groupId, offset: readOffset({ topicId, partition: Number(partition) }, value) };
}

function readPendingOffset(keyParts: readonly string[], value: Buffer): StoredRecord {
  const [producerId, topicId = '', partition, groupId = ''] = keyParts;
  const offset = readOffset({ topicId, partition: Number(partition) }, value.subarray(PENDING_AT.offset));
  const sequence = readInt64(value, PENDING_AT.sequence);
  return { kind: 'pending', groupId, pending: { producerId: Number(producerId), sequence, offset } };
}

function readOffset(partition: PartitionId, value: Buffer): CommittedOffset {
  return {
    ...partition,
    offset: readInt64(value, AT.offset),
    leaderEpoch: value.readInt32BE(AT.leaderEpoch),
    metadata: value.toString('utf8', AT.metadata),
    logEpoch: value.readInt32BE(AT.logEpoch),
    committedAtMs: readInt64(value, AT.committedAtMs),
    expiresAtMs: readInt64(value, AT.expiresAtMs),
  };
}

function readClassicGroup([groupId = '']: readonly string[], value: Buffer): StoredRecord {
  const { storedAtMs, members, ...group } = JSON.parse(value.toString('utf8', 1)) as ClassicJson;
  return { kind: 'classic', groupId, storedAtMs, snapshot: { ...group, members: members.map(memberFromJson) } };
}

function readConsumerGroup([groupId = '']: readonly string[], value: Buffer): StoredRecord {
  const { storedAtMs, ...epochs } = JSON.parse(value.toString('utf8', 1)) as GroupEpochs & { storedAtMs: number };
  return { kind: 'consumer', groupId, storedAtMs, epochs };
}

function readConsumerMember([encodedId = '', groupId = '']: readonly string[], value: Buffer): StoredRecord {
  const { target, assigned, revoking, ...rest } = JSON.parse(value.toString('utf8', 1)) as ConsumerMemberJson;
  const sets = {
    target: toPartitionSet(target),
    assigned: toPartitionSet(assigned),
    revoking: toPartitionSet(revoking),
  };
  return { kind: 'member', groupId, member: { ...rest, ...sets, id: Buffer.from(encodedId, 'base64url').toString() } };
}

function memberToJson({ id, profile, assignment }: MemberSnapshot): AsJson<MemberSnapshot> {
  const protocols = profile.protocols.map(({ name, metadata }) => ({ name, metadata: metadata.toString('base64') }));
  return { id, profile: { ...profile, protocols }, assignment: assignment.toString('base64') };
}

function memberFromJson({ id, profile, assignment }: AsJson<MemberSnapshot>): MemberSnapshot {
  const protocols = profile.protocols.map(({ name, metadata }) => ({
    name,
    metadata: Buffer.from(metadata, 'base64'),
  }));
  return { id, profile: { ...profile, protocols }, assignment: Buffer.from(assignment, 'base64') };
}
