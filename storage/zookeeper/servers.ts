import { randomInt } from 'node:crypto';

const DEFAULT_PORT = 2181;
const ADDRESS = /^(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::(\d{1,5}))?$/;

export interface Server {
  readonly host: string;
  readonly port: number;
}

function parseServer(text: string): Server {
  const [, bracketed, plain, digits] = ADDRESS.exec(text.trim()) ?? [];
  const host = bracketed ?? plain;
  const port = Number(digits ?? DEFAULT_PORT);
  if (host === undefined || port < 1 || port > 65_535) {
    throw new RangeError(`${JSON.stringify(text)} is not a ZooKeeper server: write HOST or HOST:PORT, with no path`);
  }
  return { host, port };
}

/** The servers of an ensemble in turn, from a random one, so that brokers spread over them. */
export class Servers {
  readonly #servers: readonly Server[];
  #index: number;

  /** `hosts` is a list such as `zk1:2181,zk2,[::1]:2182`. */
  constructor(hosts: string) {
    this.#servers = hosts.split(',').map(parseServer);
    this.#index = randomInt(this.#servers.length);
  }

  get count(): number {
    return this.#servers.length;
  }

  next(): Server {
    this.#index = (this.#index + 1) % this.#servers.length;
    return this.#servers[this.#index] as Server;
  }
}
