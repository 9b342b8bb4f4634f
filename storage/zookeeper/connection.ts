import { connect, type Socket } from 'node:net';
import jute from 'node-zookeeper-client/lib/jute/index.js';
import { deferred } from '../deferred.ts';
import { Frames } from '../frames.ts';
import { type Call, decodeRecord, errorOf, MAX_REQUEST_BYTES } from './calls.ts';
import type { Server } from './servers.ts';
import { ZooKeeperError } from './zookeeper.ts';

/** Only a list of children can be long: this holds 500,000 names of 128 characters. */
export const MAX_REPLY_BYTES = 64 * 1024 * 1024;
const PROTOCOL_VERSION = 0;
const REPLY_HEADER_BYTES = 16;
const EVENT_XID = -1;
const MAX_XID = 2 ** 31 - 1;
const EVENT_TYPES = [undefined, 'created', 'deleted', 'changed', 'children'] as const;

/** What names a session to any server of the ensemble. */
export interface Ticket {
  readonly id: Buffer;
  readonly password: Buffer;
  readonly timeoutMs: number;
}

export interface WatchEvent {
  readonly type: NonNullable<(typeof EVENT_TYPES)[number]>;
  readonly path: string;
}

interface Pending {
  readonly call: Call<unknown>;
  readonly resolve: (result: unknown) => void;
  readonly reject: (error: unknown) => void;
}

/**
 * One socket to one server, which answers in the order it is asked. This stands in for the library's own connection,
 * which takes a reply to `sync` for a fault, waits for ever on a frozen server, and reads the rest of a cut reply from
 * the next socket.
 */
export class Connection {
  readonly address: string;
  readonly openedAtMs = performance.now();
  /** Every event up to this transaction has been reported. */
  lastZxid: bigint;
  onEvent: (event: WatchEvent) => void = () => undefined;
  onLost: (error: ZooKeeperError) => void = () => undefined;
  readonly #socket: Socket;
  readonly #frames = new Frames(MAX_REPLY_BYTES);
  readonly #pending = new Map<number, Pending>();
  readonly #handshake = deferred<Ticket | undefined>();
  #hasShakenHands = false;
  #xid = 0;
  #loss: ZooKeeperError | undefined;

  /** A server that has not yet seen `lastZxid` refuses the connection. */
  constructor(server: Server, ticket: Ticket, lastZxid: bigint) {
    this.address = `${server.host}:${server.port}`;
    this.lastZxid = lastZxid;
    this.#socket = connect({ ...server, noDelay: true })
      .on('data', (chunk) => this.#receive(chunk))
      .on('error', (error) => this.drop(error.message || String((error as NodeJS.ErrnoException).code)))
      .on('close', () => this.drop('the server closed the connection'));
    const zxid = Buffer.alloc(8);
    zxid.writeBigInt64BE(lastZxid);
    const hello = new jute.protocol.ConnectRequest(
      PROTOCOL_VERSION,
      zxid,
      ticket.timeoutMs,
      ticket.id,
      ticket.password,
    );
    this.#socket.write(new jute.Request(null, hello).toBuffer());
  }

  /** What the server granted. Undefined if the session has expired. */
  get granted(): Promise<Ticket | undefined> {
    return this.#handshake.promise;
  }

  get isOpen(): boolean {
    return this.#loss === undefined;
  }

  get bytesRead(): number {
    return this.#socket.bytesRead;
  }

  send<Result>(call: Call<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      if (this.#loss !== undefined) throw this.#loss;
      const xid = (this.#xid % MAX_XID) + 1;
      const frame = new jute.Request(new jute.protocol.RequestHeader(xid, call.type), call.payload).toBuffer();
      if (frame.length > MAX_REQUEST_BYTES) {
        const size = `${frame.length} bytes, over the limit of ${MAX_REQUEST_BYTES}`;
        throw new RangeError(`the ZooKeeper request to ${call.name} takes ${size}`);
      }
      this.#xid = xid;
      this.#pending.set(xid, { call, resolve: resolve as Pending['resolve'], reject });
      if (this.#socket.writableCorked === 0) {
        this.#socket.cork();
        process.nextTick(() => this.#socket.uncork());
      }
      this.#socket.write(frame);
    });
  }

  drop(reason: string): void {
    if (this.#loss !== undefined) return;
    this.#loss = new ZooKeeperError('UNREACHABLE', `ZooKeeper at ${this.address} cannot be reached: ${reason}`);
    this.#socket.destroy();
    this.#handshake.reject(this.#loss);
    for (const { reject } of this.#pending.values()) reject(this.#loss);
    this.#pending.clear();
    this.onLost(this.#loss);
  }

  #receive(chunk: Buffer): void {
    try {
      for (const frame of this.#frames.push(chunk)) {
        if (!this.isOpen) return;
        if (this.#hasShakenHands) this.#handleReply(frame);
        else this.#handleHandshake(frame);
      }
    } catch (error) {
      this.drop(`its reply is not valid: ${(error as Error).message}`);
    }
  }

  #handleHandshake(frame: Buffer): void {
    const { timeOut, sessionId, passwd } = decodeRecord(jute.protocol.ConnectResponse, frame);
    this.#hasShakenHands = true;
    this.#handshake.resolve(timeOut > 0 ? { id: sessionId, password: passwd, timeoutMs: timeOut } : undefined);
  }

  #handleReply(frame: Buffer): void {
    const { xid, zxid, err } = decodeRecord(jute.protocol.ReplyHeader, frame);
    const body = frame.subarray(REPLY_HEADER_BYTES);
    if (xid === EVENT_XID) {
      const event = decodeRecord(jute.protocol.WatcherEvent, body);
      const type = EVENT_TYPES[event.type];
      if (type !== undefined) this.onEvent({ type, path: event.path });
      return;
    }
    const pending = this.#pending.get(xid);
    if (pending === undefined) throw new Error(`no request has the number ${xid}`);
    if (zxid.readBigInt64BE() > this.lastZxid) this.lastZxid = zxid.readBigInt64BE();
    try {
      if (err !== 0) throw errorOf(err, pending.call.name);
      pending.resolve(pending.call.decode(body));
    } catch (error) {
      // Bytes that make no sense, or a server that no longer serves the session, spoil the whole connection.
      if (!(error instanceof ZooKeeperError)) throw error;
      if (error.code === 'UNREACHABLE') this.drop(error.message);
      pending.reject(error);
    }
    this.#pending.delete(xid);
  }
}
