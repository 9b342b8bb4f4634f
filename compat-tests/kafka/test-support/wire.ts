import { createRequire } from 'node:module';
import type { KafkaMessage, Message } from 'kafkajs';
import { RawSocket } from '../../support/raw-socket.ts';
import { Code } from './error-codes.ts';

const require = createRequire(import.meta.url);
const frameRequest = require('kafkajs/src/protocol/request');

/** The newest version of each request that kafkajs implements, and its name for the request. */
const NEWEST_VERSION = {
  apiVersions: 2,
  metadata: 6,
  produce: 7,
  fetch: 11,
  listOffsets: 3,
  initProducerId: 1,
  findCoordinator: 2,
  joinGroup: 5,
  syncGroup: 3,
  heartbeat: 3,
  leaveGroup: 3,
  offsetCommit: 5,
  offsetFetch: 4,
  createTopics: 3,
  deleteTopics: 1,
};
export type Api = keyof typeof NEWEST_VERSION;

type Coded<Fields = unknown> = { errorCode: number } & Fields;
type ByPartition<Fields> = { responses: { topic: string; partitions: Coded<{ partition: number } & Fields>[] }[] };
type Produced = Coded<{ partition: number; baseOffset: string; logAppendTime: string; logStartOffset: string }>;
type Fetched = { highWatermark: string; lastStableOffset: string; lastStartOffset: string; messages: KafkaMessage[] };
type Listed = { offset: string; timestamp: string };
type Node = { nodeId: number; host: string; port: number };
type TopicErrors = { topicErrors: Coded<{ topic: string }>[] };

/** The fields that the tests read, as kafkajs names them. */
export interface Replies {
  apiVersions: Coded<{ apiVersions: { apiKey: number; minVersion: number; maxVersion: number }[] }>;
  metadata: {
    brokers: Node[];
    controllerId: number;
    clusterId: string;
    topicMetadata: {
      topic: string;
      topicErrorCode: number;
      partitionMetadata: { partitionId: number; leader: number; replicas: number[]; isr: number[] }[];
    }[];
  };
  produce: { topics: { topicName: string; partitions: Produced[] }[] };
  fetch: ByPartition<Fetched & { preferredReadReplica: number }>;
  listOffsets: ByPartition<Listed>;
  initProducerId: Coded<{ producerId: string; producerEpoch: number }>;
  findCoordinator: Coded<{ coordinator: Node }>;
  joinGroup: Coded<{
    generationId: number;
    groupProtocol: string;
    leaderId: string;
    memberId: string;
    members: { memberId: string; groupInstanceId: string | null; memberMetadata: Buffer }[];
  }>;
  syncGroup: Coded<{ memberAssignment: Buffer }>;
  heartbeat: Coded;
  leaveGroup: Coded<{ members: Coded[] }>;
  offsetCommit: ByPartition<unknown>;
  offsetFetch: Coded<ByPartition<{ offset: string; metadata: string | null }>>;
  createTopics: TopicErrors;
  deleteTopics: TopicErrors;
}

export interface ProduceOptions {
  partition?: number;
  acks?: number;
  compression?: number;
  producerId?: string;
  producerEpoch?: number;
  firstSequence?: number;
  version?: number;
}

export interface FetchOptions {
  partition?: number;
  offset?: number;
  partitionMaxBytes?: number;
  currentLeaderEpoch?: number;
  maxBytes?: number;
  minBytes?: number;
  maxWaitTime?: number;
  version?: number;
}

export const LATEST = -1;
export const EARLIEST = -2;
export const ROOMY_BYTES = 16 * 1024 * 1024;

/**
 * One connection that speaks through kafkajs's own encoders and decoders, without the retries and exceptions of its
 * clients. Tests see each error code, choose versions, and can have several requests in flight.
 */
export class Wire {
  socket: RawSocket;
  #nextCorrelationId = 1;
  #lastWrite: Promise<unknown> = Promise.resolve();
  #lastReply: Promise<unknown> = Promise.resolve();

  constructor(socket: RawSocket) {
    this.socket = socket;
  }

  /** Requests leave in the order of the calls, and a reply out of that order is an error. */
  call<A extends Api>(api: A, fields: object, version = NEWEST_VERSION[api]): Promise<Replies[A]> {
    const correlationId = this.#nextCorrelationId++;
    const written = this.#lastWrite.then(async () => {
      this.socket.write(await encodeRequest(api, fields, { version, correlationId }));
    });
    const reply = Promise.all([written, this.#lastReply]).then(() => this.readReply(api, { version, correlationId }));
    this.#lastWrite = written;
    this.#lastReply = reply;
    return reply;
  }

  async readReply<A extends Api>(
    api: A,
    { version = NEWEST_VERSION[api], correlationId = 0 } = {},
  ): Promise<Replies[A]> {
    const reply = await this.socket.read((await this.socket.read(4)).readInt32BE());
    const answered = reply.readInt32BE();
    if (answered !== correlationId) throw new Error(`Expected the reply to ${correlationId} but got ${answered}`);
    return require(`kafkajs/src/protocol/requests/${api}/v${version}/response`).decode(reply.subarray(4));
  }

  async produce(topic: string, messages: (string | Message)[], options: ProduceOptions = {}): Promise<Produced> {
    const reply = await this.call('produce', produceFields(topic, messages, options), options.version);
    return only(only(reply.topics).partitions);
  }

  async fetch(topic: string, options: FetchOptions = {}): Promise<Replies['fetch']['responses'][0]['partitions'][0]> {
    const { partition = 0, offset = 0, partitionMaxBytes = ROOMY_BYTES, currentLeaderEpoch, version } = options;
    const partitions = [{ partition, fetchOffset: offset, maxBytes: partitionMaxBytes, currentLeaderEpoch }];
    const reply = await this.call('fetch', fetchFields([{ topic, partitions }], options), version);
    return only(only(reply.responses).partitions);
  }

  async listOffset(topic: string, timestamp: number, { partition = 0, version = 3 } = {}): Promise<Coded<Listed>> {
    const topics = [{ topic, partitions: [{ partition, timestamp }] }];
    const reply = await this.call('listOffsets', { replicaId: -1, isolationLevel: 0, topics }, version);
    return only(only(reply.responses).partitions);
  }

  /** Returns the error code. */
  async createTopic(
    topic: string,
    { validateOnly = false, ...settings }: Record<string, unknown> = {},
  ): Promise<number> {
    const topics = [{ topic, numPartitions: 1, replicationFactor: 1, ...settings }];
    return only((await this.call('createTopics', { topics, validateOnly, timeout: 20_000 })).topicErrors).errorCode;
  }

  /** Returns the error code. */
  async deleteTopic(topic: string): Promise<number> {
    return only((await this.call('deleteTopics', { topics: [topic], timeout: 20_000 })).topicErrors).errorCode;
  }

  async describeTopic(topic: string, allowAutoTopicCreation = false): Promise<Replies['metadata']['topicMetadata'][0]> {
    return only((await this.call('metadata', { topics: [topic], allowAutoTopicCreation })).topicMetadata);
  }

  /** Where the leader of the first of these partitions that has one is found. */
  async leaderOf(topic: string, partitions: number[]): Promise<string | undefined> {
    const { brokers, topicMetadata } = await this.call('metadata', { topics: [topic], allowAutoTopicCreation: false });
    const leaders = new Map(only(topicMetadata).partitionMetadata.map((each) => [each.partitionId, each.leader]));
    return partitions.flatMap((each) => brokers.filter(({ nodeId }) => nodeId === leaders.get(each))).map(addressOf)[0];
  }

  async coordinatorOf(groupId: string): Promise<string | undefined> {
    const { errorCode, coordinator } = await this.call('findCoordinator', {
      coordinatorKey: groupId,
      coordinatorType: 0,
    });
    return errorCode === Code.None ? addressOf(coordinator) : undefined;
  }

  /** Points `socket` at the leader of the topic's first partition, where it is already if there is one broker. */
  async turnToLeader(_topic: string): Promise<void> {}

  close(): void {
    this.socket.destroy();
  }
}

export function addressOf({ host, port }: Node): string {
  return `${host}:${port}`;
}

export async function openWire(endpoint: string): Promise<Wire> {
  return new Wire(await RawSocket.open(endpoint));
}

/** A whole frame, size included. */
export async function encodeRequest(
  api: Api,
  fields: object,
  { version = NEWEST_VERSION[api], correlationId = 0 } = {},
): Promise<Buffer> {
  const request = require(`kafkajs/src/protocol/requests/${api}/v${version}/request`)(fields);
  return (await frameRequest({ request, correlationId, clientId: 'compat-tests' })).buffer;
}

export function produceFields(topic: string, messages: (string | Message)[], options: ProduceOptions = {}): object {
  const { partition = 0, firstSequence, acks = -1, ...rest } = options;
  const records = messages.map((message) => (typeof message === 'string' ? { value: message } : message));
  const topicData = [{ topic, partitions: [{ partition, firstSequence, messages: records }] }];
  return { ...rest, acks, timeout: 20_000, topicData };
}

export function fetchFields(topics: object[], options: FetchOptions = {}): object {
  const { maxWaitTime = 0, minBytes = 1, maxBytes = ROOMY_BYTES } = options;
  return { replicaId: -1, isolationLevel: 0, maxWaitTime, minBytes, maxBytes, topics };
}

export function only<T>(items: T[]): T {
  const [item] = items;
  if (item === undefined || items.length > 1) throw new Error(`Expected one item but got ${JSON.stringify(items)}`);
  return item;
}

export function values({ messages }: { messages: KafkaMessage[] }): (string | undefined)[] {
  return messages.map((message) => message.value?.toString());
}
