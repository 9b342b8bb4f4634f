import type { Timer } from '../../../storage/clock.ts';
import { KeyedQueue } from '../../../storage/keyed-queue.ts';
import type { BrokerView } from '../../handler.ts';
import type { Churn } from '../churn.ts';
import type { AppendScheduler } from '../queues/append-scheduler.ts';
import type { HostCatalog } from './host-catalog.ts';
import { notServedHere, tenureView } from './tenure-view.ts';
import { VirtualHost } from './virtual-host.ts';
import { NO_DETAILS, updatedDetails, type VirtualHostDetails } from './virtual-host-details.ts';

const RETRY_MS = 1000;

/** Something that lives in each open virtual host, such as its forwarders or its clients. */
export interface Resident {
  /** The host is loaded, and starts straight afterwards. A failure closes it again. */
  open?(host: VirtualHost): Promise<void>;
  /** Comes before the host stops, and for the last resident first. It must not wait for a client or another broker. */
  close?(host: VirtualHost, isDeleted: boolean): Promise<void>;
  /** Deletes what it has stored for a host that is closed, or was never opened. After a failure it is called again. */
  erase?(host: VirtualHost): Promise<void>;
}

export interface HostSurroundings {
  readonly broker: BrokerView;
  readonly catalog: HostCatalog;
  readonly scheduler: AppendScheduler;
  readonly churn: Churn;
  readonly residents: readonly Resident[];
}

/** The virtual hosts of one bundle, for one tenure of it. What happens to one name takes turns. */
export class BundleHosts {
  /** Those that take clients. */
  readonly open = new Map<string, VirtualHost>();
  readonly #bundle: number;
  readonly #surroundings: HostSurroundings;
  readonly #broker: BrokerView;
  readonly #turns = new KeyedQueue();
  /** By the name of a host, or by none for the search for unfinished deletions. */
  readonly #retries = new Map<string | undefined, Timer>();
  #isReleased = false;

  constructor(bundle: number, surroundings: HostSurroundings) {
    this.#bundle = bundle;
    this.#surroundings = surroundings;
    this.#broker = tenureView(surroundings.broker, bundle);
  }

  /** Finishes any deletion under this name, and opens the host if there is one. */
  settle(name: string): Promise<VirtualHost | undefined> {
    return this.#inTurn(name, () => this.#settle(name));
  }

  /** As `settle`, until it succeeds. */
  keepSettling(name: string): void {
    this.#keepTrying(name, () => this.settle(name));
  }

  finishDeletions(isOfBundle: (name: string) => boolean): void {
    this.#keepTrying(undefined, async () => {
      for (const name of await this.#surroundings.catalog.marked()) if (isOfBundle(name)) this.keepSettling(name);
    });
  }

  create(name: string, changes: Partial<VirtualHostDetails>): Promise<void> {
    return this.#inTurn(name, async () => {
      // An earlier host of this name may have failed to be erased, and must not show through.
      const existing = await this.#settle(name);
      const details = updatedDetails(existing?.details ?? NO_DETAILS, changes);
      await this.#surroundings.catalog.put(this.#broker.metadata, name, details);
      if (existing) existing.details = details;
      else await this.#open(name, details);
    });
  }

  delete(name: string): Promise<boolean> {
    return this.#inTurn(name, async () => {
      const { catalog } = this.#surroundings;
      if (!(await catalog.read(name))) return false;
      await catalog.markDeleted(this.#broker.metadata, name);
      try {
        await this.#erase(name);
      } catch (error) {
        if (!this.#broker.ownership.isCluster) throw error;
        // It is decided, and this broker or the next owner will finish it.
        this.keepSettling(name);
      }
      return true;
    });
  }

  async release(): Promise<void> {
    this.#isReleased = true;
    for (const timer of this.#retries.values()) timer.cancel();
    const hosts = [...this.open.values()];
    this.open.clear();
    for (const host of hosts) host.isClosing = true;
    const closings = hosts.map((host) => this.#turns.run(host.name, () => this.#close(host)));
    await Promise.allSettled([...closings, this.#turns.drained()]);
    await Promise.all(closings);
  }

  #inTurn<Result>(name: string, work: () => Promise<Result>): Promise<Result> {
    return this.#turns.run(name, async () => {
      this.#checkHeld();
      return work();
    });
  }

  #checkHeld(): void {
    if (this.#isReleased) throw notServedHere(this.#bundle);
  }

  #keepTrying(virtualHost: string | undefined, work: () => Promise<unknown>): void {
    const { logger, livenessClock } = this.#broker;
    work().catch((err: unknown) => {
      if (this.#isReleased || this.#retries.has(virtualHost)) return;
      logger.warn({ virtualHost, err }, 'could not open or erase a virtual host; trying again');
      const retry = (): void => {
        this.#retries.delete(virtualHost);
        this.#keepTrying(virtualHost, work);
      };
      this.#retries.set(virtualHost, livenessClock.setTimer(RETRY_MS, retry));
    });
  }

  async #settle(name: string): Promise<VirtualHost | undefined> {
    // Only its owner changes a host that exists.
    if (this.open.has(name)) return this.open.get(name);
    const { catalog } = this.#surroundings;
    const [details, isMarked] = await Promise.all([catalog.read(name), catalog.isMarked(name)]);
    if (isMarked) await this.#erase(name);
    return details && this.#open(name, details);
  }

  async #open(name: string, details: VirtualHostDetails): Promise<VirtualHost> {
    const host = await this.#load(name);
    host.details = details;
    try {
      this.#checkHeld();
      for (const resident of this.#surroundings.residents) await resident.open?.(host);
      this.#checkHeld();
    } catch (error) {
      await this.#close(host);
      throw error;
    }
    // Last, because a second attempt would find the messages that the first had claimed still held.
    host.start();
    this.open.set(name, host);
    return host;
  }

  async #load(name: string): Promise<VirtualHost> {
    const host = new VirtualHost(name, this.#broker, this.#surroundings.scheduler, this.#surroundings.churn);
    try {
      await host.load();
      return host;
    } catch (error) {
      await host.stop();
      throw error;
    }
  }

  async #close(host: VirtualHost): Promise<void> {
    try {
      await this.#evict(host, false);
    } finally {
      await host.stop();
    }
  }

  async #evict(host: VirtualHost, isDeleted: boolean): Promise<void> {
    host.isClosing = true;
    for (const resident of this.#surroundings.residents.toReversed()) await resident.close?.(host, isDeleted);
  }

  async #erase(name: string): Promise<void> {
    const { catalog, residents } = this.#surroundings;
    // One that `release` has taken out is still running, and is for the next owner to erase.
    this.#checkHeld();
    const host = this.open.get(name) ?? (await this.#load(name));
    this.open.delete(name);
    try {
      await this.#evict(host, true);
      for (const resident of residents) await resident.erase?.(host);
      await host.erase();
    } finally {
      await host.stop();
    }
    // First, or another broker could still grant a permission that a later host of this name would inherit.
    await catalog.announce(name);
    await this.#broker.users.forgetVirtualHosts((each) => each === name);
    await catalog.unmark(this.#broker.metadata, name);
  }
}
