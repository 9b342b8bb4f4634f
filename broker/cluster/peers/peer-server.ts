import type { Socket } from 'node:net';
import type { Duplex } from 'node:stream';
import type { Clock } from '../../../storage/clock.ts';
import { StorageError } from '../../../storage/errors.ts';
import type { Logger } from '../../../storage/logger.ts';
import { LocalPeers } from '../../peers.ts';
import type { Directory } from '../directory.ts';
import type { Holdings } from '../holdings.ts';
import { notOwner } from '../tenure.ts';
import { admit, Purpose } from './handshake.ts';
import { type Call, failureOf, isExpected, receive, receiveAll, send } from './messages.ts';
import type { Connector } from './peer-link.ts';

const HANDSHAKE_MS = 10_000;
/** With more than this of its answers unread, a broker's further calls wait. */
const MAX_UNREAD_BYTES = 16 * 1024 * 1024;

export interface PeerOptions {
  readonly selfId: number;
  readonly secret: Buffer;
  readonly connect?: Connector | undefined;
  readonly directory: Directory;
  readonly holdings: Pick<Holdings, 'serving'>;
  readonly clock: Clock;
  readonly logger: Logger;
}

/** Answers other brokers. */
export class PeerServer {
  readonly handlers = new LocalPeers();
  readonly streams = new Map<string, (socket: Duplex, header: never) => void>();
  readonly #options: PeerOptions;

  constructor(options: PeerOptions) {
    this.#options = options;
  }

  async accept(socket: Socket): Promise<void> {
    const { selfId, secret, clock, logger } = this.#options;
    const client = `${socket.remoteAddress}:${socket.remotePort}`;
    const timer = clock.setTimer(HANDSHAKE_MS, () => socket.destroy(new Error(`no login in ${HANDSHAKE_MS} ms`)));
    try {
      const introduction = await admit(socket, secret, selfId);
      if (!introduction) socket.destroy();
      else if (introduction.purpose === Purpose.stream) this.#openStream(socket, await receive<Call>(socket));
      else
        receiveAll<Call>(
          socket.on('drain', () => socket.resume()),
          (call) => void this.#answer(socket, call),
        );
    } catch (error) {
      // A probe, or a broker that gave up, has sent nothing wrong.
      const level = socket.bytesRead === 0 ? 'debug' : 'warn';
      logger[level]({ client, reason: (error as Error).message }, 'refused a connection to the peer port');
      socket.destroy();
    } finally {
      timer.cancel();
    }
  }

  /** The epochs are checked and the handler started in one step, so no change of owner comes between. */
  async handle(call: Omit<Call, 'id'>): Promise<unknown> {
    this.#checkEpochs(call);
    return this.handlers.handle(call.method, call.request);
  }

  #checkEpochs({ to, from }: Omit<Call, 'id'>): void {
    const { directory, holdings } = this.#options;
    if (to && holdings.serving(to[0])?.epoch !== to[1]) throw notOwner(to[0]);
    if (!from) return;
    directory.noteEpoch(...from);
    if (directory.epochOf(from[0]) !== from[1]) throw new StorageError('FENCED', `bundle ${from[0]} has a later owner`);
  }

  async #answer(socket: Socket, call: Call): Promise<void> {
    const { id, method } = call;
    try {
      send(socket, { id, reply: await this.handle(call) });
    } catch (err) {
      if (!isExpected(err)) this.#options.logger.error({ method, err }, "could not answer another broker's call");
      send(socket, { id, failure: failureOf(err) });
    }
    if (socket.writableLength > MAX_UNREAD_BYTES) socket.pause();
  }

  #openStream(socket: Socket, call: Call): void {
    const accept = this.streams.get(call.method);
    try {
      if (!accept) throw new StorageError('UNAVAILABLE', `this broker does not serve ${call.method}`);
      this.#checkEpochs(call);
    } catch (error) {
      send(socket, { id: call.id, failure: failureOf(error) });
      socket.end().resume();
      return;
    }
    send(socket, { id: call.id });
    accept(socket, call.request as never);
  }
}
