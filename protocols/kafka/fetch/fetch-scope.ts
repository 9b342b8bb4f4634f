import type { ErrorCode } from '../error-codes.ts';
import type { Refusal } from '../refusal.ts';
import type { Fetch } from '../requests/fetch-api.ts';
import type { RequestOf, ResponseOf } from '../wire/schema.ts';

export type FetchRequest = RequestOf<typeof Fetch>;
export type Position = FetchRequest['topics'][number]['partitions'][number];
export type PartitionResponse = ResponseOf<typeof Fetch>['responses'][number]['partitions'][number] & {
  readonly errorCode: ErrorCode;
  readonly records: readonly Buffer[];
};

export const NO_SESSION = 0;
export const FIRST_VERSION_WITH_TOPIC_IDS = 13;

/** A version has either the name or the id, and the other is empty. */
export interface TopicKey {
  readonly topic: string;
  readonly topicId: string;
}

export interface Wanted extends TopicKey {
  readonly position: Position;
}

export interface Answer {
  readonly wanted: Wanted;
  readonly response: PartitionResponse;
}

/** The partitions that one Fetch covers, whether it lists them or its session does. */
export interface FetchScope {
  readonly sessionId: number;
  /** In the order in which they get room in the response. */
  readonly wanted: readonly Wanted[];
  /** Takes an answer for each of `wanted`, and returns those to send. */
  settle(answers: Answer[]): Answer[] | Refusal;
}

export function isSameTopic(a: TopicKey, b: TopicKey): boolean {
  return a.topic === b.topic && a.topicId === b.topicId;
}

export function listedIn({ topics }: FetchRequest): Wanted[] {
  const listed: Wanted[] = [];
  for (const { topic, topicId, partitions } of topics) {
    for (const position of partitions) listed.push({ topic, topicId, position });
  }
  return listed;
}
