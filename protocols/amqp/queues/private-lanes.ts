import type { PrivateQueueIdentity } from '../../../broker/queues/private-queues.ts';
import type { Durability } from '../../../storage/ledger/ledger-store.ts';
import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { flagsPriority, priorityOf } from '../wire/property-edits.ts';
import type { Lane, LaneOrder } from './lane.ts';
import { PrivateLane } from './private-lane.ts';
import type { QueueContext } from './queue-context.ts';
import { normalEndOf, propertiesOf, propertyFlagsOf, withNormalEnd } from './stored-message.ts';

/** A quorum queue has two levels, and a priority above this is the high one. */
const QUORUM_NORMAL_PRIORITY = 4;
/** Of every three messages that leave a quorum queue, the last may be a normal one although high ones wait. */
const QUORUM_TURNS = 3;

type LaneOffsets = ReadonlyMap<PrivateLane, number>;

const levelsKey = ({ id }: PrivateQueueIdentity): string => metadataKey('amqp', 'priorities', id);

function identityOf(identity: PrivateQueueIdentity, level: number): PrivateQueueIdentity {
  return level === 0 ? identity : { ...identity, id: `${identity.id}-p${level}` };
}

/**
 * A queue's own logs, one for each priority level that has been used. A level above 0 is recorded in the metadata before
 * its log is written to, so that a restart and a deletion find it.
 */
export class PrivateLanes implements LaneOrder {
  /** Highest level first. */
  lanes: readonly PrivateLane[] = [];
  /** Called when a record may have become ready. */
  onChange: () => void = () => {};
  readonly #queue: QueueContext;
  readonly #topLevel: number;
  readonly #byLevel = new Map<number, PrivateLane>();
  /** The levels above 0 that may have a log, open or not. */
  readonly #levels = new Set<number>();
  readonly #openings = new Set<Promise<void>>();
  /** Unfinished writes above level 0, each by where the messages begin that came after it in the lower lanes. */
  readonly #higherWrites = new Map<LaneOffsets, Promise<void>>();
  #turn = 0;

  constructor(queue: QueueContext) {
    this.#queue = queue;
    this.#topLevel = queue.settings.isQuorum ? 1 : queue.settings.maxPriority;
  }

  get incomingCount(): number {
    return this.lanes.reduce((sum, { tally }) => sum + tally.incomingCount, 0);
  }

  get incomingBytes(): number {
    return this.lanes.reduce((sum, { tally }) => sum + tally.incomingBytes, 0);
  }

  open(): Promise<void> {
    return this.#track(async () => {
      await this.#loadLevels();
      await this.#openLevels([0, ...this.#levels]);
    });
  }

  /** Opens the logs that `append` will need for these records, if any is not open yet. */
  prepare(records: readonly NewRecord[]): Promise<void> | undefined {
    if (this.isPreparedFor(records)) return undefined;
    return this.#track(async () => {
      const { identity, home } = this.#queue;
      this.#queue.checkExists();
      for (const record of records) this.#levels.add(this.#levelOf(record));
      this.#levels.delete(0);
      const levels = [...this.#levels];
      if (identity.durable) await home.broker.metadata.commit([putJson(levelsKey(identity), { levels })]);
      await this.#openLevels(levels);
    });
  }

  isPreparedFor(records: readonly NewRecord[]): boolean {
    return this.lanes.length > this.#topLevel || records.every((record) => this.#byLevel.has(this.#levelOf(record)));
  }

  append(records: readonly NewRecord[], durability: Durability | undefined): Promise<unknown> {
    const { tally, endOffset } = this.#lane(0);
    if (this.lanes.length === 1) return tally.append(records, durability);
    let normalEnd = endOffset + tally.incomingCount;
    const groups = new Map<number, NewRecord[]>();
    const overtaking = new Map<number, LaneOffsets>();
    for (const record of records) {
      const level = this.#levelOf(record);
      if (level > 0 && !groups.has(level)) overtaking.set(level, this.#endsBelow(level, groups));
      const group = groups.get(level) ?? [];
      groups.set(level, group);
      if (level === 0) normalEnd++;
      group.push(level > 0 && this.#queue.settings.isQuorum ? withNormalEnd(record, normalEnd) : record);
    }
    const writes = [...groups].map(([level, group]) => {
      const write = this.#lane(level).tally.append(group, durability);
      const offsets = overtaking.get(level);
      if (offsets) {
        const end = (): void => void this.#higherWrites.delete(offsets);
        this.#higherWrites.set(offsets, write.then(end, end));
      }
      return write;
    });
    return Promise.all(writes);
  }

  next(): Lane | Promise<void> | undefined {
    for (const lane of this.lanes) {
      if (lane.backlog.readyCount === 0) continue;
      const isSharedTurn = lane.level > 0 && this.#turn === QUORUM_TURNS - 1 && this.#queue.settings.isQuorum;
      return isSharedTurn ? this.#olderOf(lane, this.#lane(0)) : this.#unlessOvertaking(lane);
    }
    return undefined;
  }

  advance(): void {
    this.#turn = (this.#turn + 1) % QUORUM_TURNS;
  }

  /** Deletes every log, in one metadata commit with `alongside`. */
  async erase(alongside: readonly MetadataWrite[]): Promise<void> {
    const { identity, home } = this.#queue;
    await Promise.allSettled(this.#openings);
    await this.#loadLevels();
    const writes = [...alongside];
    if (identity.durable && this.#levels.size > 0) writes.push({ type: 'delete', key: levelsKey(identity) });
    const identities = [0, ...this.#levels].map((level) => identityOf(identity, level));
    await home.broker.queues.delete(identities, writes);
  }

  /** Where each lower lane will end, with what is on its way there and with `groups`. */
  #endsBelow(level: number, groups: ReadonlyMap<number, readonly NewRecord[]>): LaneOffsets {
    const endOf = (lane: PrivateLane): number =>
      lane.endOffset + lane.tally.incomingCount + (groups.get(lane.level)?.length ?? 0);
    return new Map(this.lanes.filter((lane) => lane.level < level).map((lane) => [lane, endOf(lane)]));
  }

  /** Logs end their writes in any order, but a message must not leave before an earlier one of higher priority. */
  #unlessOvertaking(lane: PrivateLane): Lane | Promise<void> {
    if (this.#higherWrites.size === 0) return lane;
    const head = lane.backlog.head();
    if (!head || head instanceof Promise) return head ?? lane;
    for (const [offsets, write] of this.#higherWrites) {
      if (head.offset >= (offsets.get(lane) ?? Number.POSITIVE_INFINITY)) return write;
    }
    return lane;
  }

  #olderOf(high: PrivateLane, normal: PrivateLane): Lane | Promise<void> {
    const normalHead = normal.backlog.head();
    if (!normalHead || normalHead instanceof Promise) return normalHead ?? high;
    const highHead = high.backlog.head();
    if (!highHead || highHead instanceof Promise) return highHead ?? normal;
    return normalEndOf(highHead) <= normalHead.offset ? high : normal;
  }

  #lane(level: number): PrivateLane {
    return this.#byLevel.get(level) as PrivateLane;
  }

  #levelOf(record: NewRecord): number {
    const priority = flagsPriority(propertyFlagsOf(record)) ? priorityOf(propertiesOf(record)) : 0;
    if (this.#queue.settings.isQuorum) return priority > QUORUM_NORMAL_PRIORITY ? 1 : 0;
    return Math.min(priority, this.#topLevel);
  }

  async #loadLevels(): Promise<void> {
    const { identity, home } = this.#queue;
    if (this.#topLevel === 0 || !identity.durable) return;
    const entry = await home.broker.metadata.get(levelsKey(identity));
    for (const level of entry ? parseJson<{ levels: number[] }>(entry).levels : []) this.#levels.add(level);
  }

  async #openLevels(levels: readonly number[]): Promise<void> {
    const { identity, home } = this.#queue;
    const openings = levels.map(async (level) => {
      const store = await home.broker.queues.open(identityOf(identity, level));
      if (this.#byLevel.has(level)) return;
      this.#byLevel.set(level, new PrivateLane(store, level));
      this.lanes = [...this.#byLevel.values()].sort((a, b) => b.level - a.level);
      store.backlog.watch(() => this.onChange());
    });
    for (const outcome of await Promise.allSettled(openings)) if (outcome.status === 'rejected') throw outcome.reason;
  }

  /** A deletion waits for these, or it would leave a log behind that was opened after it. */
  #track(open: () => Promise<void>): Promise<void> {
    const opening = open().finally(() => this.#openings.delete(opening));
    this.#openings.add(opening);
    return opening;
  }
}
