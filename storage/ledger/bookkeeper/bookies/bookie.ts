import type { Clock, Timer } from '../../../clock.ts';
import type { Logger } from '../../../logger.ts';
import { type Answer, NO_ANSWER, Status } from '../wire/replies.ts';
import { type Request, readRequest } from '../wire/requests.ts';
import { BookieConnection } from './bookie-connection.ts';
import type { Address, Network } from './network.ts';

/** How long a failure counts against a bookie. */
const FAILURE_MEMORY_MS = 30_000;
const SLOW_READ_MEMORY_MS = 5000;
const MIN_RECONNECT_MS = 100;
const MAX_RECONNECT_MS = 2000;
const MAX_LANE_BYTES = 64 * 1024 * 1024;
/** Any answer shows that the bookie serves requests. No ledger has this id. */
const GREETING = readRequest(2 ** 31 - 1, 0);

/**
 * Replies carry no flags, so the answer to a plain read could pass for the answer to a fence. Recovery therefore has a
 * connection of its own. Appends have a third, where no large read is ahead of them.
 */
export type Lane = 'read' | 'recovery';

export interface BookieSurroundings {
  readonly network: Network;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** BookKeeper names a bookie `host:port` unless it is given another id. */
function addressIn(id: string): Address | undefined {
  const [, host, port] = /^\[?(.+?)\]?:(\d{1,5})$/.exec(id) ?? [];
  return host && Number(port) <= 0xffff ? { host, port: Number(port) } : undefined;
}

/** The connections to one bookie, and how it has behaved. */
export class Bookie {
  readonly id: string;
  /** Where it last registered. */
  address: Address | undefined;
  readonly #surroundings: BookieSurroundings;
  readonly #lanes = new Map<Lane, BookieConnection>();
  #appends: BookieConnection | undefined;
  #hasGreeted = false;
  #isOffered = false;
  #isClosed = false;
  #reconnect: Timer | undefined;
  #failures = 0;
  #failedAtMs = Number.NEGATIVE_INFINITY;
  #slowAtMs = Number.NEGATIVE_INFINITY;

  constructor(id: string, surroundings: BookieSurroundings) {
    this.id = id;
    this.address = addressIn(id);
    this.#surroundings = surroundings;
  }

  /** The connection for appends, if the bookie is registered as writable and has answered on it. */
  get appends(): BookieConnection | undefined {
    return this.#isOffered && this.#hasGreeted ? this.#appends : undefined;
  }

  /** Whether it is registered as writable, and the first attempt to reach it is still under way. */
  get isJoining(): boolean {
    return this.#isOffered && !this.#hasGreeted && this.#failures === 0;
  }

  get owesAnswers(): boolean {
    return [this.appends, ...this.#lanes.values()].some((connection) => connection?.unansweredBytes);
  }

  get hasFailedLately(): boolean {
    return this.#surroundings.clock.nowMs() - this.#failedAtMs < FAILURE_MEMORY_MS;
  }

  get hasReadSlowly(): boolean {
    return this.#surroundings.clock.nowMs() - this.#slowAtMs < SLOW_READ_MEMORY_MS;
  }

  /** Changes whenever it sends any part of an answer to a read. */
  get readProgress(): number {
    return this.#lanes.get('read')?.receivedBytes ?? 0;
  }

  noteSlowRead(): void {
    this.#slowAtMs = this.#surroundings.clock.nowMs();
  }

  /** Follows its registration as writable. One that withdraws keeps the ledgers that it has, until it fails them. */
  setOffered(isOffered: boolean): void {
    if (isOffered === this.#isOffered || this.#isClosed) return;
    this.#isOffered = isOffered;
    this.#reconnect?.cancel();
    if (isOffered && !this.#appends) this.#connectForAppends();
  }

  ask(lane: Lane, request: Request): Promise<Answer> {
    const connection = this.#lanes.get(lane) ?? this.#openLane(lane);
    if (!connection || connection.unansweredBytes > MAX_LANE_BYTES) return Promise.resolve(NO_ANSWER);
    return new Promise((resolve) => connection.send(request, resolve));
  }

  close(): void {
    this.#isClosed = true;
    this.#isOffered = false;
    this.#reconnect?.cancel();
    for (const connection of [this.#appends, ...this.#lanes.values()]) connection?.end('the store was closed');
  }

  #connect(ended: (reason: string) => void): BookieConnection | undefined {
    if (!this.address || this.#isClosed) return undefined;
    const { network, clock } = this.#surroundings;
    return new BookieConnection(network, this.address, clock, ended);
  }

  #openLane(lane: Lane): BookieConnection | undefined {
    const connection = this.#connect(() => {
      this.#lanes.delete(lane);
      this.noteSlowRead();
    });
    if (connection) this.#lanes.set(lane, connection);
    return connection;
  }

  #connectForAppends(): void {
    this.#appends = this.#connect((reason) => this.#appendsEnded(reason));
    if (!this.#appends) this.#appendsEnded('its registration names no address');
    this.#appends?.send(GREETING, ({ status }) => {
      if (status === Status.unreachable) return;
      this.#hasGreeted = true;
      if (this.#failures > 0) this.#surroundings.logger.info({ bookie: this.id }, 'a bookie answers again');
    });
  }

  #appendsEnded(reason: string): void {
    const { clock, logger } = this.#surroundings;
    const isNews = this.#hasGreeted || this.#failures === 0;
    this.#appends = undefined;
    this.#hasGreeted = false;
    if (this.#isClosed) return;
    if (isNews) logger.warn({ bookie: this.id, reason }, 'a bookie failed, and gets no writes until it answers again');
    this.#failures = this.hasFailedLately ? this.#failures + 1 : 1;
    this.#failedAtMs = clock.nowMs();
    if (!this.#isOffered) return;
    const delayMs = Math.min(MIN_RECONNECT_MS * 2 ** (this.#failures - 1), MAX_RECONNECT_MS);
    this.#reconnect = clock.setTimer(delayMs, () => this.#connectForAppends());
  }
}
