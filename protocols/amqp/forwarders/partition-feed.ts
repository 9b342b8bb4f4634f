import type { TopicBacklog, TopicRecord } from '../../../broker/topics/topic-subscriptions.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import type { Timer } from '../../../storage/clock.ts';
import type { BrokerView } from '../../handler.ts';
import { BATCH_BYTES } from '../limits.ts';
import { type Destination, Refused, sendRecord } from '../queues/destination.ts';
import { toRecord } from '../queues/stored-message.ts';
import { loadSealSecret } from '../topics/seal.ts';
import { TopicMapping } from '../topics/topic-mapping.ts';
import { identityOf } from './forwarder-store.ts';
import { FIRST_RETRY_MS, LONGEST_RETRY_MS, MAX_RECORDS_PER_TURN } from './limits.ts';
import { mayDecline, type Outlet } from './outlet.ts';

/** The forwarder, as its partitions see it. */
export interface FeedOwner {
  readonly broker: BrokerView;
  readonly outlet: Outlet;
  /** Asks for a call of `takeTurn`. */
  schedule(feed: PartitionFeed): void;
  onSettled(wasRouted: boolean): void;
  onProblem(problem: Error, partition: number): void;
}

interface Source {
  readonly backlog: TopicBacklog;
  readonly mapping: TopicMapping;
}

/** A claimed record on its way. */
interface Sending {
  readonly offset: number;
  readonly bytes: number;
  readonly destinations: readonly Destination[];
  /** Each destination's failure, if any. */
  readonly answers: Promise<(Error | undefined)[]>;
}

/** Forwards one partition, in turns. A record is acknowledged once all its destinations have it on disk. */
export class PartitionFeed {
  /** Why the last turn failed, if it did. */
  problem: Error | undefined;
  readonly #owner: FeedOwner;
  readonly #topic: Topic;
  readonly #partition: number;
  /** For the records that are to be sent again, by offset: the destinations to leave out. */
  readonly #reached = new Map<number, Set<Destination>>();
  #source: Source | undefined;
  #turn: Promise<void> | undefined;
  #retry: Timer | undefined;
  #retryMs = FIRST_RETRY_MS;
  #isStopped = false;

  constructor(owner: FeedOwner, topic: Topic, partition: number) {
    this.#owner = owner;
    this.#topic = topic;
    this.#partition = partition;
  }

  /** Undefined until its cursor is open. */
  get backlogCount(): number | undefined {
    const backlog = this.#source?.backlog;
    return backlog && backlog.readyCount + backlog.unacknowledgedCount;
  }

  /** Never rejects. */
  async takeTurn(): Promise<void> {
    if (this.#isStopped) return;
    this.#turn = this.#forwardSome().then(
      () => this.#endTurn(undefined),
      (problem: Error) => this.#endTurn(problem),
    );
    await this.#turn;
  }

  /** Cuts a pause short. */
  retryNow(): void {
    if (!this.#retry) return;
    this.#retry.cancel();
    this.#retry = undefined;
    this.#owner.schedule(this);
  }

  dropReadAhead(): void {
    this.#source?.backlog.dropReadAhead();
  }

  /** Waits for what is on its way, so that a clean stop repeats nothing. */
  async stop(): Promise<void> {
    this.#isStopped = true;
    this.#retry?.cancel();
    await this.#turn;
    this.#source?.backlog.close();
  }

  #wake(): void {
    if (this.#turn || this.#retry || this.#isStopped) return;
    const backlog = this.#source?.backlog;
    if (!backlog || backlog.closed || backlog.readyCount > 0) this.#owner.schedule(this);
  }

  #endTurn(problem: Error | undefined): void {
    this.#turn = undefined;
    if (this.#isStopped) return;
    this.problem = problem;
    if (!problem) {
      this.#retryMs = FIRST_RETRY_MS;
      this.#wake();
      return;
    }
    this.dropReadAhead();
    this.#owner.onProblem(problem, this.#partition);
    this.#retry = this.#owner.broker.livenessClock.setTimer(this.#retryMs, () => this.retryNow());
    this.#retryMs = Math.min(2 * this.#retryMs, LONGEST_RETRY_MS);
  }

  async #open(): Promise<Source> {
    if (this.#source && !this.#source.backlog.closed) return this.#source;
    const { broker, outlet } = this.#owner;
    const topic = this.#topic;
    if (!broker.topics.getById(topic.id)) throw new Error(`the topic '${topic.name}' is being deleted`);
    const mapping = new TopicMapping(await loadSealSecret(broker.metadata), topic.id);
    // A partition with no cursor yet is younger than the forwarder, and so is every record in it.
    const backlog = await broker.subscriptions.open(topic, this.#partition, identityOf(outlet.definition), 'earliest');
    backlog.watch(() => this.#wake());
    this.#source = { backlog, mapping };
    return this.#source;
  }

  async #forwardSome(): Promise<void> {
    const { backpressure } = this.#owner.broker;
    const source = await this.#open();
    if (backpressure.isFull) await new Promise<void>((resolve) => backpressure.whenRoom(resolve));
    const sendings: Sending[] = [];
    try {
      await this.#sendReady(source, sendings);
    } finally {
      await this.#settle(source.backlog, sendings);
    }
  }

  async #sendReady({ backlog, mapping }: Source, sendings: Sending[]): Promise<void> {
    for (let bytes = 0; bytes < BATCH_BYTES && sendings.length < MAX_RECORDS_PER_TURN && !this.#isStopped; ) {
      const head = backlog.head();
      if (!head) return;
      if (head instanceof Promise) {
        await head;
        continue;
      }
      const sending = this.#send(head, mapping);
      backlog.claim(head.offset);
      sendings.push(sending);
      bytes += sending.bytes;
      // After a failure one record tests the way, since all that follow it would have to be sent again.
      const mustWait = sending.destinations.some(mayDecline) || (this.problem && sendings.length === 1);
      if (mustWait && (await sending.answers).some(Boolean)) return;
    }
  }

  #send(head: TopicRecord, mapping: TopicMapping): Sending {
    const { broker, outlet } = this.#owner;
    const { content, destinations: routed } = outlet.route(mapping.contentOf(head), this.#topic.id);
    const reached = this.#reached.get(head.offset);
    const destinations = reached ? routed.filter((destination) => !reached.has(destination)) : routed;
    const record = toRecord(content.address, content.properties, content.body, broker.messageClock.nowMs());
    const bytes = content.properties.length + content.body.length;
    broker.alarms.noteIncoming(bytes * destinations.length);
    return { offset: head.offset, bytes, destinations, answers: Promise.all(sendRecord(destinations, record, true)) };
  }

  /** Trying again will not help until an operator acts, who has to know which record it is. */
  #explain(failure: Error | undefined, offset: number): Error | undefined {
    if (!(failure instanceof Refused)) return failure;
    return new Refused(`the record at offset ${offset} of partition ${this.#partition} is refused: ${failure.message}`);
  }

  /** Throws the first failure. A destination that missed a record gets the later ones again, so that it ends in order. */
  async #settle(backlog: TopicBacklog, sendings: readonly Sending[]): Promise<void> {
    const behind = new Set<Destination>();
    let firstFailure: Error | undefined;
    for (const { offset, destinations, answers } of sendings) {
      const failures = await answers;
      firstFailure ??= this.#explain(failures.find(Boolean), offset);
      for (const [index, destination] of destinations.entries()) if (failures[index]) behind.add(destination);
      const served = destinations.filter((destination) => !behind.has(destination));
      const earlier = this.#reached.get(offset) ?? new Set();
      if (served.length < destinations.length) {
        this.#reached.set(offset, new Set([...earlier, ...served]));
        backlog.release(offset);
      } else {
        this.#reached.delete(offset);
        backlog.acknowledge(offset);
        this.#owner.onSettled(served.length + earlier.size > 0);
      }
    }
    // Retention or compaction may have taken records that were waiting.
    for (const offset of this.#reached.keys()) if (offset < backlog.floor) this.#reached.delete(offset);
    if (firstFailure) throw firstFailure;
  }
}
