import { connect, isIP, type Socket } from 'node:net';
import { type ConnectionOptions, connect as connectSecurely } from 'node:tls';
import { FrameSplitter } from '../../../../protocols/frame-splitter.ts';
import type { Address } from '../../../../protocols/handler.ts';
import { ApiVersions } from '../../../../protocols/kafka/requests/api-versions.ts';
import { codecFor } from '../../../../protocols/kafka/wire/codec.ts';
import { ProtocolError } from '../../../../protocols/kafka/wire/protocol-error.ts';
import { Reader } from '../../../../protocols/kafka/wire/reader.ts';
import { type Api, type Decoded, type Encodable, rangeOf } from '../../../../protocols/kafka/wire/schema.ts';
import { CopyFailure, check } from './failure.ts';

const CLIENT_ID = 'headrace-migrate';
/** A Fetch brings its first batch whatever the size. */
const MAX_RESPONSE_BYTES = 256 * 1024 * 1024;
const SILENCE_MS = 30_000;

export type Tls = Pick<ConnectionOptions, 'ca' | 'cert' | 'key'>;

interface Awaited {
  readonly correlationId: number;
  resolve(body: Reader): void;
  reject(failure: CopyFailure): void;
}

function openSocket({ host, port }: Address, tls: Tls | undefined): Socket {
  if (!tls) return connect({ host, port });
  try {
    return connectSecurely({ ...tls, host, port, servername: isIP(host) ? undefined : host });
  } catch (error) {
    throw new CopyFailure('usage', `the TLS certificate or key cannot be used: ${(error as Error).message}`);
  }
}

/** One broker. Each request goes in the newest version that both sides know. */
export class Connection {
  readonly #label: string;
  readonly #socket: Socket;
  readonly #frames = new FrameSplitter(MAX_RESPONSE_BYTES, ProtocolError);
  /** No more than the callers that run side by side. */
  readonly #awaited: Awaited[] = [];
  #versions = new Map<number, { minVersion: number; maxVersion: number }>([
    [ApiVersions.key, { minVersion: 0, maxVersion: 0 }],
  ]);
  #correlationId = 0;
  #cause = 'it closed the connection; check whether it needs TLS or a login';

  /** `side` names the cluster in messages. */
  constructor(side: string, address: Address, tls: Tls | undefined) {
    this.#label = `${side} at ${address.host}:${address.port}`;
    this.#socket = openSocket(address, tls).setNoDelay().setTimeout(SILENCE_MS);
    this.#socket.on('timeout', () => {
      if (this.#awaited.length > 0) this.#socket.destroy(new Error(`it was silent for ${SILENCE_MS / 1000} s`));
    });
    this.#socket.on('data', (chunk) => this.#receive(chunk));
    this.#socket.on('error', (error: NodeJS.ErrnoException) => {
      if (error.code !== 'ECONNRESET') this.#cause = error.message || String(error.code);
    });
    this.#socket.on('close', () => {
      for (const { reject } of this.#awaited.splice(0)) reject(this.#failure());
    });
  }

  get isClosed(): boolean {
    return this.#socket.destroyed;
  }

  async learnVersions(): Promise<void> {
    const response = await this.send(ApiVersions, {});
    check(response, `ask ${this.#label} for its versions`);
    this.#versions = new Map(response.apiKeys.map((range) => [range.apiKey, range]));
  }

  supports(api: Api): boolean {
    return this.#versions.has(api.key);
  }

  /** `newest` is for a request whose later versions have another shape. */
  async send<A extends Api>(
    api: A,
    request: Encodable<A['request']>,
    newest = Number.POSITIVE_INFINITY,
  ): Promise<Decoded<A['response']>> {
    if (this.isClosed) throw this.#failure();
    const codec = codecFor(api, this.#versionOf(api, newest));
    const correlationId = ++this.#correlationId % 2 ** 31;
    this.#socket.write(Buffer.concat(codec.encodeRequest(correlationId, CLIENT_ID, request)));
    const body = await new Promise<Reader>((resolve, reject) => this.#awaited.push({ correlationId, resolve, reject }));
    try {
      return codec.readResponse(body);
    } catch (error) {
      if (!(error instanceof ProtocolError)) throw error;
      throw new CopyFailure('failure', `cannot read the ${api.name} response of ${this.#label}: ${error.message}`);
    }
  }

  close(): void {
    this.#socket.destroy();
  }

  #versionOf(api: Api, newest: number): number {
    const ours = rangeOf(api.versions);
    const theirs = this.#versions.get(api.key);
    const version = Math.min(ours.max, newest, theirs?.maxVersion ?? -1);
    if (theirs && version >= Math.max(ours.min, theirs.minVersion)) return version;
    throw new CopyFailure('failure', `${this.#label} has no version of ${api.name} that this command speaks`);
  }

  #failure(): CopyFailure {
    return new CopyFailure('unreachable', `no answer from ${this.#label}: ${this.#cause}`);
  }

  #receive(chunk: Buffer): void {
    this.#frames.push(chunk);
    try {
      for (let frame = this.#frames.next(); frame; frame = this.#frames.next()) {
        const body = new Reader(frame);
        if (body.int32() !== this.#awaited[0]?.correlationId) throw new ProtocolError('a response came out of turn');
        this.#awaited.shift()?.resolve(body);
      }
    } catch (error) {
      const { message } = error as Error;
      this.#socket.destroy(new Error(`that is not a Kafka port, or it needs TLS (${message})`));
    }
  }
}
