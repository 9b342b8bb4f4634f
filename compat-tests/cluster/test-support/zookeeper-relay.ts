import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Socket } from 'node:net';
import { Frames } from '../../../storage/frames.ts';
import { MAX_REPLY_BYTES } from '../../../storage/zookeeper/connection.ts';
import { LOOPBACK } from '../../peers/loopback.ts';

export const MULTI = 14;
export const SET_DATA = 5;

/** `delay` cuts the client off at once, and lets the request reach the server a moment later. */
export type Fate = 'pass' | 'lose request' | 'delay' | 'lose reply' | 'halve reply';
const DELAY_MS = 5;

function framed(frame: Buffer): Buffer {
  const length = Buffer.alloc(4);
  length.writeUInt32BE(frame.length);
  return Buffer.concat([length, frame]);
}

/** Stands between clients and a ZooKeeper server, and cuts the connection at a chosen request. */
export class ZooKeeperRelay {
  /** Asked for each request after the handshake, with its type. */
  fateOf: (type: number) => Fate = () => 'pass';
  readonly #server = createServer({ noDelay: true }, (client) => this.#relay(client));
  readonly #sockets = new Set<Socket>();
  readonly #target: URL;
  #state: 'open' | 'refusing' | 'frozen' = 'open';

  private constructor(target: string) {
    this.#target = new URL(`tcp://${target}`);
  }

  static async start(t, target: string): Promise<ZooKeeperRelay> {
    const relay = new ZooKeeperRelay(target);
    await once(relay.#server.listen(0, LOOPBACK), 'listening');
    t.teardown(() => {
      relay.refuse();
      relay.#server.close();
    });
    return relay;
  }

  get address(): string {
    return `${LOOPBACK}:${(this.#server.address() as AddressInfo).port}`;
  }

  refuse(): void {
    this.#state = 'refusing';
    for (const socket of this.#sockets) socket.destroy();
  }

  /** Connections stay open, and whatever is sent on them is lost. */
  freeze(): void {
    this.#state = 'frozen';
  }

  mend(): void {
    this.refuse();
    this.#state = 'open';
  }

  #relay(client: Socket): void {
    if (this.#state === 'refusing') return void client.destroy();
    const server = connect({ host: this.#target.hostname, port: Number(this.#target.port), noDelay: true });
    for (const socket of [client, server]) {
      this.#sockets.add(socket);
      socket.on('error', () => {}).on('close', () => this.#sockets.delete(socket));
    }
    const [requests, replies] = [new Frames(MAX_REPLY_BYTES), new Frames(MAX_REPLY_BYTES)];
    let doomed: { xid: number; fate: Fate } | undefined;
    let isHandshake = true;
    server.on('close', () => client.end());
    client.on('close', () => doomed?.fate === 'delay' || server.destroy());
    client.on('data', (chunk) => {
      for (const frame of requests.push(chunk)) {
        if (this.#state === 'frozen' || client.destroyed) return;
        const fate = isHandshake || doomed ? 'pass' : this.fateOf(frame.readInt32BE(4));
        isHandshake = false;
        if (fate !== 'pass') doomed = { xid: frame.readInt32BE(), fate };
        if (fate === 'delay') setTimeout(() => server.end(framed(frame)), DELAY_MS);
        if (fate === 'delay' || fate === 'lose request') client.destroy();
        else server.write(framed(frame));
      }
    });
    server.on('data', (chunk) => {
      for (const frame of replies.push(chunk)) {
        if (this.#state === 'frozen' || !client.writable) return;
        if (frame.readInt32BE() !== doomed?.xid) client.write(framed(frame));
        else client.end(framed(frame).subarray(0, doomed.fate === 'halve reply' ? frame.length >> 1 : 0));
      }
    });
  }
}
