import { setImmediate as nextTurn } from 'node:timers/promises';
import { valueBytesOf } from '../../../broker/queues/byte-tally.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import { type Deferred, deferred } from '../../../storage/deferred.ts';
import { hasBeenIn } from '../forwarders/trail.ts';
import { BATCH_BYTES } from '../limits.ts';
import { Declined, type Publication, Refused } from '../queues/destination.ts';
import type { Intake } from '../queues/intake.ts';
import type { Queue } from '../queues/queue.ts';
import { warn } from '../queues/queue-context.ts';
import { publishedMessageOf } from '../queues/stored-message.ts';
import type { HostTopics } from './host-topics.ts';
import type { JoinSettings } from './join-settings.ts';
import { type Answer, PartitionBatches } from './partition-batches.ts';
import type { TopicMapping } from './topic-mapping.ts';

/** A message, as routed to one of the topic's queues. */
export interface Arrival {
  readonly publication: Publication;
  readonly queue: Queue;
  readonly settings: JoinSettings;
  /** Set if the queue has yet to subscribe. Resolves to why it could not, if so. */
  readonly ready: Promise<Error | undefined> | undefined;
}

/** One publish. The first queue that it was routed to chooses its key and its partition. */
type Entry = [Arrival, ...Arrival[]];

class Round {
  readonly entries: Entry[] = [];
  readonly ended: Deferred<void> = deferred();
  bytes = 0;
  unansweredCount = 0;
}

/** The limits that can keep a message out. A queue that takes it puts it in front of all the others too. */
function limitsOn(entry: Entry): Intake[] | undefined {
  const isLimited = entry.every(({ queue }) => queue.contents?.intake?.declines);
  return isLimited ? entry.flatMap(({ queue }) => queue.contents?.intake ?? []) : undefined;
}

/** Appends what is routed to a topic's queues: in order, and each publish once. */
export class TopicWriter {
  readonly #topics: HostTopics;
  readonly #name: string;
  readonly #waiting: Round[] = [];
  readonly #unsettled = new Set<Round>();
  readonly #batches: PartitionBatches;
  #isWriting = false;
  #cutCount = 0;
  #nextReportedCut = 1;

  constructor(topics: HostTopics, name: string) {
    this.#topics = topics;
    this.#name = name;
    this.#batches = new PartitionBatches(topics.broker);
  }

  get isBusy(): boolean {
    return this.#unsettled.size > 0;
  }

  /** A message is given to all of its queues in one go, so a repeat is always of the last one. */
  add(arrival: Arrival): void {
    let round = this.#waiting.at(-1);
    const last = round?.entries.at(-1);
    if (last?.[0].publication.record === arrival.publication.record) {
      last.push(arrival);
      return;
    }
    if (!round || round.bytes >= BATCH_BYTES) {
      round = new Round();
      this.#waiting.push(round);
      this.#unsettled.add(round);
    }
    round.entries.push([arrival]);
    round.bytes += arrival.publication.bytes;
    round.unansweredCount++;
    if (!this.#isWriting) void this.#writeAll();
  }

  /** Resolves once the messages added so far have been stored or have failed. */
  async settled(): Promise<void> {
    // Closed to later messages, which may be waiting for the caller.
    const last = this.#waiting.at(-1);
    if (last) last.bytes = BATCH_BYTES;
    await Promise.all([...this.#unsettled].map(({ ended }) => ended.promise));
  }

  async #writeAll(): Promise<void> {
    const { backpressure } = this.#topics.broker;
    this.#isWriting = true;
    // Publishes that arrive together share a batch.
    await nextTurn();
    while (this.#waiting.length > 0) {
      while (backpressure.isFull) await new Promise<void>((resolve) => backpressure.whenRoom(resolve));
      await this.#write(this.#waiting.shift() as Round);
    }
    this.#isWriting = false;
  }

  async #write(round: Round): Promise<void> {
    let target: { topic: Topic; mapping: TopicMapping } | undefined;
    for (const entry of round.entries.splice(0)) {
      const answer = this.#answerTo(entry, round);
      try {
        if (entry.some(({ ready }) => ready)) await this.#subscribed(entry);
        if (!target) {
          const topic = await this.#topics.findOrCreate(this.#name);
          target = { topic, mapping: await this.#topics.mappingOf(topic) };
        }
        const { record, mustSync = false, isFromClient } = entry[0].publication;
        const message = publishedMessageOf(record);
        const limits = limitsOn(entry);
        if (!isFromClient && hasBeenIn(message.properties, target.topic.id)) {
          this.#onLoopCut(entry[0].queue);
          answer(undefined);
        } else if (limits && !(await this.#hasRoom(limits, valueBytesOf(record)))) {
          const declined = new Declined(`${entry[0].queue.description} is full`);
          void Promise.all(limits.map((intake) => intake.onDeclined([record]))).then(() => answer(declined), answer);
        } else {
          const { keyRule, partitioner } = entry[0].settings;
          const converted = target.mapping.toRecord(message, keyRule, record.timestampMs);
          if (!converted.key && target.topic.settings.compacted) {
            throw new Refused(`topic '${this.#name}' is compacted, and the message has no key`);
          }
          this.#batches.add(target.topic, converted, partitioner, mustSync, answer);
        }
      } catch (error) {
        answer(error as Error);
      }
    }
    await this.#batches.send();
  }

  /** A ring that was built on purpose cuts every message, so ever fewer are logged. */
  #onLoopCut(queue: Queue): void {
    if (++this.#cutCount < this.#nextReportedCut) return;
    this.#nextReportedCut *= 10;
    const fields = { topic: this.#name, count: this.#cutCount };
    warn(queue, 'keeping forwarded messages out of a topic, to cut a loop', fields);
  }

  async #subscribed(entry: Entry): Promise<void> {
    for (const { ready, queue } of entry) {
      const failure = await ready;
      if (failure && !queue.isDeleted) throw failure;
    }
  }

  async #hasRoom(limits: readonly Intake[], bytes: number): Promise<boolean> {
    const batches = this.#batches;
    if (limits.some((intake) => intake.fits(batches.unstoredCount, batches.unstoredBytes, bytes))) return true;
    await batches.stored();
    for (const intake of limits) if (await intake.hasRoom(bytes)) return true;
    return false;
  }

  /** It keeps no message's bytes, which need not wait for the disk. */
  #answerTo(entry: Entry, round: Round): Answer {
    const runs = entry.map(({ publication: { publisher, sequence, bytes } }) => ({
      publisher,
      firstSequence: sequence,
      count: 1,
      bytes,
    }));
    return (failure) => {
      for (const run of runs) run.publisher.onStored(run, failure);
      if (--round.unansweredCount > 0) return;
      this.#unsettled.delete(round);
      round.ended.resolve();
    };
  }
}
