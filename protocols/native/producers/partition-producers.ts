import type { Topic } from '../../../broker/topics/topics.ts';
import type { Log } from '../../../storage/log/log.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { originOf } from '../messages/details.ts';
import { bundleOf, checkOwned } from '../topics/owners.ts';
import { AccessMode } from '../wire/commands.ts';
import { Refusal } from '../wire/errors.ts';
import type { Slot } from './producer-store.ts';
import { type SequenceSnapshot, SequenceTable } from './sequence-table.ts';

/** What a producer needs in order to write. */
export interface Grant {
  readonly log: Log;
  /** Set if the producer is deduplicated. */
  readonly sequences: SequenceTable | undefined;
  readonly lastSequenceId: bigint;
  readonly topicEpoch: number | undefined;
}

/** A producer, as its partition sees it. */
export interface Applicant {
  readonly name: string;
  readonly isNamedByUser: boolean;
  readonly isDeduplicated: boolean;
  readonly accessMode: number;
  /** How often it has reconnected. */
  readonly epoch: number;
  /** The epoch at which it last had exclusive access. */
  readonly topicEpoch: number | undefined;
  readonly isClosed: boolean;
  admit(grant: Grant): void;
  keepWaiting(): void;
  /** Ends it, and tells its client to ask again or why it need not. It calls `leave`. */
  evict(cause?: unknown): void;
}

export interface PartitionSlots {
  epoch(): Promise<Slot<number>>;
  sequences(): Promise<Slot<SequenceSnapshot>>;
}

/** Decides who may write to one partition. Changes take turns, since they wait for the disk. */
export class PartitionProducers {
  readonly topic: Topic;
  readonly partition: number;
  readonly bundle: number;
  readonly origin: number;
  readonly #broker: BrokerView;
  readonly #slots: PartitionSlots;
  readonly #onIdle: () => void;
  readonly #turns = new SerialQueue();
  readonly #attached = new Map<string, Applicant>();
  readonly #waiting = new Set<Applicant>();
  #sequences: SequenceTable | undefined;

  constructor(
    broker: BrokerView,
    place: { topic: Topic; partition: number },
    slots: PartitionSlots,
    onIdle: () => void,
  ) {
    this.topic = place.topic;
    this.partition = place.partition;
    this.bundle = bundleOf(broker.ownership, place);
    this.origin = originOf(place.topic, place.partition);
    this.#broker = broker;
    this.#slots = slots;
    this.#onIdle = onIdle;
  }

  get producerCount(): number {
    return this.#attached.size + this.#waiting.size;
  }

  /** Ends in one of the applicant's three callbacks, unless it has closed meanwhile. */
  apply(applicant: Applicant): Promise<void> {
    return this.#turn(() => this.#consider(applicant));
  }

  leave(applicant: Applicant): void {
    const wasAttached = this.#attached.get(applicant.name) === applicant;
    if (wasAttached) this.#attached.delete(applicant.name);
    if (wasAttached || this.#waiting.delete(applicant)) void this.#turn(async () => undefined);
  }

  /** For when an append has failed or the topic is gone. What was stored is then known only from the log. */
  reset(): void {
    void this.#turn(async () => {
      this.#evictAll();
      await this.#closeSequences(false);
    });
  }

  /** For when the bundle leaves. The last producer to go has the sequence ids stored, and no other is let in. */
  release(): Promise<void> {
    this.#evictAll();
    return this.settled();
  }

  async settled(): Promise<void> {
    while (!this.#turns.isIdle) await this.#turns.drained();
  }

  #evictAll(): void {
    for (const applicant of [...this.#waiting, ...this.#attached.values()]) applicant.evict();
  }

  /** Never rejects. */
  async #turn(change: () => Promise<void>): Promise<void> {
    const { logger } = this.#broker;
    await this.#turns
      .run(async () => {
        await change();
        await this.#handOver();
      })
      .catch((err: unknown) => logger.warn({ err, topic: this.topic.name }, 'could not store sequence ids'));
    if (this.#turns.isIdle && this.producerCount === 0) this.#onIdle();
  }

  async #handOver(): Promise<void> {
    for (const next of this.#waiting) {
      if (this.#attached.size > 0) return;
      this.#waiting.delete(next);
      await this.#consider(next);
    }
    if (this.#attached.size === 0) await this.#closeSequences(true);
  }

  async #closeSequences(isTrusted: boolean): Promise<void> {
    const sequences = this.#sequences;
    this.#sequences = undefined;
    await sequences?.close(isTrusted);
  }

  async #consider(applicant: Applicant): Promise<void> {
    try {
      const epochSlot = applicant.accessMode === AccessMode.shared ? undefined : await this.#slots.epoch();
      if (applicant.isClosed) return;
      checkOwned(this.#broker.ownership, this);
      if (applicant.topicEpoch !== undefined && applicant.topicEpoch < (epochSlot?.read() ?? 0)) {
        throw new Refusal('ProducerFenced', 'another producer has had exclusive access since this one');
      }
      if (this.#makeRoom(applicant)) return await this.#attach(applicant, epochSlot);
      this.#waiting.add(applicant);
      applicant.keepWaiting();
    } catch (error) {
      applicant.evict(error);
    }
  }

  /** Whether the applicant may write now. False means later, and a `Refusal` never. */
  #makeRoom(applicant: Applicant): boolean {
    const namesake = this.#attached.get(applicant.name);
    // The same producer, whose old connection is not yet known to be dead.
    if (namesake && !applicant.isNamedByUser && applicant.epoch > namesake.epoch) namesake.evict();
    const [other] = this.#attached.values();
    if (!other) return true;
    switch (applicant.accessMode) {
      case AccessMode.waitForExclusive:
        return false;
      case AccessMode.exclusive:
        throw new Refusal('ProducerFenced', 'the topic has another producer, so this one cannot be exclusive');
      case AccessMode.exclusiveWithFencing:
        for (const fenced of [...this.#attached.values()]) fenced.evict();
        return true;
      default:
        if (other.accessMode !== AccessMode.shared)
          throw new Refusal('ProducerBusy', 'the topic has an exclusive producer');
        if (!this.#attached.has(applicant.name)) return true;
        throw new Refusal('ProducerBusy', `a producer named '${applicant.name}' is already connected`);
    }
  }

  async #attach(applicant: Applicant, epochSlot: Slot<number> | undefined): Promise<void> {
    const log = await this.#broker.topics.log(this.topic, this.partition);
    const topicEpoch = epochSlot && (applicant.topicEpoch ?? (epochSlot.read() ?? -1) + 1);
    if (topicEpoch !== undefined) await epochSlot?.write(topicEpoch);
    if (applicant.isDeduplicated) {
      this.#sequences ??= await SequenceTable.open(this.#broker, log, await this.#slots.sequences(), this.origin);
    }
    const sequences = applicant.isDeduplicated ? this.#sequences : undefined;
    const lastSequenceId = (await sequences?.lastStored(applicant.name)) ?? -1n;
    if (applicant.isClosed) return;
    checkOwned(this.#broker.ownership, this);
    this.#attached.set(applicant.name, applicant);
    applicant.admit({ log, sequences, lastSequenceId, topicEpoch });
  }
}
