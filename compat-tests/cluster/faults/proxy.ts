import { once } from 'node:events';
import { readdirSync, readFileSync, readlinkSync } from 'node:fs';
import { type AddressInfo, connect, createServer, type Server, type Socket } from 'node:net';
import type { Address } from '../../peers/bookie.ts';
import { LOOPBACK } from '../../peers/loopback.ts';

/** `black hole`: nothing passes, not even a close, until the link is mended. `reset`: connections fail at once. */
export type CutKind = 'black hole' | 'reset';

interface Cut {
  kind: CutKind;
  /** Only this process's connections are cut. By default all are. */
  pid: number | undefined;
}

/** Whether a process holds the loopback connection from one port to another. Linux only. */
function holdsConnection(pid: number, fromPort: number, toPort: number): boolean {
  const [from, to] = [fromPort, toPort].map((port) => `:${port.toString(16).toUpperCase().padStart(4, '0')}`);
  const rows = readFileSync('/proc/net/tcp', 'latin1').split('\n');
  const row = rows
    .map((line) => line.trim().split(/\s+/))
    .find((one) => one[1]?.endsWith(`${from}`) && one[2]?.endsWith(`${to}`));
  const unlessGone = <T>(look: () => T): T | undefined => {
    try {
      return look();
    } catch {
      return undefined;
    }
  };
  const descriptors = unlessGone(() => readdirSync(`/proc/${pid}/fd`)) ?? [];
  return descriptors.some(
    (name) => unlessGone(() => readlinkSync(`/proc/${pid}/fd/${name}`)) === `socket:[${row?.[9]}]`,
  );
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
      this.#apply(passage);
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

  cut(kind: CutKind, pid?: number): void {
    this.#cut = { kind, pid };
    for (const passage of this.#passages) this.#apply(passage);
  }

  mend(): void {
    this.#cut = undefined;
    for (const passage of this.#passages) this.#apply(passage);
  }

  close(): void {
    this.#server.close();
    for (const passage of this.#passages) passage.reset();
  }

  #apply(passage: Passage): void {
    const cut = this.#cut;
    const isSpared = cut?.pid !== undefined && !holdsConnection(cut.pid, passage.client.remotePort ?? 0, this.port);
    if (!cut || isSpared) passage.flow();
    else if (cut.kind === 'reset') passage.reset();
    else passage.hold();
  }
}
