import type { StateLog } from '../../../storage/state/state-log.ts';
import { ErrorCode } from '../error-codes.ts';
import type { ConsumerMember } from './consumer/types.ts';
import type { GroupEntry } from './group-entry.ts';
import { GroupStore } from './group-store.ts';
import { GroupWriter } from './group-writer.ts';
import { expiredOffsets, orphanedOffsets } from './offsets/expiry.ts';
import { OffsetStore } from './offsets/offset-store.ts';
import type { StoredRecord } from './records.ts';
import type { GroupSettings, GroupsBroker } from './settings.ts';

/** The groups of one bundle. */
export class Shard {
  readonly writer: GroupWriter;
  readonly groups: GroupStore;
  readonly offsets: OffsetStore;
  readonly #broker: GroupsBroker;
  readonly #settings: GroupSettings;
  readonly #entries = new Map<string, GroupEntry>();
  /** By group id, the records of removed groups that may still be stored. A successor inherits the duty to delete them. */
  readonly #undeletedKeys = new Map<string, readonly string[]>();

  constructor(broker: GroupsBroker, settings: GroupSettings, stateLog: StateLog, records: readonly StoredRecord[]) {
    this.#broker = broker;
    this.#settings = settings;
    this.writer = new GroupWriter(stateLog, broker);
    this.groups = new GroupStore(broker, settings, this.writer);
    this.offsets = new OffsetStore(this.writer, broker.topics);
    this.#restoreGroups(records);
    for (const record of records) {
      if (record.kind === 'offset') this.#entryOf(record.groupId).offsets.set(record.offset);
      if (record.kind === 'pending') this.#entryOf(record.groupId).pending.add(record.pending);
    }
    // A crash or a change of owner may have come between the deletion of a topic and that of its offsets.
    for (const entry of this.#entries.values()) void this.offsets.remove(entry, orphanedOffsets(entry, broker.topics));
  }

  get(groupId: string): GroupEntry | undefined {
    return this.#entries.get(groupId);
  }

  entries(): GroupEntry[] {
    return [...this.#entries.values()];
  }

  /** Undefined if the bundle has no room for another group. */
  getOrCreate(groupId: string): GroupEntry | undefined {
    const limit = this.#settings.limits.maxGroupsPerBundle;
    if (this.#entries.has(groupId) || this.#entries.size < limit) return this.#entryOf(groupId);
    this.#broker.logger.warn({ groupId, limit }, 'refused a new group, because its bundle is full');
    return undefined;
  }

  /** Deletes an empty group with its offsets. A member or a commit that arrives meanwhile counts as coming after. */
  async delete(groupId: string): Promise<ErrorCode> {
    const entry = this.get(groupId);
    if (!entry) return ErrorCode.GroupIdNotFound;
    if (entry.group.listing.groupState !== 'Empty' || !entry.pending.isEmpty) return ErrorCode.NonEmptyGroup;
    const offsets = entry.offsets.topicIds().flatMap((topicId) => entry.offsets.ofTopic(topicId));
    const outcome = await this.offsets.remove(entry, offsets);
    if (outcome !== ErrorCode.None) return outcome;
    const isUnused = (): boolean =>
      this.get(groupId) === entry && entry.group.listing.groupState === 'Empty' && holdsNothing(entry);
    // A write under way may be a commit, which is not in the table yet.
    while (entry.writing && isUnused()) await entry.writing;
    return isUnused() ? this.#remove(entry) : ErrorCode.None;
  }

  removeOffsetsOf(topicId: string): void {
    for (const entry of this.#entries.values()) void this.offsets.remove(entry, entry.offsets.ofTopic(topicId));
  }

  /** Removes expired offsets. A group that has nothing left goes in the sweep after that. */
  sweep(): void {
    const { topics, messageClock, logger } = this.#broker;
    for (const entry of this.#entries.values()) {
      // A commit under way is not in the table yet, and a deletion written behind it would undo it.
      if (entry.writing) continue;
      if (entry.group.isIdle && holdsNothing(entry)) {
        void this.#remove(entry);
        continue;
      }
      const expired = expiredOffsets(entry, topics, messageClock.nowMs(), this.#settings.limits.offsetRetentionMs);
      if (expired.length > 0) logger.info({ groupId: entry.id, count: expired.length }, "a group's offsets expired");
      void this.offsets.remove(entry, [...expired, ...orphanedOffsets(entry, topics)]);
    }
  }

  /** Sends parked requests to look for their coordinator, and waits for the writes under way. */
  async close(): Promise<void> {
    for (const { group } of this.#entries.values()) group.close(ErrorCode.NotCoordinator);
    this.#entries.clear();
    await this.writer.settled();
  }

  #restoreGroups(records: readonly StoredRecord[]): void {
    const membersByGroup = new Map<string, ConsumerMember[]>();
    for (const record of records) {
      if (record.kind !== 'member') continue;
      const members = membersByGroup.get(record.groupId) ?? [];
      members.push(record.member);
      membersByGroup.set(record.groupId, members);
    }
    for (const record of records) {
      if (record.kind !== 'classic' && record.kind !== 'consumer') continue;
      const { groupId } = record;
      const snapshot =
        record.kind === 'classic'
          ? record.snapshot
          : { epochs: record.epochs, members: membersByGroup.get(groupId) ?? [] };
      const entry = this.groups.open(groupId, snapshot);
      if (snapshot.members.length === 0) entry.emptiedAtMs = record.storedAtMs;
      this.#entries.set(groupId, entry);
    }
  }

  #entryOf(groupId: string): GroupEntry {
    const entry = this.get(groupId) ?? this.#open(groupId);
    this.#entries.set(groupId, entry);
    return entry;
  }

  #open(groupId: string): GroupEntry {
    const entry = this.groups.open(groupId);
    entry.obsoleteKeys = this.#undeletedKeys.get(groupId) ?? [];
    this.#undeletedKeys.delete(groupId);
    return entry;
  }

  async #remove(entry: GroupEntry): Promise<ErrorCode> {
    this.#entries.delete(entry.id);
    const removal = this.groups.remove(entry);
    const keys = entry.obsoleteKeys;
    this.#undeletedKeys.set(entry.id, keys);
    const outcome = await removal;
    if (outcome === ErrorCode.None && this.#undeletedKeys.get(entry.id) === keys) this.#undeletedKeys.delete(entry.id);
    return outcome;
  }
}

function holdsNothing({ offsets, pending }: GroupEntry): boolean {
  return offsets.isEmpty && pending.isEmpty;
}
