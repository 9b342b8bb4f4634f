import { connect, type Socket } from 'node:net';
import type { Clock } from '../../../storage/clock.ts';
import { type Deferred, deferred } from '../../../storage/deferred.ts';
import type { Address } from '../../ownership.ts';
import { type Introduction, introduce } from './handshake.ts';
import { type Answer, type Call, errorOf, MAX_MESSAGE_BYTES, receiveAll, send } from './messages.ts';

const HANDSHAKE_MS = 3000;
const MAX_CALLS_UNDER_WAY = 100_000;
/** A link on which a call has timed out, and nothing at all has come for this long, is replaced. */
const SILENCE_MS = 5000;

/** The link failed, not the handler. */
export class LinkError extends Error {
  override readonly name = 'LinkError';
  /** Whether the other broker may have got the call. */
  readonly wasSent: boolean;

  constructor(message: string, wasSent: boolean) {
    super(message);
    this.wasSent = wasSent;
  }
}

export interface Dialled {
  readonly socket: Socket;
  /** Resolves once both sides have proved who they are, and fails with a `LinkError`. */
  readonly ready: Promise<void>;
}

export type Connector = (address: Address) => Socket;

const connectPlain: Connector = (address) => connect({ ...address, noDelay: true, keepAlive: true });

export function dial(
  address: Address,
  secret: Buffer,
  introduction: Introduction,
  clock: Clock,
  open = connectPlain,
): Dialled {
  // Whoever waits on the socket finds the cause in `errored`.
  const socket = open(address).on('error', () => {});
  const timer = clock.setTimer(HANDSHAKE_MS, () => socket.destroy(new Error(`no answer in ${HANDSHAKE_MS} ms`)));
  const ready = introduce(socket, secret, introduction)
    .catch((error: Error) => {
      socket.destroy();
      const place = `${address.host}:${address.port}`;
      throw new LinkError(`cannot reach broker ${introduction.toId} at ${place}: ${error.message}`, false);
    })
    .finally(() => timer.cancel());
  return { socket, ready };
}

/** One connection that carries this broker's calls to another. It is not used again once it has closed. */
export class PeerLink {
  readonly #brokerId: number;
  readonly #socket: Socket;
  readonly #ready: Promise<void>;
  readonly #clock: Clock;
  readonly #underWay = new Map<number, { readonly answer: Deferred<unknown>; wasSent: boolean }>();
  #lastId = 0;
  #lastHeardMs: number;

  constructor(brokerId: number, { socket, ready }: Dialled, clock: Clock) {
    this.#brokerId = brokerId;
    this.#socket = socket;
    this.#clock = clock;
    this.#lastHeardMs = clock.nowMs();
    this.#ready = ready.then(() => receiveAll<Answer>(socket, (answer) => this.#settle(answer)));
    socket.on('close', () => {
      for (const [id, { wasSent }] of this.#underWay) if (wasSent) this.#abandon(id, 'the connection was lost');
    });
  }

  get isClosed(): boolean {
    return this.#socket.destroyed;
  }

  call(call: Omit<Call, 'id'>, timeoutMs: number, signal?: AbortSignal): Promise<unknown> {
    const id = ++this.#lastId;
    const pending = { answer: deferred<unknown>(), wasSent: false };
    this.#underWay.set(id, pending);
    const timer = this.#clock.setTimer(timeoutMs, () => {
      this.#abandon(id, 'it did not answer in time');
      if (this.#clock.nowMs() - this.#lastHeardMs >= SILENCE_MS) this.close();
    });
    const cancel = (): void => this.#abandon(id, 'the call was cancelled');
    signal?.addEventListener('abort', cancel);
    const sendNow = (): void => {
      const isFull = this.#underWay.size > MAX_CALLS_UNDER_WAY || this.#socket.writableLength > MAX_MESSAGE_BYTES;
      if (this.isClosed || isFull) this.#abandon(id, isFull ? 'too many calls wait for it' : 'the connection was lost');
      if (!this.#underWay.has(id)) return;
      send(this.#socket, { id, ...call });
      pending.wasSent = true;
    };
    this.#ready.then(sendNow).catch(pending.answer.reject);
    return pending.answer.promise.finally(() => {
      timer.cancel();
      signal?.removeEventListener('abort', cancel);
      this.#underWay.delete(id);
    });
  }

  close(): void {
    this.#socket.destroy();
  }

  #settle({ id, reply, failure }: Answer): void {
    this.#lastHeardMs = this.#clock.nowMs();
    const pending = this.#underWay.get(id);
    if (failure) pending?.answer.reject(errorOf(failure, this.#brokerId));
    else pending?.answer.resolve(reply);
  }

  #abandon(id: number, reason: string): void {
    const pending = this.#underWay.get(id);
    this.#underWay.delete(id);
    pending?.answer.reject(new LinkError(`a call to broker ${this.#brokerId} failed: ${reason}`, pending.wasSent));
  }
}
