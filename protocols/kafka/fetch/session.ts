import { ErrorCode } from '../error-codes.ts';
import { NO_OFFSET } from '../partitions.ts';
import {
  type Answer,
  type FetchRequest,
  listedIn,
  type PartitionResponse,
  type Position,
  type TopicKey,
  type Wanted,
} from './fetch-scope.ts';

const MAX_EPOCH = 2 ** 31 - 1;
/** Roughly what a partition takes on the heap, apart from its topic's name. */
const PARTITION_BYTES = 200;

/** A partition of a session, and what its client was last told about it. */
class Member implements Wanted {
  readonly key: string;
  readonly topic: string;
  readonly topicId: string;
  position: Position;
  #highWatermark = NO_OFFSET;
  #lastStableOffset: number | undefined;
  #logStartOffset: number | undefined;

  constructor(key: string, { topic, topicId, position }: Wanted) {
    this.key = key;
    this.topic = topic;
    this.topicId = topicId;
    this.position = position;
  }

  get sizeBytes(): number {
    return PARTITION_BYTES + this.topic.length;
  }

  /** Notes the response, and returns whether the client would learn anything from it. */
  tell(response: PartitionResponse): boolean {
    const hasMoved =
      response.highWatermark !== this.#highWatermark ||
      response.lastStableOffset !== this.#lastStableOffset ||
      response.logStartOffset !== this.#logStartOffset;
    this.#highWatermark = response.highWatermark;
    this.#lastStableOffset = response.lastStableOffset;
    this.#logStartOffset = response.logStartOffset;
    const isTrouble = response.errorCode !== ErrorCode.None || response.divergingEpoch !== undefined;
    return hasMoved || isTrouble || response.records.length > 0;
  }
}

/** The partitions that a client reads, kept so that its requests and their responses hold only what has changed. */
export class FetchSession {
  readonly id: number;
  /** The principal that may use it. */
  readonly owner: string;
  readonly usesTopicIds: boolean;
  /** What the next request must carry. */
  epoch = 0;
  sizeBytes = 0;
  lastUsedMs = 0;
  /** Whichever has gone longest without records comes first. */
  readonly #members = new Map<string, Member>();

  constructor(id: number, owner: string, usesTopicIds: boolean) {
    this.id = id;
    this.owner = owner;
    this.usesTopicIds = usesTopicIds;
  }

  get isEmpty(): boolean {
    return this.#members.size === 0;
  }

  wanted(): Wanted[] {
    return [...this.#members.values()];
  }

  /** What `wanted` would give after `advance`. */
  preview(request: FetchRequest): Wanted[] {
    const next = new FetchSession(this.id, this.owner, this.usesTopicIds);
    for (const member of this.#members.values()) next.#put(member);
    next.advance(request);
    return next.wanted();
  }

  /** Takes in a request's changes, and moves on to the next epoch. */
  advance(request: FetchRequest): void {
    // The epoch after the last is 1, because 0 asks for a new session.
    this.epoch = (this.epoch % MAX_EPOCH) + 1;
    for (const wanted of listedIn(request)) this.#put(wanted);
    for (const forgotten of request.forgottenTopicsData) {
      for (const partition of forgotten.partitions) this.#forget(this.#keyOf(forgotten, partition));
    }
  }

  /** Takes the answers to what `wanted` gave in this epoch, and returns those that are news to the client. */
  newsIn(answers: readonly Answer[]): Answer[] {
    return answers.filter(({ wanted, response }) => {
      const member = wanted as Member;
      if (response.records.length > 0) {
        // To the back of the line, so that a busy partition cannot fill every response.
        this.#members.delete(member.key);
        this.#members.set(member.key, member);
      }
      return member.tell(response);
    });
  }

  #keyOf({ topic, topicId }: TopicKey, partition: number): string {
    return `${partition}/${this.usesTopicIds ? topicId : topic}`;
  }

  #put(wanted: Wanted): void {
    const key = this.#keyOf(wanted, wanted.position.partition);
    const known = this.#members.get(key);
    if (known) known.position = wanted.position;
    else {
      const member = new Member(key, wanted);
      this.#members.set(key, member);
      this.sizeBytes += member.sizeBytes;
    }
  }

  #forget(key: string): void {
    this.sizeBytes -= this.#members.get(key)?.sizeBytes ?? 0;
    this.#members.delete(key);
  }
}
