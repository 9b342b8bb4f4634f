import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { FrameSplitter } from '../../frame-splitter.ts';
import { codecFor } from '../wire/codec.ts';
import { Reader } from '../wire/reader.ts';
import type { Api, Decoded, Encodable } from '../wire/schema.ts';

const MAX_RESPONSE_BYTES = 2 ** 30;

interface Awaited {
  readonly correlationId: number;
  resolve(body: Reader): void;
  reject(error: Error): void;
}

/**
 * Sends any declared request at any version, without waiting for earlier ones. It is as strict as the strictest real
 * client: a response out of turn or with bytes left over is an error.
 */
export class RawClient {
  readonly socket: Socket;
  /** Resolves when the connection has closed, whichever side closed it. */
  readonly closed: Promise<void>;
  readonly #clientId: string | null;
  readonly #frames = new FrameSplitter(MAX_RESPONSE_BYTES, Error);
  readonly #awaited: Awaited[] = [];
  #correlationId = 0;
  #failure = new Error('the connection closed');

  /** `endpoint` is `host:port`. */
  static async connect(endpoint: string, clientId: string | null = 'raw-client'): Promise<RawClient> {
    const { hostname, port } = new URL(`kafka://${endpoint}`);
    const socket = connect({ host: hostname, port: Number(port), noDelay: true });
    await once(socket, 'connect');
    return new RawClient(socket, clientId);
  }

  private constructor(socket: Socket, clientId: string | null) {
    this.socket = socket;
    this.#clientId = clientId;
    socket.on('data', (chunk) => this.#receive(chunk));
    socket.on('error', (cause) => {
      this.#failure = new Error(`the connection closed: ${cause.message}`, { cause });
    });
    this.closed = new Promise((resolve) => {
      socket.on('close', () => {
        for (const awaited of this.#awaited.splice(0)) awaited.reject(this.#failure);
        resolve();
      });
    });
  }

  /** `responseVersion` is for ApiVersions, whose refusal comes in the layout of version 0. */
  async send<A extends Api>(
    api: A,
    version: number,
    request: Encodable<A['request']>,
    responseVersion = version,
  ): Promise<Decoded<A['response']>> {
    if (this.socket.destroyed) throw this.#failure;
    const correlationId = this.sendOneWay(api, version, request);
    const body = await new Promise<Reader>((resolve, reject) => this.#awaited.push({ correlationId, resolve, reject }));
    const response = codecFor(api, responseVersion).readResponse(body);
    if (body.bytesLeft > 0) throw new Error(`${api.name} v${version} left ${body.bytesLeft} bytes over`);
    return response;
  }

  /** Sends a request that gets no response, and returns its correlation id. */
  sendOneWay<A extends Api>(api: A, version: number, request: Encodable<A['request']>): number {
    const correlationId = ++this.#correlationId;
    this.socket.write(Buffer.concat(codecFor(api, version).encodeRequest(correlationId, this.#clientId, request)));
    return correlationId;
  }

  close(): Promise<void> {
    this.socket.destroy();
    return this.closed;
  }

  #receive(chunk: Buffer): void {
    this.#frames.push(chunk);
    for (let frame = this.#frames.next(); frame; frame = this.#frames.next()) {
      const reader = new Reader(frame);
      const correlationId = reader.int32();
      if (this.#awaited[0]?.correlationId !== correlationId) {
        this.socket.destroy(new Error(`response ${correlationId} came out of turn`));
        return;
      }
      this.#awaited.shift()?.resolve(reader);
    }
  }
}
