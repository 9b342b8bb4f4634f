import type { Topic } from '../../../broker/topics/topics.ts';
import type { BrokerView, ClientConnection } from '../../handler.ts';
import type { FetchRequest } from '../fetch/fetch-scope.ts';
import { type PartitionKey, partitionKey } from '../groups/consumer/partition-set.ts';
import type { Coordinator } from '../groups/coordinator.ts';
import type { Group } from '../groups/group.ts';
import { type GroupMember, membersOf } from '../groups/membership.ts';
import type { PartitionId } from '../groups/offsets/offset-table.ts';
import { openPartition, partitionsOf, topicByName } from '../partitions.ts';
import { Refusal } from '../refusal.ts';
import type { RequestContext } from '../request-handler.ts';
import { sessionsOf } from '../requests/fetch.ts';
import { topicNameOf } from './subjects.ts';

/** One connection's fetching of one partition. */
interface Reading {
  readonly client: string;
  /** The groups in which its client had the partition when it began. */
  readonly groupIds: ReadonlySet<string>;
  /** When its latest Fetch arrived. */
  step: number;
}

const clientOf = (clientId: string, host: string): string => `${host} ${clientId}`;
const keyOf = ({ topicId, partition }: PartitionId): PartitionKey => partitionKey(topicId, partition);

/**
 * Knows whether a group's members are fetching. A Fetch names no group, and comes on another connection than a heartbeat, so
 * it is matched to a member by client id and host. Where several groups share those, each needs a connection of its own.
 */
export class FetchWatch {
  readonly #broker: BrokerView;
  readonly #coordinator: Coordinator;
  readonly #readings = new Map<ClientConnection, Map<PartitionKey, Reading>>();
  /** By member id, when it was told of each partition. A member from before a restart has no entry, and knows its own. */
  readonly #told = new WeakMap<Group, Map<string, ReadonlyMap<PartitionKey, number>>>();
  /** Orders assignments and fetches. */
  #step = 0;

  constructor(broker: BrokerView, coordinator: Coordinator) {
    this.#broker = broker;
    this.#coordinator = coordinator;
  }

  /** Takes all that the member has now. One that joins has nothing. */
  async noteAssignment(groupId: string, memberId: string, partitions: readonly PartitionId[]): Promise<void> {
    const group = await this.#find(groupId);
    if (!group) return;
    const told = this.#told.get(group) ?? new Map<string, ReadonlyMap<PartitionKey, number>>();
    this.#told.set(group, told);
    const step = ++this.#step;
    const before = told.get(memberId);
    const memberIds = new Set(membersOf(group, this.#broker.topics).map(({ id }) => id));
    for (const id of told.keys()) if (!memberIds.has(id)) told.delete(id);
    told.set(memberId, new Map(partitions.map(keyOf).map((key) => [key, before?.get(key) ?? step])));
  }

  async noteFetch(request: FetchRequest, { connection, clientId }: RequestContext): Promise<void> {
    const step = ++this.#step;
    const client = clientOf(clientId, connection.remote.host);
    let holders: Map<PartitionKey, string[]> | undefined;
    for (const wanted of sessionsOf(this.#broker).preview(request)) {
      const { partition, fetchOffset } = wanted.position;
      const topic = topicByName(this.#broker, topicNameOf(wanted, this.#broker) ?? '');
      const log = await openPartition(this.#broker, topic, partition);
      if (topic instanceof Refusal || log instanceof Refusal) continue;
      // Its client has yet to reset its position, perhaps to the end.
      if (fetchOffset < log.startOffset || fetchOffset > log.endOffset) continue;
      const key = partitionKey(topic.id, partition);
      const known = this.#readings.get(connection)?.get(key);
      if (known) {
        known.step = step;
        continue;
      }
      holders ??= await this.#groupsHolding(client);
      if (holders.has(key)) this.#begin(connection, key, { client, groupIds: new Set(holders.get(key)), step });
    }
  }

  forgetFetches(): void {
    for (const readings of this.#readings.values()) readings.clear();
  }

  async notFetching(groupId: string): Promise<string[]> {
    const { topics, ownership } = this.#broker;
    if (ownership.isCluster) return ["a broker of a cluster does not see the other brokers' fetches"];
    const group = await this.#find(groupId);
    if (!group) return ['no consumer has joined the group'];
    const members = membersOf(group, topics);
    if (members.length === 0) return ['the group has no members'];
    const { groupState } = group.listing;
    if (groupState !== 'Stable') return [`the group is rebalancing (${groupState})`];
    const names = new Set(members.flatMap(({ subscribed }) => subscribed));
    if (names.size === 0) return ['its members subscribe to no topic'];
    const owners = new Map(members.flatMap((member) => member.assigned.map((id) => [keyOf(id), member] as const)));
    const holders = new Map<GroupMember, Map<PartitionKey, string[]>>();
    for (const member of members)
      holders.set(member, await this.#groupsHolding(clientOf(member.clientId, member.clientHost)));
    const causesIn = (topic: Topic): string[] =>
      partitionsOf(topic).flatMap((partition) => {
        const key = partitionKey(topic.id, partition);
        const member = owners.get(key);
        const place = `partition ${partition} of ${topic.name}`;
        if (!member) return `${place} is assigned to no member`;
        const told = this.#told.get(group)?.get(member.id);
        const since = told ? told.get(key) : 0;
        if (since === undefined) return `${member.id} has yet to learn that it has ${place}`;
        const rivals =
          holders
            .get(member)
            ?.get(key)
            ?.filter((id) => id !== groupId) ?? [];
        if (this.#isFetching(groupId, member, key, since, rivals)) return [];
        const doubt = rivals.length > 0 ? `, or ${rivals.join(' or ')} has not, whose client id is the same` : '';
        return `${member.id} has not fetched ${place} since it was assigned${doubt}`;
      });
    return [...names].flatMap((name) => {
      const topic = topics.get(name);
      return topic ? causesIn(topic) : `the topic ${name} does not exist`;
    });
  }

  #isFetching(groupId: string, member: GroupMember, key: PartitionKey, since: number, rivals: string[]): boolean {
    const client = clientOf(member.clientId, member.clientHost);
    const readings = [...this.#readings.values()]
      .flatMap((each) => each.get(key) ?? [])
      .filter((each) => each.client === client);
    const mayBeOwn = readings.filter(({ groupIds, step }) => groupIds.has(groupId) && step > since);
    const hasAnother = (rival: string): boolean =>
      readings.some(({ groupIds }) => groupIds.has(rival) && !groupIds.has(groupId));
    const claimants = rivals.filter(
      (rival) => !hasAnother(rival) && mayBeOwn.some(({ groupIds }) => groupIds.has(rival)),
    );
    return mayBeOwn.length > claimants.length;
  }

  #begin(connection: ClientConnection, key: PartitionKey, reading: Reading): void {
    if (connection.socket.destroyed) return;
    if (!this.#readings.has(connection)) {
      this.#readings.set(connection, new Map());
      connection.socket.once('close', () => this.#readings.delete(connection));
    }
    this.#readings.get(connection)?.set(key, reading);
  }

  /** For each partition, the groups in which this client has it. */
  async #groupsHolding(client: string): Promise<Map<PartitionKey, string[]>> {
    const holders = new Map<PartitionKey, string[]>();
    for (const { id, group } of ((await this.#coordinator.ownShards()) ?? []).flatMap((shard) => shard.entries())) {
      for (const { clientId, clientHost, assigned } of membersOf(group, this.#broker.topics)) {
        if (clientOf(clientId, clientHost) !== client) continue;
        for (const key of assigned.map(keyOf)) holders.set(key, [...(holders.get(key) ?? []), id]);
      }
    }
    return holders;
  }

  #find(groupId: string): Promise<Group | undefined> {
    return this.#coordinator.withShard(
      groupId,
      () => undefined,
      (shard) => shard.get(groupId)?.group,
    );
  }
}
