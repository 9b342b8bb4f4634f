import { randomUUID } from 'node:crypto';
import { isStorageError } from '../../../storage/errors.ts';
import type { StateChange, StateLog } from '../../../storage/state/state-log.ts';
import type { BrokerView } from '../../handler.ts';
import { ErrorCode } from '../error-codes.ts';
import type { ClassicGroup } from './classic/classic-group.ts';
import { openClassicGroup } from './classic/liveness.ts';
import type { ClassicHost, ClassicSnapshot } from './classic/types.ts';
import type { GroupEntry } from './group-entry.ts';
import type { GroupLimits } from './limits.ts';
import { expiredOffsets, orphanedOffsets } from './offsets/expiry.ts';
import { type CommittedOffset, OffsetTable, type PartitionId } from './offsets/offset-table.ts';
import { deleteClassicGroup, deleteOffset, putClassicGroup, putOffset, readRecord } from './records.ts';

/** Each deletion repeats the group id, so a group's are split over writes of a bounded size. */
const MAX_DELETIONS_PER_WRITE = 256;

export type GroupsBroker = Pick<
  BrokerView,
  'logger' | 'messageClock' | 'livenessClock' | 'topics' | 'ownership' | 'stateLog'
>;

export interface GroupSettings {
  readonly initialRebalanceDelayMs: number;
  readonly limits: GroupLimits;
}

type Entry = GroupEntry<ClassicGroup>;

/** The groups of one bundle, and the only writer of its state log. */
export class Shard {
  readonly #broker: GroupsBroker;
  readonly #settings: GroupSettings;
  readonly #stateLog: StateLog;
  readonly #entries = new Map<string, Entry>();
  #lastWrite: Promise<unknown> | undefined;

  constructor(broker: GroupsBroker, settings: GroupSettings, stateLog: StateLog) {
    this.#broker = broker;
    this.#settings = settings;
    this.#stateLog = stateLog;
    // All are read before any group starts a timer, so that a bad record leaves nothing running.
    const records = Array.from(stateLog.entries(), ([key, value]) => readRecord(key, value));
    for (const record of records) {
      if (record.kind !== 'classic') continue;
      const entry = this.#open(record.groupId, record.snapshot);
      if (record.snapshot.members.length === 0) entry.emptiedAtMs = record.storedAtMs;
    }
    for (const record of records) {
      if (record.kind === 'offset') (this.get(record.groupId) ?? this.#open(record.groupId)).offsets.set(record.offset);
    }
    // A crash may have come between the deletion of a topic and that of its offsets.
    for (const entry of this.#entries.values()) this.#removeOffsets(entry, orphanedOffsets(entry, broker.topics));
  }

  get(groupId: string): Entry | undefined {
    return this.#entries.get(groupId);
  }

  /** Undefined if the bundle has no room for another group. */
  getOrCreate(groupId: string): Entry | undefined {
    const entry = this.get(groupId);
    const limit = this.#settings.limits.maxGroupsPerBundle;
    if (entry || this.#entries.size < limit) return entry ?? this.#open(groupId);
    this.#broker.logger.warn({ groupId, limit }, 'refused a new group, because its bundle is full');
    return undefined;
  }

  /** The offsets show in the group's table once they are durable. */
  commitOffsets(entry: GroupEntry, offsets: readonly CommittedOffset[]): Promise<ErrorCode> {
    const changes = offsets.map((offset) => putOffset(entry.id, offset));
    return this.#write(entry, changes, () => {
      for (const offset of offsets) entry.offsets.set(offset);
    });
  }

  removeOffsetsOf(topicId: string): void {
    for (const entry of this.#entries.values()) this.#removeOffsets(entry, entry.offsets.ofTopic(topicId));
  }

  /** Removes expired offsets. A group that has nothing left goes in the sweep after that. */
  sweep(): void {
    const { topics, messageClock, logger } = this.#broker;
    for (const entry of this.#entries.values()) {
      // A commit under way is not in the table yet, and a deletion written behind it would undo it.
      if (entry.writing) continue;
      if (entry.group.isIdle && entry.offsets.isEmpty) {
        this.#removeGroup(entry);
        continue;
      }
      const expired = expiredOffsets(entry, topics, messageClock.nowMs(), this.#settings.limits.offsetRetentionMs);
      if (expired.length > 0) logger.info({ groupId: entry.id, count: expired.length }, "a group's offsets expired");
      this.#removeOffsets(entry, [...expired, ...orphanedOffsets(entry, topics)]);
    }
  }

  /** Sends parked requests to look for their coordinator, and waits for the writes under way. */
  async close(): Promise<void> {
    for (const { group } of this.#entries.values()) group.close(ErrorCode.NotCoordinator);
    this.#entries.clear();
    await this.#lastWrite;
  }

  #open(id: string, snapshot?: ClassicSnapshot): Entry {
    const host: ClassicHost = {
      ...this.#settings,
      livenessClock: this.#broker.livenessClock,
      logger: this.#broker.logger.child({ groupId: id }),
      uniqueId: randomUUID,
      store: (next, done) => void this.#storeGroup(entry, next).then(done),
    };
    const group = openClassicGroup(host, snapshot);
    const entry: Entry = { id, group, offsets: new OffsetTable(), emptiedAtMs: undefined, writing: undefined };
    this.#entries.set(id, entry);
    return entry;
  }

  #storeGroup(entry: GroupEntry, snapshot: ClassicSnapshot): Promise<ErrorCode> {
    const nowMs = this.#broker.messageClock.nowMs();
    entry.emptiedAtMs = snapshot.members.length === 0 ? nowMs : undefined;
    return this.#write(entry, [putClassicGroup(entry.id, snapshot, nowMs)]);
  }

  /** What fails here is still in the table, so the next sweep tries again. */
  #removeOffsets(entry: GroupEntry, partitions: readonly PartitionId[]): void {
    for (let start = 0; start < partitions.length; start += MAX_DELETIONS_PER_WRITE) {
      const part = partitions.slice(start, start + MAX_DELETIONS_PER_WRITE);
      const changes = part.map((partition) => deleteOffset(entry.id, partition));
      void this.#write(entry, changes, () => {
        for (const partition of part) entry.offsets.delete(partition);
      });
    }
  }

  #removeGroup(entry: GroupEntry): void {
    entry.group.close(ErrorCode.CoordinatorNotAvailable);
    this.#entries.delete(entry.id);
    const deletion = deleteClassicGroup(entry.id);
    if (this.#stateLog.get(deletion.key)) void this.#write(entry, [deletion]);
  }

  #write(entry: GroupEntry, changes: readonly StateChange[], apply?: () => void): Promise<ErrorCode> {
    const settle = (outcome: ErrorCode): ErrorCode => {
      if (entry.writing === writing) entry.writing = undefined;
      if (outcome === ErrorCode.None) apply?.();
      return outcome;
    };
    const writing: Promise<ErrorCode> = this.#stateLog.write(changes).then(
      () => settle(ErrorCode.None),
      (err: unknown) => {
        this.#broker.logger.error({ err, groupId: entry.id }, "could not store a group's state");
        return settle(errorCodeOf(err));
      },
    );
    entry.writing = writing;
    this.#lastWrite = writing;
    return writing;
  }
}

/** Clients retry after either answer. */
function errorCodeOf(error: unknown): ErrorCode {
  const hasMoved = isStorageError(error, 'FENCED') || isStorageError(error, 'CLOSED');
  return hasMoved ? ErrorCode.NotCoordinator : ErrorCode.CoordinatorNotAvailable;
}
