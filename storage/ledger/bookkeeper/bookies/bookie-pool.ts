import type { Timer } from '../../../clock.ts';
import type { ZooKeeper } from '../../../zookeeper/zookeeper.ts';
import { type Layout, READ_ONLY } from '../metadata/layout.ts';
import { readFields } from '../metadata/protobuf.ts';
import { Bookie, type BookieSurroundings } from './bookie.ts';
import type { Address } from './network.ts';

const RELIST_MS = 500;
/** For a directory that BookKeeper has yet to make, and that therefore cannot be watched. */
const MISSING_RELIST_MS = 5000;

const ServiceInfoField = { endpoint: 6 } as const;
const EndpointField = { port: 2, host: 3, protocol: 4 } as const;

/** From a `BookieServiceInfoFormat`. Old bookies register with no data, and are found by their ids. */
function advertisedAddress(registration: Buffer): Address | undefined {
  try {
    for (const bytes of readFields(registration).allBytes(ServiceInfoField.endpoint)) {
      const endpoint = readFields(bytes);
      const [host, port] = [endpoint.text(EndpointField.host), endpoint.number(EndpointField.port) ?? 0];
      const isValid = host && port > 0 && port <= 0xffff;
      if (isValid && endpoint.text(EndpointField.protocol) === 'bookie-rpc') return { host, port };
    }
  } catch {
    // The id may still name it, and if not, the bookie is reported as having no address.
  }
  return undefined;
}

/** Every bookie that is registered or that a ledger names. It follows the registrations in ZooKeeper. */
export class BookiePool {
  readonly #zookeeper: ZooKeeper;
  readonly #layout: Layout;
  readonly #surroundings: BookieSurroundings;
  readonly #bookies = new Map<string, Bookie>();
  readonly #relistTimers = new Map<string, Timer>();
  /** Counts each directory's listings, so that one that was overtaken is dropped. */
  readonly #listings = new Map<string, number>();
  #isClosed = false;

  constructor(zookeeper: ZooKeeper, layout: Layout, surroundings: BookieSurroundings) {
    this.#zookeeper = zookeeper;
    this.#layout = layout;
    this.#surroundings = surroundings;
  }

  async start(): Promise<void> {
    await Promise.all([this.#follow(this.#layout.writableBookies), this.#follow(this.#layout.readOnlyBookies)]);
  }

  get all(): Bookie[] {
    return [...this.#bookies.values()];
  }

  get(id: string): Bookie {
    let bookie = this.#bookies.get(id);
    if (!bookie) {
      bookie = new Bookie(id, this.#surroundings);
      this.#bookies.set(id, bookie);
      if (this.#isClosed) bookie.close();
    }
    return bookie;
  }

  /** Those that have joined the cluster and were not decommissioned, running or not. */
  async members(): Promise<Bookie[]> {
    const ids = (await this.#zookeeper.children(this.#layout.cookies)) ?? [];
    return ids.map((id) => this.get(id));
  }

  close(): void {
    this.#isClosed = true;
    for (const timer of this.#relistTimers.values()) timer.cancel();
    for (const bookie of this.#bookies.values()) bookie.close();
  }

  async #follow(directory: string): Promise<void> {
    if (this.#isClosed) return;
    this.#relistTimers.get(directory)?.cancel();
    const listing = (this.#listings.get(directory) ?? 0) + 1;
    this.#listings.set(directory, listing);
    const isLatest = (): boolean => !this.#isClosed && this.#listings.get(directory) === listing;
    const again = (): void => {
      if (isLatest()) void this.#follow(directory);
    };
    const againAfter = (delayMs: number): void => {
      if (isLatest()) this.#relistTimers.set(directory, this.#surroundings.clock.setTimer(delayMs, again));
    };
    try {
      const names = await this.#zookeeper.children(directory, again);
      const ids = new Set(names?.filter((name) => name !== READ_ONLY));
      await Promise.all([...ids].map((id) => this.#locate(this.get(id), directory)));
      if (!names) againAfter(MISSING_RELIST_MS);
      if (!isLatest() || directory !== this.#layout.writableBookies) return;
      for (const bookie of this.#bookies.values()) bookie.setOffered(ids.has(bookie.id));
    } catch (err) {
      this.#surroundings.logger.debug({ err, directory }, 'could not list the bookies; trying again');
      againAfter(RELIST_MS);
    }
  }

  /** Any bookie may have registered anew, somewhere else, while the connection to its old host still looks open. */
  async #locate(bookie: Bookie, directory: string): Promise<void> {
    const registration = await this.#zookeeper.get(`${directory}/${bookie.id}`);
    bookie.address = (registration && advertisedAddress(registration.data)) ?? bookie.address;
  }
}
