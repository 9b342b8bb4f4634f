import { setImmediate as nextTurn } from 'node:timers/promises';
import { valueBytesOf } from '../../../broker/queues/byte-tally.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { hasBeenIn } from '../forwarders/trail.ts';
import { BATCH_BYTES } from '../limits.ts';
import { Declined, Refused } from '../queues/destination.ts';
import type { Intake } from '../queues/intake.ts';
import type { Queue } from '../queues/queue.ts';
import { warn } from '../queues/queue-context.ts';
import { PublishedRecord, propertiesOf, publishedMessageOf } from '../queues/stored-message.ts';
import type { HostTopics } from './host-topics.ts';
import { PartitionBatches } from './partition-batches.ts';
import { type TopicMapping, transcodeToRecord } from './topic-mapping.ts';
import { type Answer, type Arrival, arrivalsOf, type Entry, WriteRound } from './write-round.ts';

interface Target {
  readonly topic: Topic;
  readonly mapping: TopicMapping;
}

const isSubscribing = ({ ready }: Arrival): boolean => ready !== undefined;
const canDecline = ({ queue }: Arrival): boolean => queue.contents?.intake?.declines === true;

/** Whether it waits for no subscription, and neither a limit nor a loop can keep it out. */
function isPlain(entry: Entry): boolean {
  let isLimited = true;
  for (let arrival: Arrival | undefined = entry; arrival; arrival = arrival.next) {
    if (isSubscribing(arrival)) return false;
    isLimited &&= canDecline(arrival);
  }
  return !isLimited && entry.publication.isFromClient === true;
}

/** The limits that can keep a message out. A queue that takes it puts it in front of all the others too. */
function limitsOn(entry: Entry): Intake[] | undefined {
  const arrivals = arrivalsOf(entry);
  return arrivals.every(canDecline) ? arrivals.flatMap(({ queue }) => queue.contents?.intake ?? []) : undefined;
}

function decline({ queue, publication }: Arrival, limits: readonly Intake[], answer: Answer): void {
  const declined = new Declined(`${queue.description} is full`);
  void Promise.all(limits.map((intake) => intake.onDeclined([publication.record]))).then(
    () => answer(declined),
    answer,
  );
}

function recordOf({ publication: { record }, settings: { keyRule } }: Arrival, { topic, mapping }: Target): NewRecord {
  const converted =
    (record instanceof PublishedRecord && transcodeToRecord(record.content, keyRule, record.timestampMs)) ||
    mapping.toRecord(publishedMessageOf(record), keyRule, record.timestampMs);
  if (topic.settings.compacted && !converted.key) {
    throw new Refused(`topic '${topic.name}' is compacted, and the message has no key`);
  }
  return converted;
}

/** Appends what is routed to a topic's queues: in order, and each publish once. */
export class TopicWriter {
  readonly #topics: HostTopics;
  readonly #name: string;
  readonly #waiting: WriteRound[] = [];
  readonly #unsettled = new Set<WriteRound>();
  readonly #batches: PartitionBatches;
  #topicId: string | undefined;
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

  /** It is asked for each message, and a topic is found faster by id than by namespace and name. */
  get hasTopic(): boolean {
    if (this.#topicId !== undefined && this.#topics.broker.topics.getById(this.#topicId)) return true;
    this.#topicId = this.#topics.find(this.#name)?.id;
    return this.#topicId !== undefined;
  }

  /** A message is given to all of its queues in one go, so a repeat is always of the last one. */
  add(arrival: Arrival): void {
    let round = this.#waiting.at(-1);
    const last = round?.entries.at(-1);
    if (last?.publication.record === arrival.publication.record) {
      arrival.next = last.next;
      last.next = arrival;
      return;
    }
    if (!round || round.bytes >= BATCH_BYTES) {
      round = new WriteRound((ended) => this.#unsettled.delete(ended));
      this.#waiting.push(round);
      this.#unsettled.add(round);
    }
    round.add(arrival);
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
      await this.#write(this.#waiting.shift() as WriteRound);
    }
    this.#isWriting = false;
  }

  async #write(round: WriteRound): Promise<void> {
    const entries = round.entries.splice(0);
    let target: Target | undefined;
    for (let index = 0; index < entries.length; index++) {
      if (target) index = this.#addWhilePlain(entries, index, target, round);
      const entry = entries[index];
      if (!entry) break;
      try {
        if (arrivalsOf(entry).some(isSubscribing)) await this.#subscribed(entry);
        if (!target) {
          const topic = await this.#topics.findOrCreate(this.#name);
          target = { topic, mapping: await this.#topics.mappingOf(topic) };
        }
        const { record, isFromClient } = entry.publication;
        const limits = limitsOn(entry);
        if (!isFromClient && hasBeenIn(propertiesOf(record), target.topic.id)) {
          this.#onLoopCut(entry.queue);
          round.answerTo([entry])(undefined);
        } else if (limits && !(await this.#hasRoom(limits, valueBytesOf(record)))) {
          decline(entry, limits, round.answerTo([entry]));
        } else {
          this.#addToBatch(entry, target, round);
        }
      } catch (error) {
        round.answerTo([entry])(error as Error);
      }
    }
    await this.#batches.send();
  }

  /** Returns the index of the first entry that is not plain. A loop that cannot wait compiles to much faster code. */
  #addWhilePlain(entries: readonly Entry[], first: number, target: Target, round: WriteRound): number {
    let index = first;
    while (index < entries.length && isPlain(entries[index] as Entry))
      this.#addToBatch(entries[index++] as Entry, target, round);
    return index;
  }

  #addToBatch(entry: Entry, target: Target, round: WriteRound): void {
    try {
      this.#batches.add(target.topic, recordOf(entry, target), entry, round);
    } catch (error) {
      round.answerTo([entry])(error as Error);
    }
  }

  /** A ring that was built on purpose cuts every message, so ever fewer are logged. */
  #onLoopCut(queue: Queue): void {
    if (++this.#cutCount < this.#nextReportedCut) return;
    this.#nextReportedCut *= 10;
    const fields = { topic: this.#name, count: this.#cutCount };
    warn(queue, 'keeping forwarded messages out of a topic, to cut a loop', fields);
  }

  async #subscribed(entry: Entry): Promise<void> {
    for (const { ready, queue } of arrivalsOf(entry)) {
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
}
