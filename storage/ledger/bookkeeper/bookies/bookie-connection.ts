import type { Clock, Timer } from '../../../clock.ts';
import { type Answer, NO_ANSWER, type Reply, ReplyDecoder, Status } from '../wire/replies.ts';
import type { Request } from '../wire/requests.ts';
import type { Address, Link, Network } from './network.ts';

/** Deadlines count ticks and not time, so that a pause of this process is not held against the bookie. */
const TICK_MS = 250;
const MAX_SILENT_TICKS = 5000 / TICK_MS;
/** Shorter, because appends are then waiting for this bookie although they have their quorum. */
const MAX_SILENT_TICKS_WHEN_BEHIND = 1000 / TICK_MS;
const MAX_REQUEST_TICKS = 15_000 / TICK_MS;
const MAX_BEHIND_BYTES = 32 * 1024 * 1024;

interface Waiter {
  readonly request: Request;
  readonly sentAtTick: number;
  readonly answered: (answer: Answer) => void;
}

/** Spares each entry a string. Requests that share a key are told apart by their fields. */
function keyOf({ ledgerId, entryId }: Request | Reply): number {
  return ledgerId * 2 ** 22 + (entryId & (2 ** 22 - 1));
}

/** One connection, from its start to its end. Every request is answered once, by the bookie or with `NO_ANSWER`. */
export class BookieConnection {
  /** Kept up by writers: the size of the entries that they have acknowledged and this bookie has not. */
  behindBytes = 0;
  readonly #link: Link;
  readonly #clock: Clock;
  readonly #ended: (reason: string) => void;
  readonly #decoder = new ReplyDecoder();
  readonly #waiters = new Map<number, Waiter[]>();
  /** Those that the bookie had no room for. Each answer makes room for one, and each tick tries them all. */
  readonly #turnedAway: Request[] = [];
  #unansweredBytes = 0;
  #receivedBytes = 0;
  #isOpen = true;
  #timer: Timer | undefined;
  #tick = 0;
  #heardAtTick = 0;

  constructor(network: Network, address: Address, clock: Clock, ended: (reason: string) => void) {
    this.#clock = clock;
    this.#ended = ended;
    this.#link = network(address, { received: (chunk) => this.#receive(chunk), lost: (reason) => this.end(reason) });
  }

  get isOpen(): boolean {
    return this.#isOpen;
  }

  get isFarBehind(): boolean {
    return this.behindBytes > MAX_BEHIND_BYTES;
  }

  get unansweredBytes(): number {
    return this.#unansweredBytes;
  }

  get receivedBytes(): number {
    return this.#receivedBytes;
  }

  /** Only while it is open. `answered` is never called before this returns. */
  send(request: Request, answered: (answer: Answer) => void): void {
    if (this.#waiters.size === 0) this.#heardAtTick = this.#tick;
    const waiter = { request, answered, sentAtTick: this.#tick };
    const key = keyOf(request);
    const earlier = this.#waiters.get(key);
    if (earlier) earlier.push(waiter);
    else this.#waiters.set(key, [waiter]);
    this.#unansweredBytes += request.frame.length;
    this.#timer ??= this.#clock.setTimer(TICK_MS, () => this.#checkDeadlines());
    this.#link.write(request.frame);
  }

  end(reason: string): void {
    if (!this.#isOpen) return;
    this.#isOpen = false;
    this.#timer?.cancel();
    this.#link.destroy();
    const waiters = [...this.#waiters.values()].flat();
    this.#waiters.clear();
    this.#turnedAway.length = 0;
    this.#unansweredBytes = 0;
    this.#ended(reason);
    for (const { answered } of waiters) answered(NO_ANSWER);
  }

  #receive(chunk: Buffer): void {
    this.#heardAtTick = this.#tick;
    this.#receivedBytes += chunk.length;
    let replies: Reply[];
    try {
      replies = this.#decoder.push(chunk);
    } catch (error) {
      this.end(`it does not speak the bookie protocol: ${(error as Error).message}`);
      return;
    }
    for (const reply of replies) this.#deliver(reply);
  }

  #deliver(reply: Reply): void {
    const key = keyOf(reply);
    const waiters = this.#waiters.get(key) ?? [];
    const index = waiters.findIndex(
      ({ request }) =>
        request.operation === reply.operation &&
        request.entryId === reply.entryId &&
        request.ledgerId === reply.ledgerId,
    );
    const waiter = waiters[index];
    if (!waiter) {
      this.end('it answered a request that was not made');
      return;
    }
    if (reply.status === Status.overloaded) {
      this.#turnedAway.push(waiter.request);
      return;
    }
    const again = this.#turnedAway.shift();
    if (again) this.#link.write(again.frame);
    if (waiters.length === 1) this.#waiters.delete(key);
    else waiters.splice(index, 1);
    this.#unansweredBytes -= waiter.request.frame.length;
    waiter.answered(reply);
  }

  #checkDeadlines(): void {
    this.#timer = undefined;
    if (this.#waiters.size === 0) return;
    const silentTicks = this.#tick++ - this.#heardAtTick;
    if (silentTicks >= (this.isFarBehind ? MAX_SILENT_TICKS_WHEN_BEHIND : MAX_SILENT_TICKS)) {
      this.end(`it sent nothing for ${silentTicks * TICK_MS} ms`);
    } else if (this.#hasOverdueRequest()) {
      this.end(`it left a request unanswered for ${MAX_REQUEST_TICKS * TICK_MS} ms`);
    } else {
      for (const { frame } of this.#turnedAway.splice(0)) this.#link.write(frame);
      this.#timer = this.#clock.setTimer(TICK_MS, () => this.#checkDeadlines());
    }
  }

  #hasOverdueRequest(): boolean {
    for (const [oldest] of this.#waiters.values()) {
      if (this.#tick - (oldest as Waiter).sentAtTick > MAX_REQUEST_TICKS) return true;
    }
    return false;
  }
}
