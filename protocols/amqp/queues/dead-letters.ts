import type { Timer } from '../../../storage/clock.ts';
import { type Deferred, deferred } from '../../../storage/deferred.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { BATCH_BYTES, MAX_DEAD_LETTERS_IN_FLIGHT, MAX_WAITING_DEAD_LETTERS, QUEUE_RETRY_MS } from '../limits.ts';
import { closesCycle, type DeathReason, toDeadLetter } from './death.ts';
import { Declined, type Destination, sendRecord } from './destination.ts';
import { Fifo } from './fifo.ts';
import type { Position } from './lane.ts';
import { type QueueContext, warn } from './queue-context.ts';
import { type TravelledMessage, travelledMessageOf } from './stored-message.ts';

interface Letter {
  readonly reason: DeathReason;
  /** The destinations that have it, which a further attempt leaves out. */
  reached?: Set<Destination>;
}

interface StoredLetter extends Letter {
  readonly position: Position;
}

/**
 * Sends a queue's dead messages to its dead-letter exchange, in order and a batch at a time. Each stays claimed in its
 * log until its destinations have it on disk, so a crash can repeat a dead letter but never lose one.
 */
export class DeadLetters {
  /** How many messages have expired or been over a limit, whether or not they were sent on. */
  droppedCount = 0;
  readonly #queue: QueueContext;
  readonly #onRoom: () => void;
  readonly #waiting = new Fifo<StoredLetter>();
  /** Those on their way, or left from an attempt that failed. */
  #round: StoredLetter[] = [];
  #bytes = 0;
  #finishedCount = 0;
  #roundEnd: Deferred<void> | undefined;
  #retry: Timer | undefined;
  #isSending = false;
  #isStalled = false;
  #isStopped = false;
  readonly #warnings = new Set<string>();

  constructor(queue: QueueContext, onRoom: () => void) {
    this.#queue = queue;
    this.#onRoom = onRoom;
  }

  get count(): number {
    return this.#waiting.length + this.#round.length;
  }

  get bytes(): number {
    return this.#bytes;
  }

  get isFull(): boolean {
    return this.count >= MAX_WAITING_DEAD_LETTERS;
  }

  /** Whether the last attempt failed, so that nothing should wait for the next. */
  get isStalled(): boolean {
    return this.#isStalled || this.#isStopped;
  }

  /** Takes over a claimed message. Without a dead-letter exchange it is dropped. */
  add(position: Position, reason: DeathReason): void {
    if (reason === 'expired' || reason === 'maxlen') this.droppedCount++;
    if (!this.#queue.settings.deadLetter) {
      position.lane.acknowledge(position);
      return;
    }
    this.#waiting.push({ position, reason });
    this.#bytes += position.bytes;
    if (!this.#isSending && !this.isStalled) void this.#sendAll();
  }

  /** For messages that the queue had no room for. Their publishers are told so, and there is no second attempt. */
  async sendDeclined(records: readonly NewRecord[]): Promise<void> {
    await Promise.all(records.map((record) => this.#send(travelledMessageOf(record), { reason: 'maxlen' }, false)));
  }

  /** Resolves once the letters so far have been sent, or an attempt has failed. */
  async caughtUp(): Promise<void> {
    const target = this.#finishedCount + this.count;
    while (this.#finishedCount < target && !this.isStalled) await this.nextProgress();
  }

  nextProgress(): Promise<void> {
    this.#roundEnd ??= deferred();
    return this.#roundEnd.promise;
  }

  /** What cannot be sent now stays in the log. */
  async stop(): Promise<void> {
    await this.caughtUp();
    this.#isStopped = true;
    this.#retry?.cancel();
    if (this.#isSending) await this.nextProgress();
  }

  async #sendAll(): Promise<void> {
    this.#isSending = true;
    // Those that die in the same moment share a round.
    await undefined;
    do {
      const problem = await this.#sendRound().catch((error: Error) => error);
      if (problem && !this.#isStalled) warn(this.#queue, 'could not dead-letter; trying again', { err: problem });
      this.#isStalled = problem !== undefined;
      this.#roundEnd?.resolve();
      this.#roundEnd = undefined;
      this.#onRoom();
    } while (this.count > 0 && !this.isStalled);
    this.#isSending = false;
    if (this.#isStalled && !this.#isStopped) {
      this.#retry = this.#queue.home.broker.livenessClock.setTimer(QUEUE_RETRY_MS, () => void this.#sendAll());
    }
  }

  /** Resolves to why some letters are left, if any are. */
  async #sendRound(): Promise<Error | undefined> {
    const messages = await this.#readRound();
    const mustSync = this.#queue.identity.durable;
    const letters = this.#round;
    const sendings = messages.map(
      (message, index) => message && this.#send(message, letters[index] as Letter, mustSync),
    );
    const problems = await Promise.all(sendings);
    this.#round = letters.filter((_, index) => index >= problems.length || problems[index]);
    for (const [index, problem] of problems.entries()) if (!problem) this.#finish(letters[index] as StoredLetter);
    return problems.find((problem) => problem !== undefined);
  }

  /** Fills the round up to its bounds. A message that its log no longer has is undefined. */
  async #readRound(): Promise<(TravelledMessage | undefined)[]> {
    const messages: (TravelledMessage | undefined)[] = [];
    for (let bytes = 0; bytes < BATCH_BYTES && messages.length < MAX_DEAD_LETTERS_IN_FLIGHT; ) {
      const letter = this.#round[messages.length] ?? this.#waiting.shift();
      if (!letter) break;
      this.#round[messages.length] = letter;
      const { lane, offset } = letter.position;
      const record = await lane.read(offset);
      const message = record && lane.travelledMessageOf(record);
      messages.push(message);
      bytes += letter.position.bytes + (message?.content.properties.length ?? 0);
    }
    return messages;
  }

  #finish({ position }: StoredLetter): void {
    position.lane.acknowledge(position);
    this.#bytes -= position.bytes;
    this.#finishedCount++;
  }

  /** Hands the letter over before it first yields. Resolves to why it has to be sent again, if it does. */
  async #send(message: TravelledMessage, letter: Letter, mustSync: boolean): Promise<Error | undefined> {
    const { name, settings, home } = this.#queue;
    const target = settings.deadLetter;
    if (!target) return undefined;
    try {
      const death = { queue: name, reason: letter.reason, nowMs: home.broker.messageClock.nowMs() };
      const dead = toDeadLetter(message, death, target);
      const routed = home.routeInternally(target.exchange, dead);
      if (target.isInsistent && !routed?.length) return new Declined('the dead-letter exchange has no route');
      if (!routed) this.#warnOnce('dropping dead letters, because their exchange does not exist');
      const onward = routed?.filter(({ queueName }) => queueName === undefined || !closesCycle(dead, queueName)) ?? [];
      if (onward.length < (routed?.length ?? 0)) this.#warnOnce('dropping dead letters that circle with no rejection');
      const destinations = onward.filter((destination) => !letter.reached?.has(destination));
      const failures = await Promise.all(sendRecord(destinations, dead.record, mustSync));
      const problem = failures.find((failure) => failure && (target.isInsistent || !(failure instanceof Declined)));
      if (problem)
        letter.reached = new Set([...(letter.reached ?? []), ...destinations.filter((_, at) => !failures[at])]);
      return problem;
    } catch (error) {
      return error as Error;
    }
  }

  #warnOnce(message: string): void {
    if (this.#warnings.has(message)) return;
    this.#warnings.add(message);
    warn(this.#queue, message, { exchange: this.#queue.settings.deadLetter?.exchange });
  }
}
