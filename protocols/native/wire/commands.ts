import {
  bigLong,
  bool,
  bytes,
  double,
  int32,
  long,
  message,
  optional,
  repeated,
  required,
  string,
  uint32,
  type ValueOf,
} from './protobuf.ts';
import { KeyValue, MessageIdData, Schema } from './structures.ts';

export const PROTOCOL_VERSION = 21;

export const SubscriptionType = { exclusive: 0, shared: 1, failover: 2, keyShared: 3 } as const;
export const InitialPosition = { latest: 0, earliest: 1 } as const;
export const KeySharedMode = { autoSplit: 0, sticky: 1 } as const;
export const AckType = { individual: 0, cumulative: 1 } as const;
export const AccessMode = { shared: 0, exclusive: 1, waitForExclusive: 2, exclusiveWithFencing: 3 } as const;
export const LookupOutcome = { redirect: 0, connect: 1, failed: 2 } as const;
export const MetadataOutcome = { success: 0, failed: 1 } as const;
export const TopicListMode = { persistent: 0, nonPersistent: 1, all: 2 } as const;

const FeatureFlags = message({
  supportsBrokerEntryMetadata: optional(2, bool),
  supportsMetadataWithoutAutoCreation: optional(5, bool),
});

const KeySharedMeta = message({
  mode: required(1, int32),
  hashRanges: repeated(3, message({ start: required(1, int32), end: required(2, int32) })),
  allowOutOfOrderDelivery: optional(4, bool),
});

const command = <Fields extends Parameters<typeof message>[0]>(id: number, fields: Fields) => ({
  id,
  body: message(fields),
});

const requestOnly = { requestId: required(1, bigLong) };
const consumerRequest = { consumerId: required(1, bigLong), requestId: required(2, bigLong) };
const failure = (errorId: number) => ({ error: optional(errorId, int32), message: optional(errorId + 1, string) });

/** A command's id is both its type and the number of the envelope's field that holds it. Fields that nothing uses are left out. */
export const COMMANDS = {
  connect: command(2, {
    clientVersion: required(1, string),
    authData: optional(3, bytes),
    protocolVersion: optional(4, int32),
    authMethodName: optional(5, string),
    featureFlags: optional(10, FeatureFlags),
  }),
  connected: command(3, {
    serverVersion: required(1, string),
    protocolVersion: optional(2, int32),
    maxMessageSize: optional(3, int32),
    featureFlags: optional(4, FeatureFlags),
  }),
  subscribe: command(4, {
    topic: required(1, string),
    subscription: required(2, string),
    subscriptionType: required(3, int32),
    consumerId: required(4, bigLong),
    requestId: required(5, bigLong),
    consumerName: optional(6, string),
    priorityLevel: optional(7, int32),
    /** True if absent. */
    durable: optional(8, bool),
    startMessageId: optional(9, MessageIdData),
    metadata: repeated(10, KeyValue),
    readCompacted: optional(11, bool),
    schema: optional(12, Schema),
    initialPosition: optional(13, int32),
    replicateSubscriptionState: optional(14, bool),
    /** True if absent. */
    forceTopicCreation: optional(15, bool),
    startMessageRollbackSeconds: optional(16, long),
    keySharedMeta: optional(17, KeySharedMeta),
    subscriptionProperties: repeated(18, KeyValue),
    consumerEpoch: optional(19, long),
  }),
  producer: command(5, {
    topic: required(1, string),
    producerId: required(2, bigLong),
    requestId: required(3, bigLong),
    producerName: optional(4, string),
    encrypted: optional(5, bool),
    metadata: repeated(6, KeyValue),
    schema: optional(7, Schema),
    /** Rises with each reconnection. */
    epoch: optional(8, long),
    /** True if absent. */
    userProvidedName: optional(9, bool),
    accessMode: optional(10, int32),
    topicEpoch: optional(11, long),
    initialSubscriptionName: optional(13, string),
  }),
  send: command(6, {
    producerId: required(1, bigLong),
    sequenceId: required(2, bigLong),
    numMessages: optional(3, int32),
    txnIdLeastBits: optional(4, bigLong),
    txnIdMostBits: optional(5, bigLong),
    highestSequenceId: optional(6, bigLong),
    isChunk: optional(7, bool),
  }),
  sendReceipt: command(7, {
    producerId: required(1, bigLong),
    sequenceId: required(2, bigLong),
    messageId: optional(3, MessageIdData),
    highestSequenceId: optional(4, bigLong),
  }),
  sendError: command(8, {
    producerId: required(1, bigLong),
    sequenceId: required(2, bigLong),
    error: required(3, int32),
    message: required(4, string),
  }),
  message: command(9, {
    consumerId: required(1, bigLong),
    messageId: required(2, MessageIdData),
    redeliveryCount: optional(3, uint32),
    ackSet: repeated(4, bigLong),
    consumerEpoch: optional(5, long),
  }),
  ack: command(10, {
    consumerId: required(1, bigLong),
    ackType: required(2, int32),
    messageIds: repeated(3, MessageIdData),
    validationError: optional(4, int32),
    txnIdLeastBits: optional(6, bigLong),
    txnIdMostBits: optional(7, bigLong),
    requestId: optional(8, bigLong),
  }),
  flow: command(11, { consumerId: required(1, bigLong), permits: required(2, uint32) }),
  unsubscribe: command(12, { ...consumerRequest, force: optional(3, bool) }),
  success: command(13, requestOnly),
  error: command(14, { ...requestOnly, error: required(2, int32), message: required(3, string) }),
  closeProducer: command(15, { producerId: required(1, bigLong), requestId: required(2, bigLong) }),
  closeConsumer: command(16, consumerRequest),
  producerSuccess: command(17, {
    ...requestOnly,
    producerName: required(2, string),
    lastSequenceId: optional(3, bigLong),
    schemaVersion: optional(4, bytes),
    topicEpoch: optional(5, long),
    /** True if absent. False announces a second answer. */
    producerReady: optional(6, bool),
  }),
  ping: command(18, {}),
  pong: command(19, {}),
  redeliver: command(20, {
    consumerId: required(1, bigLong),
    messageIds: repeated(2, MessageIdData),
    consumerEpoch: optional(3, long),
  }),
  partitionedMetadata: command(21, {
    topic: required(1, string),
    requestId: required(2, bigLong),
    /** True if absent. */
    autoCreate: optional(6, bool),
  }),
  partitionedMetadataResponse: command(22, {
    partitions: optional(1, uint32),
    requestId: required(2, bigLong),
    outcome: optional(3, int32),
    ...failure(4),
  }),
  lookup: command(23, {
    topic: required(1, string),
    requestId: required(2, bigLong),
    authoritative: optional(3, bool),
  }),
  lookupResponse: command(24, {
    brokerServiceUrl: optional(1, string),
    brokerServiceUrlTls: optional(2, string),
    outcome: optional(3, int32),
    requestId: required(4, bigLong),
    authoritative: optional(5, bool),
    ...failure(6),
  }),
  consumerStats: command(25, { ...requestOnly, consumerId: required(4, bigLong) }),
  consumerStatsResponse: command(26, {
    ...requestOnly,
    ...failure(2),
    messageRateOut: optional(4, double),
    throughputOut: optional(5, double),
    messageRateRedeliver: optional(6, double),
    consumerName: optional(7, string),
    availablePermits: optional(8, long),
    unackedMessages: optional(9, long),
    blockedOnUnackedMessages: optional(10, bool),
    address: optional(11, string),
    connectedSince: optional(12, string),
    subscriptionType: optional(13, string),
    messageRateExpired: optional(14, double),
    backlog: optional(15, long),
    messageAckRate: optional(16, double),
  }),
  seek: command(28, { ...consumerRequest, messageId: optional(3, MessageIdData), publishTime: optional(4, long) }),
  getLastMessageId: command(29, consumerRequest),
  getLastMessageIdResponse: command(30, {
    lastMessageId: required(1, MessageIdData),
    requestId: required(2, bigLong),
    markDeletePosition: optional(3, MessageIdData),
  }),
  activeConsumerChange: command(31, { consumerId: required(1, bigLong), isActive: optional(2, bool) }),
  getTopicsOfNamespace: command(32, { ...requestOnly, namespace: required(2, string), mode: optional(3, int32) }),
  getTopicsOfNamespaceResponse: command(33, {
    ...requestOnly,
    topics: repeated(2, string),
    filtered: optional(3, bool),
  }),
  getSchema: command(34, { ...requestOnly, topic: required(2, string), schemaVersion: optional(3, bytes) }),
  getSchemaResponse: command(35, {
    ...requestOnly,
    ...failure(2),
    schema: optional(4, Schema),
    schemaVersion: optional(5, bytes),
  }),
  ackResponse: command(38, { consumerId: required(1, bigLong), ...failure(4), requestId: optional(6, bigLong) }),
  getOrCreateSchema: command(39, { ...requestOnly, topic: required(2, string), schema: required(3, Schema) }),
  getOrCreateSchemaResponse: command(40, { ...requestOnly, ...failure(2), schemaVersion: optional(4, bytes) }),

  // Declared only as far as refusing them takes.
  newTransaction: command(50, requestOnly),
  newTransactionResponse: command(51, { ...requestOnly, ...failure(4) }),
  connectCoordinator: command(62, requestOnly),
  connectCoordinatorResponse: command(63, { ...requestOnly, ...failure(2) }),
  watchTopicList: command(64, requestOnly),
};

export type CommandType = keyof typeof COMMANDS;

/** Such as `{ type: 'flow', consumerId: 1n, permits: 1000 }`. */
export type Command<Type extends CommandType = CommandType> = {
  [T in Type]: { readonly type: T } & ValueOf<(typeof COMMANDS)[T]['body']>;
}[Type];
