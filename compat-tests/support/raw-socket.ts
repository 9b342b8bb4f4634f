import { once } from 'node:events';
import { connect, type Socket } from 'node:net';
import { eventually } from './eventually.ts';

const PATIENCE = { timeoutMs: 20_000, intervalMs: 1 };

/** A TCP connection read in exact lengths, for sending what no client library would. */
export class RawSocket {
  readonly #socket: Socket;
  #unread = Buffer.alloc(0);

  private constructor(socket: Socket) {
    this.#socket = socket;
    socket.on('data', (chunk) => {
      this.#unread = Buffer.concat([this.#unread, chunk]);
    });
    // A reset is one of the ways in which a broker hangs up. It shows as the close that follows.
    socket.on('error', () => {});
  }

  /** `hostAndPort` is such as `127.0.0.1:9092`. */
  static async open(hostAndPort: string): Promise<RawSocket> {
    const { hostname, port } = new URL(`tcp://${hostAndPort}`);
    const socket = connect({ host: hostname, port: Number(port), noDelay: true });
    await once(socket, 'connect');
    return new RawSocket(socket);
  }

  write(...parts: Buffer[]): void {
    this.#socket.write(Buffer.concat(parts));
  }

  /** Sends each byte in a packet of its own. */
  async trickle(bytes: Buffer): Promise<void> {
    for (const byte of bytes) await new Promise((resolve) => this.#socket.write(Buffer.of(byte), resolve));
  }

  async read(length: number): Promise<Buffer> {
    await eventually(() => this.#unread.length >= length || this.#socket.closed, `${length} bytes`, PATIENCE);
    if (this.#unread.length < length) throw new Error('The broker closed the connection');
    const bytes = this.#unread.subarray(0, length);
    this.#unread = this.#unread.subarray(length);
    return bytes;
  }

  /** Waits for the broker to hang up, and returns whatever it sent that was not read. */
  async closed(): Promise<Buffer> {
    await eventually(() => this.#socket.closed, 'the broker to close the connection', PATIENCE);
    return this.#unread;
  }

  /** Stops sending and goes on reading. */
  end(): void {
    this.#socket.end();
  }

  destroy(): void {
    this.#socket.destroy();
  }
}

export function int32(value: number): Buffer {
  const bytes = Buffer.alloc(4);
  bytes.writeInt32BE(value);
  return bytes;
}
