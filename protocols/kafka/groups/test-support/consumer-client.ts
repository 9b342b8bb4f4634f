import { randomUUID } from 'node:crypto';
import { ErrorCode } from '../../error-codes.ts';
import type { Decoded, Encodable } from '../../wire/schema.ts';
import type { TopicPartitions } from '../consumer/partition-set.ts';
import { ConsumerGroupDescribe } from '../requests/consumer-group-describe.ts';
import { ConsumerGroupHeartbeat } from '../requests/consumer-group-heartbeat.ts';
import { OffsetFetch } from '../requests/offset-fetch.ts';
import { GroupClient, type TopicName, type Transport } from './group-client.ts';

export type HeartbeatFields = Partial<Encodable<(typeof ConsumerGroupHeartbeat)['request']>>;
type Response = Decoded<(typeof ConsumerGroupHeartbeat)['response']>;
type Description = Decoded<(typeof ConsumerGroupDescribe)['response']>['groups'][number];

/** A member of the consumer protocol, which takes up or gives up partitions as soon as it is told. */
export class ConsumerClient {
  memberId: string = randomUUID();
  epoch = 0;
  owned: TopicPartitions[] = [];
  readonly groupId: string;
  readonly #transport: Transport;
  readonly #settings: HeartbeatFields;

  /** `settings` go with the join, and an instance id with every heartbeat. */
  constructor(transport: Transport, groupId: string, settings: HeartbeatFields) {
    this.#transport = transport;
    this.groupId = groupId;
    this.#settings = { rebalanceTimeoutMs: 30_000, ...settings };
  }

  get ownedCount(): number {
    return this.owned.flatMap(({ partitions }) => partitions).length;
  }

  /** Sends a heartbeat and takes no notice of the answer, as if that were lost. */
  send(fields: HeartbeatFields = {}, version = 1): Promise<Response> {
    return this.#transport.send(ConsumerGroupHeartbeat, version, {
      ...(this.epoch === 0 ? this.#settings : { instanceId: this.#settings.instanceId ?? null }),
      groupId: this.groupId,
      memberId: this.memberId,
      memberEpoch: this.epoch,
      topicPartitions: this.owned,
      ...fields,
    });
  }

  async beat(fields: HeartbeatFields = {}, version = 1): Promise<Response> {
    const response = await this.send(fields, version);
    if (response.errorCode !== ErrorCode.None) return response;
    this.memberId = response.memberId ?? this.memberId;
    this.epoch = response.memberEpoch;
    this.owned = response.assignment?.topicPartitions ?? this.owned;
    return response;
  }

  commit(topic: TopicName, offset: number, epoch = this.epoch, version = 9): Promise<number | undefined> {
    const fields = { memberId: this.memberId, generationIdOrMemberEpoch: epoch };
    return new GroupClient(this.#transport, this.groupId).commit(topic, offset, fields, version);
  }

  async fetchError(memberEpoch: number, memberId = this.memberId): Promise<number | undefined> {
    const query = { groupId: this.groupId, memberId, memberEpoch, topics: null };
    return (await this.#transport.send(OffsetFetch, 9, { groups: [query] })).groups[0]?.errorCode;
  }

  async describe(): Promise<Description | undefined> {
    const request = { groupIds: [this.groupId], includeAuthorizedOperations: true };
    return (await this.#transport.send(ConsumerGroupDescribe, 1, request)).groups[0];
  }
}

/** Enough rounds of heartbeats for a change to be noticed, given up, reported and taken up. */
export async function settle(...members: ConsumerClient[]): Promise<void> {
  for (let round = 0; round < 4; round++) {
    for (const member of members) {
      const { errorCode, errorMessage } = await member.beat();
      if (errorCode !== ErrorCode.None) throw new Error(`a heartbeat failed with ${errorCode}: ${errorMessage}`);
    }
  }
}
