import { type AclOperation, CLUSTER } from '../../../../broker/acls/acls.ts';
import { mapByWeight } from '../../../../broker/in-turns.ts';
import type {
  BacklogDetail,
  BacklogFilter,
  BacklogId,
  BacklogSource,
  BacklogSummary,
  Caller,
  Move,
  Moved,
  MoveOptions,
  Outcome,
} from '../../../../broker/operations/backlog-source.ts';
import { parseTopicMessageId } from '../../../../broker/operations/message-query.ts';
import type { MessagePage, MessageQuery } from '../../../../broker/operations/messages.ts';
import { OperationError } from '../../../../broker/operations/operation-error.ts';
import type { Remote } from '../../../../broker/operations/remote.ts';
import { targetsOf } from '../../../../broker/operations/topics/moves.ts';
import type { TopicOperations } from '../../../../broker/operations/topics/topic-operations.ts';
import { DEFAULT_NAMESPACE, type Topic } from '../../../../broker/topics/topics.ts';
import type { BrokerView } from '../../../handler.ts';
import { Pacer } from '../../pacer.ts';
import {
  type CoordinatedGroups,
  type GroupState,
  hasMembers,
  type NewOffset,
  noSuchGroup,
} from './coordinated-groups.ts';
import { type GroupPlace, placesOf, readingOf, summarize } from './group-positions.ts';

/** What fits in a protocol string. No client could name a longer one. */
const MAX_GROUP_ID_BYTES = 32_767;

/** Kafka's groups as operators see them, with the rights of DescribeGroups, Fetch, OffsetCommit and DeleteGroups. */
export class GroupSource implements BacklogSource {
  readonly kind = 'group';
  readonly #broker: BrokerView;
  readonly #topics: TopicOperations;
  readonly #coordinators: Remote<CoordinatedGroups>;

  constructor(broker: BrokerView, topics: TopicOperations, coordinators: Remote<CoordinatedGroups>) {
    this.#broker = broker;
    this.#topics = topics;
    this.#coordinators = coordinators;
  }

  /** With `localOnly`, a group is listed by its coordinator alone, with all of its positions. */
  async list(caller: Caller, filter: BacklogFilter): Promise<BacklogSummary[]> {
    const { scope = DEFAULT_NAMESPACE, localOnly, onMissing } = filter;
    if (scope !== DEFAULT_NAMESPACE) return [];
    const { access, ownership } = this.#broker;
    const states = localOnly
      ? await this.#coordinators.onBroker(ownership.self, 'all')
      : (await this.#coordinators.onReachable(onMissing, 'all')).flat();
    const maySeeAll = caller === 'broker' || access.may(caller, 'describe', CLUSTER);
    const groups = await mapByWeight(
      states.filter(({ groupId }) => maySeeAll || this.#may(caller, 'describe', 'group', groupId)),
      (state) => ({ state, places: this.#visiblePlaces(caller, state) }),
      ({ offsets }) => offsets.length,
    );
    return summarize(groups, this.#topics, onMissing);
  }

  async describe(caller: Caller, id: BacklogId): Promise<BacklogDetail> {
    const state = await this.#get(caller, 'describe', id);
    const [summary] = await summarize([{ state, places: this.#visiblePlaces(caller, state) }], this.#topics);
    const { groupType, protocolType, generation, assignor, members } = state;
    return {
      ...(summary as BacklogSummary),
      members: members.map(({ id, clientId, clientHost }) => ({
        id,
        client: clientId,
        address: clientHost,
        unacknowledged: null,
      })),
      attributes: { type: groupType, protocolType, generation, assignor },
      ownMessages: 0,
      actions: ['seek', 'purge', 'skip', 'delete'],
    };
  }

  async peek(caller: Caller, id: BacklogId, query: MessageQuery): Promise<MessagePage> {
    const visible = this.#visiblePlaces(caller, await this.#get(caller, 'describe', id));
    const places = visible.filter(({ topic }) => topic.name === (query.topic ?? topic.name));
    for (const name of new Set(places.map(({ topic }) => topic.name))) this.#readable(caller, name);
    return this.#topics.browse(places.map(readingOf), query);
  }

  async seek(caller: Caller, id: BacklogId, moves: readonly Move[], options: MoveOptions): Promise<Moved[]> {
    const state = await this.#find(caller, 'read', id);
    if (!state && moves.some(({ topic }) => topic === undefined)) throw noSuchGroup(id.name);
    const named = [...new Set(moves.flatMap(({ topic }) => topic ?? []))].map((name) => this.#readable(caller, name));
    // Naming a topic in one move must not widen another that names none.
    const own = new Set(this.#visiblePlaces(caller, state).map(({ topic, partition }) => `${topic.id}/${partition}`));
    const places = this.#visiblePlaces(caller, state, named);
    const ownPlaces = places.filter(({ topic, partition }) => own.has(`${topic.id}/${partition}`));
    const spelledOut = moves.flatMap((move) =>
      move.topic === undefined
        ? Array.from(targetsOf([move], ownPlaces).keys(), ({ topic, partition }) => ({
            ...move,
            topic: topic.name,
            partition,
          }))
        : move,
    );
    const targets = [...targetsOf(spelledOut, places)];
    for (const name of new Set(targets.map(([{ topic }]) => topic.name))) this.#readable(caller, name);
    const planned = await new Pacer().map(targets, async ([place, target]) => ({
      topicId: place.topic.id,
      moved: await this.#topics.plan(place, target),
    }));
    const offsets = planned.map(({ topicId, moved }) => ({ topicId, partition: moved.partition, offset: moved.to }));
    await this.#commit(id.name, state, offsets, options);
    return planned.map(({ moved }) => moved);
  }

  async purge(caller: Caller, id: BacklogId, options: MoveOptions): Promise<number> {
    if (this.#visiblePlaces(caller, await this.#get(caller, 'read', id)).length === 0) return 0;
    const moves = await this.seek(caller, id, [{ to: 'latest' }], options);
    // The lag counts from the start in a partition that has no offset, and a move does not.
    const counts = await new Pacer().map(moves, async ({ topic, partition, from, to, skipped }) =>
      from === null ? this.#topics.count(this.#readable(caller, topic), partition, 0, to) : skipped,
    );
    return counts.reduce((sum, count) => sum + count, 0);
  }

  /** An offset gives up all that is before it, so a message can be skipped only if nothing else waits ahead of it. */
  async skip(caller: Caller, id: BacklogId, messageIds: readonly string[], options: MoveOptions): Promise<Outcome> {
    const state = await this.#get(caller, 'read', id);
    const places = this.#visiblePlaces(caller, state);
    const wanted = [...new Set(messageIds)].map((id) => ({ id, at: parseTopicMessageId(id) }));
    const reached = new Map<GroupPlace, number>();
    const done: string[] = [];
    const failed: { id: string; reason: string }[] = [];
    for (const { id, at } of wanted.sort((one, other) => (one.at?.offset ?? 0) - (other.at?.offset ?? 0))) {
      const place = places.find(({ topic, partition }) => topic.name === at?.topic && partition === at.partition);
      if (!at || !place) {
        failed.push({ id, reason: 'it is in no partition that the group reads' });
        continue;
      }
      this.#readable(caller, at.topic);
      const reason = await this.#obstacleToSkipping(place, reached.get(place) ?? place.offset ?? 0, at.offset);
      if (reason) failed.push({ id, reason });
      else {
        reached.set(place, at.offset + 1);
        done.push(id);
      }
    }
    const offsets = Array.from(reached, ([{ topic, partition }, offset]) => ({
      topicId: topic.id,
      partition,
      offset,
      mustNotRewind: true,
    }));
    if (offsets.length > 0) await this.#commit(id.name, state, offsets, options);
    return { done, failed };
  }

  async delete(caller: Caller, id: BacklogId): Promise<void> {
    await this.#coordinators.onOwner(this.#admit(caller, 'delete', id), 'delete', id.name);
  }

  async #obstacleToSkipping(
    { topic, partition }: GroupPlace,
    from: number,
    offset: number,
  ): Promise<string | undefined> {
    if (offset < from) return 'the group is past it already';
    if ((await this.#topics.count(topic, partition, offset, offset + 1)) === 0) return 'there is no such message';
    const ahead = await this.#topics.count(topic, partition, from, offset);
    if (ahead === 0) return undefined;
    return `${ahead} more must be read or skipped first; moving the group to offset ${offset + 1} gives them all up`;
  }

  /** A dry run is refused as the real one would be. */
  async #commit(
    groupId: string,
    state: GroupState | null,
    offsets: NewOffset[],
    { dryRun, force = false }: MoveOptions,
  ): Promise<void> {
    if (state && state.members.length > 0 && !force) throw hasMembers(groupId);
    if (!dryRun)
      await this.#coordinators.onOwner(this.#broker.ownership.bundleOf(groupId), 'commit', groupId, offsets, force);
  }

  #may(caller: Caller, operation: AclOperation, type: 'group' | 'topic', name: string): boolean {
    return caller === 'broker' || this.#broker.access.may(caller, operation, { type, name });
  }

  #readable(caller: Caller, name: string): Topic {
    return this.#topics.find(caller, 'read', DEFAULT_NAMESPACE, name);
  }

  #visiblePlaces(caller: Caller, state: GroupState | null, whole?: readonly Topic[]): GroupPlace[] {
    return placesOf(state, this.#broker.topics, whole).filter(({ topic }) =>
      this.#may(caller, 'describe', 'topic', topic.name),
    );
  }

  /** Gives the group's bundle. */
  #admit(caller: Caller, operation: AclOperation, { scope, name }: BacklogId): number {
    if (scope !== DEFAULT_NAMESPACE)
      throw new OperationError('not_found', `Kafka's groups are all in ${DEFAULT_NAMESPACE}`);
    if (name === '' || Buffer.byteLength(name) > MAX_GROUP_ID_BYTES) {
      throw new OperationError('invalid', `a group's name has from 1 to ${MAX_GROUP_ID_BYTES} bytes`);
    }
    if (caller !== 'broker' && !this.#may(caller, operation, 'group', name)) {
      throw new OperationError('forbidden', `${caller.name} may not ${operation} the group ${JSON.stringify(name)}`);
    }
    return this.#broker.ownership.bundleOf(name);
  }

  #find(caller: Caller, operation: AclOperation, id: BacklogId): Promise<GroupState | null> {
    return this.#coordinators.onOwner(this.#admit(caller, operation, id), 'find', id.name);
  }

  async #get(caller: Caller, operation: AclOperation, id: BacklogId): Promise<GroupState> {
    const state = await this.#find(caller, operation, id);
    if (!state) throw noSuchGroup(id.name);
    return state;
  }
}
