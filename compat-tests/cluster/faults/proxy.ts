import { once } from 'node:events';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import type { Address } from '../../peers/bookie.ts';
import { LOOPBACK } from '../../peers/loopback.ts';
import { localPortsOf } from './local-ports.ts';

/** `black hole`: nothing passes, not even a close, until the link is mended. `reset`: connections fail at once. */
export type CutKind = 'black hole' | 'reset';

interface Cut {
  kind: CutKind;
  /** Given a connection's own port, whether it is among those that are cut. */
  applies(clientPort: number): Promise<boolean>;
}

/** One connection through the proxy. While it is held, bytes and closes wait, as TCP would make them. */
class Passage {
  readonly client: Socket;
  readonly #target: Address;
  #server: Socket | undefined;
  #isHeld = true;

  constructor(client: Socket, target: Address) {
    this.client = client;
    this.#target = target;
    this.#watch(client);
  }

  get isOver(): boolean {
    return this.client.destroyed && (this.#server?.destroyed ?? true);
  }

  flow(): void {
    if (!this.#isHeld) return;
    this.#isHeld = false;
    if (this.client.destroyed || this.#server?.destroyed) {
      this.reset();
      return;
    }
    this.#server ??= this.#watch(connect({ ...this.#target, noDelay: true, allowHalfOpen: true }));
    this.client.pipe(this.#server).pipe(this.client);
  }

  hold(): void {
    this.#isHeld = true;
    for (const socket of [this.client, this.#server]) socket?.unpipe().pause();
  }

  reset(): void {
    for (const socket of [this.client, this.#server]) {
      if (socket?.readyState === 'open') socket.resetAndDestroy();
      else socket?.destroy();
    }
  }

  #watch(socket: Socket): Socket {
    return socket.on('error', () => {
      if (!this.#isHeld) this.reset();
    });
  }
}

/** A TCP link on loopback that can be cut. */
export class TcpProxy {
  readonly #server: Server;
  readonly #passages = new Set<Passage>();
  #cut: Cut | undefined;

  private constructor(target: Address) {
    this.#server = createServer({ noDelay: true, allowHalfOpen: true }, (client) => {
      for (const passage of this.#passages) if (passage.isOver) this.#passages.delete(passage);
      const passage = new Passage(client, target);
      this.#passages.add(passage);
      void this.#apply(passage);
    });
  }

  static async start(target: Address, port = 0): Promise<TcpProxy> {
    const proxy = new TcpProxy(target);
    await once(proxy.#server.listen(port, LOOPBACK), 'listening');
    return proxy;
  }

  get port(): number {
    return (this.#server.address() as AddressInfo).port;
  }

  /** Cuts every connection, or only those of one process. */
  async cut(kind: CutKind, pid?: number): Promise<void> {
    this.#cut = { kind, applies: async (port) => pid === undefined || (await localPortsOf(pid)).has(port) };
    await Promise.all([...this.#passages].map((passage) => this.#apply(passage)));
  }

  mend(): void {
    this.#cut = undefined;
    for (const passage of this.#passages) passage.flow();
  }

  close(): void {
    this.#server.close();
    for (const passage of this.#passages) passage.reset();
  }

  async #apply(passage: Passage): Promise<void> {
    const cut = this.#cut;
    const isCut = cut && (await cut.applies(passage.client.remotePort ?? 0));
    if (cut !== this.#cut) return;
    if (!cut || !isCut) passage.flow();
    else if (cut.kind === 'reset') passage.reset();
    else passage.hold();
  }
}
