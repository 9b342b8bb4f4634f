import {
  type ConsumerPicker,
  PriorityPicker,
  type RankedCandidate,
  SingleActivePicker,
} from '../../../broker/subscriptions/consumer-picker.ts';
import { Dispatcher } from '../../../broker/subscriptions/dispatcher.ts';
import type { Consumer } from '../../../broker/subscriptions/subscription.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { AmqpError } from '../wire/errors.ts';
import { integerOf } from '../wire/field-value.ts';
import type { Holder } from './held-message.ts';
import { Intake } from './intake.ts';
import type { PrivateLanes } from './private-lanes.ts';
import type { QueueConsumer, QueueContents, QueuedMessage, QueueSizes } from './queue-contents.ts';
import type { QueueContext } from './queue-context.ts';
import { QueueLanes, type TopicLanes } from './queue-lanes.ts';
import { type Handout, ReadyLine } from './ready-line.ts';

/** A consumer's place among the others. */
class Seat implements Consumer<Handout>, RankedCandidate, Holder {
  readonly priority: number;
  heldCount = 0;
  hasLeft = false;
  readonly #consumer: QueueConsumer;
  readonly #line: ReadyLine;
  readonly #onAnswered: (seat: Seat) => void;

  constructor(consumer: QueueConsumer, line: ReadyLine, onAnswered: (seat: Seat) => void) {
    const priority = consumer.options.arguments.get('x-priority');
    this.priority = (priority && integerOf(priority)) ?? 0;
    this.#consumer = consumer;
    this.#line = line;
    this.#onAnswered = onAnswered;
  }

  hasCredit(): boolean {
    return this.#consumer.hasCredit();
  }

  deliver(message: Handout): void {
    message.receipt.holder = this;
    this.heldCount++;
    try {
      this.#consumer.deliver(message);
    } catch (error) {
      message.receipt.settle('requeued');
      this.fail(error as Error);
    }
  }

  takeMore(maxCount: number): number {
    const { runs } = this.#consumer;
    const run = runs && !this.hasLeft ? this.#line.takeRun(runs, maxCount) : undefined;
    if (!runs || !run) return 0;
    run.receipt.holder = this;
    this.heldCount += run.contents.length;
    try {
      runs.deliverRun(run);
    } catch (error) {
      run.receipt.settle('requeued');
      this.fail(error as Error);
    }
    return run.contents.length;
  }

  fail(error: Error): void {
    this.#consumer.fail(error);
  }

  onSettled(count: number): void {
    this.heldCount -= count;
    this.#onAnswered(this);
  }
}

/** A classic or quorum queue: each message goes to one consumer, and is gone once acknowledged. */
export class LaneContents implements QueueContents {
  readonly intake: Intake;
  readonly #queue: QueueContext;
  readonly #line: ReadyLine;
  readonly #picker: ConsumerPicker<Seat>;
  readonly #dispatcher: Dispatcher<Handout>;
  readonly #order: QueueLanes;
  readonly #seats = new Map<QueueConsumer, Seat>();

  /** The lanes are open. */
  constructor(queue: QueueContext, lanes: PrivateLanes, hasExpiryNote: boolean) {
    const { hasSingleActiveConsumer, isQuorum } = queue.settings;
    this.#queue = queue;
    this.#order = new QueueLanes(lanes);
    this.#line = new ReadyLine(queue, this.#order, hasExpiryNote, () => this.dispatch());
    this.#picker = hasSingleActiveConsumer ? new SingleActivePicker(isQuorum) : new PriorityPicker();
    this.#dispatcher = new Dispatcher(this.#line, this.#picker);
    this.intake = new Intake(queue, lanes, this.#line, this);
    lanes.onChange = () => {
      if (this.#order.lanes.length > 1) this.#line.expiry.onHeadChanged();
      this.dispatch();
    };
    if (hasExpiryNote) void this.#line.expiry.expect();
    this.dispatch();
  }

  get line(): ReadyLine {
    return this.#line;
  }

  get readyCount(): number {
    return this.#line.readyCount;
  }

  get unacknowledgedCount(): number {
    return this.#line.heldCount;
  }

  async sizes(): Promise<QueueSizes> {
    const line = this.#line;
    while (line.readyBytes === undefined) await line.measure();
    return { readyBytes: line.readyBytes, unacknowledgedBytes: line.heldBytes };
  }

  onPolicyChanged(): void {
    this.#line.recheck();
  }

  onTopicLanes(lanes: TopicLanes): void {
    this.#order.setTopics(lanes);
    // Any producer can give a record an expiration, and nothing but a look at the head would show it.
    if (lanes.joined.length + lanes.left.length > 0) this.#line.expiry.isNeeded = true;
    this.#line.recheck();
  }

  append(records: readonly NewRecord[], hasPersistent: boolean, mustSync: boolean): Promise<unknown> {
    if (mustSync) return this.intake.append(records, 'fsync');
    // A quorum queue treats every message as persistent.
    return this.intake.append(records, hasPersistent || this.#queue.settings.isQuorum ? undefined : 'os');
  }

  async catchUp(): Promise<void> {
    if (this.#picker.size > 0 || this.#line.needsUpkeep) await this.#dispatcher.catchUp();
  }

  hasWaitingConsumer(): boolean {
    return this.#picker.peek() !== undefined;
  }

  addConsumer(consumer: QueueConsumer): void {
    const seat = new Seat(consumer, this.#line, (answered) => this.#onAnswered(answered));
    if (this.#seats.size === 0) this.#line.markWaiting();
    this.#seats.set(consumer, seat);
    this.#picker.add(seat);
    this.#line.hasConsumers = true;
    this.dispatch();
  }

  removeConsumer(consumer: QueueConsumer): void {
    const seat = this.#seats.get(consumer);
    if (!seat) return;
    seat.hasLeft = true;
    this.#seats.delete(consumer);
    this.#picker.remove(seat);
    this.dispatch();
    if (this.#seats.size > 0) return;
    this.#line.hasConsumers = false;
    this.#line.dropReadAhead();
    this.#queue.touch();
  }

  isActive(consumer: QueueConsumer): boolean {
    const seat = this.#seats.get(consumer);
    return seat !== undefined && (!(this.#picker instanceof SingleActivePicker) || this.#picker.active === seat);
  }

  dispatch(): void {
    this.#dispatcher.dispatch();
  }

  async take(): Promise<QueuedMessage | undefined> {
    const { settings, description } = this.#queue;
    if (settings.isQuorum && settings.hasSingleActiveConsumer) {
      throw new AmqpError(
        'RESOURCE_LOCKED',
        `cannot obtain access to locked ${description}. basic.get operations are not supported by quorum queues with ` +
          'single active consumer',
      );
    }
    const { deadLetters } = this.#line;
    for (;;) {
      const message = await this.#dispatcher.take();
      if (message || !deadLetters.isFull || deadLetters.isStalled) return message;
      await deadLetters.nextProgress();
    }
  }

  purge(): Promise<number> {
    return this.#line.purge();
  }

  async flush(): Promise<void> {
    await this.#line.deadLetters.caughtUp();
    await this.#line.flush();
  }

  async stop(): Promise<void> {
    const line = this.#line;
    this.#dispatcher.stop();
    await line.stop();
    await line.expiry.stop(line.readyCount, line.heldCount + line.deadLetters.count);
  }

  #onAnswered(seat: Seat): void {
    this.#picker.onAnswered?.(seat);
    // A single active consumer that has been outranked makes way once it holds nothing.
    if (seat.heldCount === 0 && this.#queue.settings.hasSingleActiveConsumer) this.dispatch();
  }
}
