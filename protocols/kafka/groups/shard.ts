import { randomUUID } from 'node:crypto';
import type { StateLog } from '../../../storage/state/state-log.ts';
import type { BrokerView } from '../../handler.ts';
import { ErrorCode } from '../error-codes.ts';
import type { ClassicGroup } from './classic/classic-group.ts';
import { openClassicGroup } from './classic/liveness.ts';
import type { ClassicHost, ClassicSnapshot } from './classic/types.ts';
import type { GroupEntry } from './group-entry.ts';
import { GroupWriter } from './group-writer.ts';
import type { GroupLimits } from './limits.ts';
import { expiredOffsets, orphanedOffsets } from './offsets/expiry.ts';
import { OffsetStore } from './offsets/offset-store.ts';
import { OffsetTable } from './offsets/offset-table.ts';
import { PendingOffsets } from './offsets/pending-offsets.ts';
import { deleteClassicGroup, putClassicGroup, readRecord } from './records.ts';

export type GroupsBroker = Pick<
  BrokerView,
  'logger' | 'messageClock' | 'livenessClock' | 'topics' | 'ownership' | 'stateLog'
>;

export interface GroupSettings {
  readonly initialRebalanceDelayMs: number;
  readonly limits: GroupLimits;
}

type Entry = GroupEntry<ClassicGroup>;

/** The groups of one bundle. */
export class Shard {
  readonly writer: GroupWriter;
  readonly offsets: OffsetStore;
  readonly #broker: GroupsBroker;
  readonly #settings: GroupSettings;
  readonly #stateLog: StateLog;
  readonly #entries = new Map<string, Entry>();

  constructor(broker: GroupsBroker, settings: GroupSettings, stateLog: StateLog) {
    this.#broker = broker;
    this.#settings = settings;
    this.#stateLog = stateLog;
    this.writer = new GroupWriter(stateLog, broker.logger);
    this.offsets = new OffsetStore(this.writer, broker.topics);
    // All are read before any group starts a timer, so that a bad record leaves nothing running.
    const records = Array.from(stateLog.entries(), ([key, value]) => readRecord(key, value));
    for (const record of records) {
      if (record.kind !== 'classic') continue;
      const entry = this.#open(record.groupId, record.snapshot);
      if (record.snapshot.members.length === 0) entry.emptiedAtMs = record.storedAtMs;
    }
    for (const record of records) {
      const entry = this.get(record.groupId) ?? this.#open(record.groupId);
      if (record.kind === 'offset') entry.offsets.set(record.offset);
      if (record.kind === 'pending') entry.pending.add(record.pending);
    }
    // A crash may have come between the deletion of a topic and that of its offsets.
    for (const entry of this.#entries.values()) void this.offsets.remove(entry, orphanedOffsets(entry, broker.topics));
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

  removeOffsetsOf(topicId: string): void {
    for (const entry of this.#entries.values()) void this.offsets.remove(entry, entry.offsets.ofTopic(topicId));
  }

  /** Removes expired offsets. A group that has nothing left goes in the sweep after that. */
  sweep(): void {
    const { topics, messageClock, logger } = this.#broker;
    for (const entry of this.#entries.values()) {
      // A commit under way is not in the table yet, and a deletion written behind it would undo it.
      if (entry.writing) continue;
      if (entry.group.isIdle && entry.offsets.isEmpty && entry.pending.isEmpty) {
        this.#removeGroup(entry);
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

  #open(id: string, snapshot?: ClassicSnapshot): Entry {
    const host: ClassicHost = {
      ...this.#settings,
      livenessClock: this.#broker.livenessClock,
      logger: this.#broker.logger.child({ groupId: id }),
      uniqueId: randomUUID,
      store: (next, done) => void this.#storeGroup(entry, next).then(done),
    };
    const group = openClassicGroup(host, snapshot);
    const entry: Entry = {
      id,
      group,
      offsets: new OffsetTable(),
      pending: new PendingOffsets(),
      emptiedAtMs: undefined,
      writing: undefined,
    };
    this.#entries.set(id, entry);
    return entry;
  }

  #storeGroup(entry: GroupEntry, snapshot: ClassicSnapshot): Promise<ErrorCode> {
    const nowMs = this.#broker.messageClock.nowMs();
    entry.emptiedAtMs = snapshot.members.length === 0 ? nowMs : undefined;
    return this.writer.write(entry, [putClassicGroup(entry.id, snapshot, nowMs)]);
  }

  #removeGroup(entry: GroupEntry): void {
    entry.group.close(ErrorCode.CoordinatorNotAvailable);
    this.#entries.delete(entry.id);
    const deletion = deleteClassicGroup(entry.id);
    if (this.#stateLog.get(deletion.key)) void this.writer.write(entry, [deletion]);
  }
}
