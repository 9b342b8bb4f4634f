export type { Access, Credentials, Principal } from '../broker/access.ts';
export type { Definitions, Follower } from '../broker/definitions.ts';
export type { Backpressure } from '../broker/memory-budget.ts';
export type * from '../broker/operations/backlog-source.ts';
export type { ByKind } from '../broker/operations/by-kind.ts';
export type * from '../broker/operations/messages.ts';
export { OperationError, type OperationErrorCode } from '../broker/operations/operation-error.ts';
export type { Operations } from '../broker/operations/operations.ts';
export type * from '../broker/operations/publish-target.ts';
export type { Remote } from '../broker/operations/remote.ts';
export type {
  PartitionLag,
  PartitionSummary,
  Reading,
  TopicOperations,
} from '../broker/operations/topics/topic-operations.ts';
export type { Traffic } from '../broker/operations/traffic.ts';
export type { BrokerNode, Ownership, Tenant } from '../broker/ownership.ts';
export type { CallOptions, PeerMethod, Peers } from '../broker/peers.ts';
export type { StartPosition, TopicBacklog, TopicSubscriptions } from '../broker/topics/topic-subscriptions.ts';
export { type NewTopic, type Topic, TopicError, type Topics } from '../broker/topics/topics.ts';
export { refuseOtherSites } from '../protocols/browsers.ts';
export type {
  Address,
  BrokerView,
  ClientConnection,
  ClientIdentity,
  Listener,
  ProtocolHandler,
  RunningProtocol,
} from '../protocols/handler.ts';
export { HttpError, type HttpRequest, type HttpResponse, type HttpRoutes } from '../protocols/http.ts';
export type * from '../protocols/interceptor.ts';
export type { Clock, Timer } from '../storage/clock.ts';
export { StorageError } from '../storage/errors.ts';
export type { AppendResult, Log } from '../storage/log/log.ts';
export type { Logger } from '../storage/logger.ts';
export { metadataKey } from '../storage/metadata/keys.ts';
export type { MetadataStore, MetadataWrite } from '../storage/metadata/metadata-store.ts';
export { buildBatch } from '../storage/records/batch-builder.ts';
export type { NewRecord, RecordHeader, StoredRecord } from '../storage/records/record.ts';
export { readAnyRecords } from '../storage/records/record-reader.ts';
export type { BrokerOptions } from './config/broker-options.ts';
export type { ProtocolEntry, ProtocolFactory } from './config/protocol-entries.ts';
export { type Broker, type Endpoints, startBroker } from './start-broker.ts';
export { StartupError } from './startup-error.ts';
