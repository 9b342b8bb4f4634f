import { randomUUID } from 'node:crypto';
import type { StateChange } from '../../../storage/state/state-log.ts';
import { ErrorCode } from '../error-codes.ts';
import { ClassicGroup } from './classic/classic-group.ts';
import { openClassicGroup } from './classic/liveness.ts';
import type { ClassicHost, ClassicSnapshot } from './classic/types.ts';
import { ConsumerGroup } from './consumer/consumer-group.ts';
import type { ConsumerHost, ConsumerSnapshot } from './consumer/types.ts';
import type { GroupEntry } from './group-entry.ts';
import type { GroupWriter } from './group-writer.ts';
import { OffsetTable } from './offsets/offset-table.ts';
import { PendingOffsets } from './offsets/pending-offsets.ts';
import { classicKey, consumerChanges, consumerKey, memberKey, putClassicGroup } from './records.ts';
import type { GroupSettings, GroupsBroker } from './settings.ts';

/** Connects the state machines of a bundle's groups to the broker and the state log. */
export class GroupStore {
  readonly #broker: GroupsBroker;
  readonly #settings: GroupSettings;
  readonly #writer: GroupWriter;

  constructor(broker: GroupsBroker, settings: GroupSettings, writer: GroupWriter) {
    this.#broker = broker;
    this.#settings = settings;
    this.#writer = writer;
  }

  /** A group starts as an empty classic one, which is also what a group that only keeps offsets is. */
  open(id: string, snapshot?: ClassicSnapshot | ConsumerSnapshot): GroupEntry {
    const entry: GroupEntry = {
      id,
      group:
        snapshot && 'epochs' in snapshot
          ? this.#openConsumer(id, () => entry, snapshot)
          : this.#openClassic(id, () => entry, snapshot),
      offsets: new OffsetTable(),
      pending: new PendingOffsets(),
      obsoleteKeys: [],
      emptiedAtMs: undefined,
      writing: undefined,
    };
    return entry;
  }

  /** Undefined if the group has members of the other protocol. An empty group changes its protocol. */
  asClassic(entry: GroupEntry): ClassicGroup | undefined {
    if (entry.group instanceof ConsumerGroup && entry.group.isIdle) {
      this.#retire(entry);
      entry.group = this.#openClassic(entry.id, () => entry);
    }
    return entry.group instanceof ClassicGroup ? entry.group : undefined;
  }

  /** The counterpart of `asClassic`. */
  asConsumer(entry: GroupEntry): ConsumerGroup | undefined {
    if (entry.group instanceof ClassicGroup && entry.group.state === 'Empty') {
      this.#retire(entry);
      entry.group = this.#openConsumer(entry.id, () => entry);
    }
    return entry.group instanceof ConsumerGroup ? entry.group : undefined;
  }

  /** Closes an empty group, and deletes its records. */
  remove(entry: GroupEntry): Promise<ErrorCode> {
    this.#retire(entry);
    return this.#write(entry, []);
  }

  #retire(entry: GroupEntry): void {
    const { id, group } = entry;
    const keys =
      group instanceof ConsumerGroup
        ? [consumerKey(id), ...group.saver.unsavedIds.map((memberId) => memberKey(id, memberId))]
        : [classicKey(id)];
    entry.obsoleteKeys = [...new Set([...entry.obsoleteKeys, ...keys])];
    group.close(ErrorCode.CoordinatorNotAvailable);
  }

  #openClassic(groupId: string, entry: () => GroupEntry, snapshot?: ClassicSnapshot): ClassicGroup {
    const { livenessClock, messageClock, logger } = this.#broker;
    const { limits, initialRebalanceDelayMs } = this.#settings;
    const host: ClassicHost = {
      limits,
      initialRebalanceDelayMs,
      livenessClock,
      logger: logger.child({ groupId }),
      uniqueId: randomUUID,
      store: (next, done) => {
        const nowMs = messageClock.nowMs();
        entry().emptiedAtMs = next.members.length === 0 ? nowMs : undefined;
        void this.#write(entry(), [putClassicGroup(groupId, next, nowMs)]).then(done);
      },
    };
    return openClassicGroup(host, snapshot);
  }

  #openConsumer(groupId: string, entry: () => GroupEntry, snapshot?: ConsumerSnapshot): ConsumerGroup {
    const { livenessClock, messageClock, logger, topics, access } = this.#broker;
    const { limits, patterns } = this.#settings;
    const host: ConsumerHost = {
      groupId,
      limits,
      livenessClock,
      logger: logger.child({ groupId }),
      topic: (name) => topics.get(name),
      topicsMatching: (pattern) => patterns.matching(pattern),
      mayDescribe: (user, name) => access.may(user, 'describe', { type: 'topic', name }),
      store: (changes, done) => {
        const nowMs = messageClock.nowMs();
        entry().emptiedAtMs = changes.isEmpty ? nowMs : undefined;
        void this.#write(entry(), consumerChanges(groupId, changes, nowMs)).then(done);
      },
    };
    return new ConsumerGroup(host, snapshot);
  }

  /** The records of a former protocol go in the same write, so that a group is never stored with two. */
  #write(entry: GroupEntry, changes: readonly StateChange[]): Promise<ErrorCode> {
    const { obsoleteKeys } = entry;
    const rewritten = new Set(changes.map(({ key }) => key));
    const deletions = obsoleteKeys.filter((key) => !rewritten.has(key)).map((key) => ({ key, value: null }));
    const apply = (): void => {
      if (entry.obsoleteKeys === obsoleteKeys) entry.obsoleteKeys = [];
    };
    return this.#writer.write(entry, [...deletions, ...changes], { apply });
  }
}
