import { randomUUID } from 'node:crypto';
import type { Test } from 'tap';
import { eventually } from '../../../../compat-tests/support/eventually.ts';
import { ErrorCode } from '../../error-codes.ts';
import { CreateTopics } from '../../requests/create-topics.ts';
import { RawClient } from '../../test-support/raw-client.ts';
import type { Api, Decoded, Encodable } from '../../wire/schema.ts';
import { Heartbeat } from '../requests/heartbeat.ts';
import { JoinGroup } from '../requests/join-group.ts';
import { LeaveGroup } from '../requests/leave-group.ts';
import { OffsetCommit } from '../requests/offset-commit.ts';
import { OffsetFetch } from '../requests/offset-fetch.ts';
import { SyncGroup } from '../requests/sync-group.ts';

type Fields<A extends Api> = Partial<Encodable<A['request']>>;
type Answer<A extends Api> = Promise<Decoded<A['response']>>;
type CommitTopics = Encodable<(typeof OffsetCommit)['request']>['topics'];

export interface TopicName {
  readonly name: string;
  readonly topicId: string;
}

/** What a `GroupClient` talks through: a socket, or the handlers themselves. */
export type Transport = Pick<RawClient, 'send'>;

export function uniqueName(): string {
  return `groups-${randomUUID()}`;
}

export async function connect(t: Pick<Test, 'teardown'>, endpoint: string): Promise<RawClient> {
  const client = await RawClient.connect(endpoint, 'tester');
  t.teardown(() => client.close());
  return client;
}

/** The endpoint in `KAFKA_BROKERS`, with which the same scenarios run against Apache Kafka, or else a fresh Headrace. */
export async function brokerUnderTest(t: Pick<Test, 'teardown'>): Promise<string> {
  if (process.env.KAFKA_BROKERS) return process.env.KAFKA_BROKERS;
  const { startKafkaBroker } = await import('../../test-support/kafka-broker.ts');
  const broker = await startKafkaBroker();
  t.teardown(() => broker.stop());
  return broker.endpoint;
}

/** Creates a topic of two partitions, and waits until offsets can be committed for it. */
export async function createTopic(client: Transport, name = uniqueName()): Promise<TopicName> {
  const wanted = { name, numPartitions: 2, replicationFactor: 1, assignments: [], configs: [] };
  const [created] = (await client.send(CreateTopics, 7, { topics: [wanted] })).topics;
  if (created?.errorCode !== ErrorCode.None) throw new Error(`could not create a topic: ${created?.errorMessage}`);
  const topic = { name, topicId: created.topicId };
  const probe = new GroupClient(client, uniqueName());
  await eventually(async () => (await probe.commit(topic, 0)) === ErrorCode.None, 'the topic to be known');
  return topic;
}

/** A would-be member, which remembers the id and the generation that it was last given. */
export class GroupClient {
  transport: Transport;
  memberId = '';
  generationId = -1;
  protocolName = 'range';
  readonly groupId: string;
  readonly groupInstanceId: string | null;

  constructor(transport: Transport, groupId: string, groupInstanceId: string | null = null) {
    this.transport = transport;
    this.groupId = groupId;
    this.groupInstanceId = groupInstanceId;
  }

  get #identity(): { groupId: string; memberId: string; groupInstanceId: string | null; generationId: number } {
    const { groupId, memberId, groupInstanceId, generationId } = this;
    return { groupId, memberId, groupInstanceId, generationId };
  }

  async joinOnce(fields: Fields<typeof JoinGroup> = {}, version = 9): Answer<typeof JoinGroup> {
    const response = await this.transport.send(JoinGroup, version, {
      ...this.#identity,
      sessionTimeoutMs: 30_000,
      rebalanceTimeoutMs: 30_000,
      protocolType: 'test',
      protocols: [{ name: 'range', metadata: Buffer.from('wishes') }],
      ...fields,
    });
    if (response.errorCode === ErrorCode.None) this.generationId = response.generationId;
    if (response.protocolName) this.protocolName = response.protocolName;
    if (response.memberId !== '') this.memberId = response.memberId;
    return response;
  }

  async join(fields: Fields<typeof JoinGroup> = {}, version = 9): Answer<typeof JoinGroup> {
    const response = await this.joinOnce(fields, version);
    return response.errorCode === ErrorCode.MemberIdRequired ? this.joinOnce(fields, version) : response;
  }

  /** A leader gives each of `members` its own member id as its assignment. */
  sync(members: GroupClient[] = [], fields: Fields<typeof SyncGroup> = {}, version = 5): Answer<typeof SyncGroup> {
    const assignments = members.map(({ memberId }) => ({ memberId, assignment: Buffer.from(memberId) }));
    const protocol = { protocolType: 'test', protocolName: this.protocolName };
    return this.transport.send(SyncGroup, version, { ...this.#identity, ...protocol, assignments, ...fields });
  }

  async heartbeat(fields: Fields<typeof Heartbeat> = {}, version = 4): Promise<number> {
    return (await this.transport.send(Heartbeat, version, { ...this.#identity, ...fields })).errorCode;
  }

  async awaitRebalance(): Promise<void> {
    await eventually(async () => (await this.heartbeat()) === ErrorCode.RebalanceInProgress, 'a rebalance');
  }

  leave(fields: Fields<typeof LeaveGroup> = {}, version = 5): Answer<typeof LeaveGroup> {
    return this.transport.send(LeaveGroup, version, { ...this.#identity, members: [this.#identity], ...fields });
  }

  commitAll(topics: CommitTopics, fields: Fields<typeof OffsetCommit> = {}, version = 9): Answer<typeof OffsetCommit> {
    const request = { ...this.#identity, generationIdOrMemberEpoch: this.generationId, topics, ...fields };
    return this.transport.send(OffsetCommit, version, request);
  }

  /** Commits for partition 0, and gives the error code. */
  async commit(
    topic: TopicName,
    committedOffset: number,
    fields: Fields<typeof OffsetCommit> = {},
    version = 9,
  ): Promise<number | undefined> {
    const partitions = [{ partitionIndex: 0, committedOffset, committedMetadata: null }];
    const response = await this.commitAll([{ ...topic, partitions }], fields, version);
    return response.topics[0]?.partitions[0]?.errorCode;
  }

  /** The offset of partition 0. */
  async committed(topic: TopicName): Promise<number | undefined> {
    const query = { groupId: this.groupId, topics: [{ ...topic, partitionIndexes: [0] }] };
    const { groups } = await this.transport.send(OffsetFetch, 9, { groups: [query] });
    return groups[0]?.topics[0]?.partitions[0]?.committedOffset;
  }
}

/** Takes an empty group to a stable generation of two. Each needs a connection of its own. */
export async function formPair(leader: GroupClient, follower: GroupClient): Promise<void> {
  await leader.join();
  await leader.sync([leader]);
  const joining = follower.join();
  await leader.awaitRebalance();
  await Promise.all([leader.join(), joining]);
  await Promise.all([leader.sync([leader, follower]), follower.sync()]);
}
