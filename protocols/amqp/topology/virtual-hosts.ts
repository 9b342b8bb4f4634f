import type { PeerMethod } from '../../../broker/peers.ts';
import type { BrokerView } from '../../handler.ts';
import { Churn } from '../churn.ts';
import { AppendScheduler } from '../queues/append-scheduler.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { BundleHosts, type HostSurroundings, type Resident } from './bundle-hosts.ts';
import { HostCatalog } from './host-catalog.ts';
import { notServedHere } from './tenure-view.ts';
import { ownershipKeyOf, type VirtualHost } from './virtual-host.ts';
import { NO_DETAILS, updatedDetails, type VirtualHostDetails } from './virtual-host-details.ts';

/** What `connection.open` can name. */
const MAX_NAME_BYTES = 255;
const QUEUE_TYPES = ['classic', 'quorum', 'stream'];

const CREATE: PeerMethod<{ name: string; changes: Partial<VirtualHostDetails> }, void> = {
  name: 'amqp.create-vhost',
  isRepeatable: true,
};
const DELETE: PeerMethod<{ name: string }, boolean> = { name: 'amqp.delete-vhost' };

/** The details after these changes. Refuses a name or a queue type that cannot be used. */
export function checkedDetails(
  name: string,
  current: VirtualHostDetails,
  changes: Partial<VirtualHostDetails>,
): VirtualHostDetails {
  const details = updatedDetails(current, changes);
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw preconditionFailed(`a vhost's name must have 1 to ${MAX_NAME_BYTES} bytes`);
  }
  if (!QUEUE_TYPES.includes(details.defaultQueueType)) {
    throw preconditionFailed(`unsupported queue type '${details.defaultQueueType}'`);
  }
  return details;
}

/** All virtual hosts. Every broker lists them, and each is open only on the owner of its bundle. */
export class VirtualHosts {
  readonly churn = new Churn();
  readonly catalog: HostCatalog;
  readonly #broker: BrokerView;
  readonly #residents: Resident[] = [];
  readonly #surroundings: HostSurroundings;
  readonly #bundles = new Map<number, BundleHosts>();
  readonly #unwatch: (() => void)[] = [];

  constructor(broker: BrokerView) {
    this.#broker = broker;
    this.catalog = new HostCatalog(broker);
    const scheduler = new AppendScheduler(broker.backpressure);
    this.#surroundings = { broker, catalog: this.catalog, scheduler, churn: this.churn, residents: this.#residents };
  }

  /** With no residents. */
  static async open(broker: BrokerView, wanted: readonly string[]): Promise<VirtualHosts> {
    const hosts = new VirtualHosts(broker);
    await hosts.start(wanted);
    return hosts;
  }

  /** It hears nothing of the hosts that are open already. */
  addResident(resident: Resident): void {
    this.#residents.push(resident);
  }

  /** Creates `/` and those of `wanted` that are missing. A single node has opened every host when this resolves. */
  async start(wanted: readonly string[]): Promise<void> {
    const { ownership, peers } = this.#broker;
    const onListed = (name: string): void => this.#bundles.get(this.bundleOf(name))?.keepSettling(name);
    this.#unwatch.push(await this.catalog.follow(wanted, onListed));
    peers.serve(CREATE, async ({ name, changes }) => {
      await this.#hostsOf(name).create(name, changes);
      await this.catalog.announce(name);
    });
    peers.serve(DELETE, async ({ name }) => this.#hostsOf(name).delete(name));
    if (!ownership.isCluster) return this.#openAll();
    this.#unwatch.push(
      ownership.addTenant({
        acquired: (bundle) => this.#acquire(bundle),
        release: (bundle) => this.#release(bundle),
        costOfMoving: (bundle) =>
          [...(this.#bundles.get(bundle)?.open.values() ?? [])].reduce((sum, host) => sum + host.connectionCount, 0),
      }),
    );
  }

  bundleOf(name: string): number {
    return this.#broker.ownership.bundleOf(ownershipKeyOf(name));
  }

  isOwned(name: string): boolean {
    return this.#broker.ownership.owns(this.bundleOf(name));
  }

  /** Only if it is open on this broker. */
  get(name: string): VirtualHost | undefined {
    return this.#bundles.get(this.bundleOf(name))?.open.get(name);
  }

  /** Those that are open on this broker. */
  list(): VirtualHost[] {
    return this.catalog.list().flatMap(({ name }) => this.get(name) ?? []);
  }

  /** Waits for the host to open. Undefined if there is none. Fails with `NOT_OWNER` if it is for another broker to say. */
  async opened(name: string): Promise<VirtualHost | undefined> {
    return this.get(name) ?? this.#hostsOf(name).settle(name);
  }

  /** Creates the host or, if it exists, changes those of its details that are given. Resolves to it if it is open here. */
  async create(name: string, changes: Partial<VirtualHostDetails> = {}): Promise<VirtualHost | undefined> {
    checkedDetails(name, NO_DETAILS, changes);
    await this.#broker.peers.callOwner(this.bundleOf(name), CREATE, { name, changes });
    return this.get(name);
  }

  /** Erases the host with all that is in it. Resolves to whether there was one. */
  async delete(name: string): Promise<boolean> {
    return this.catalog.has(name) && this.#broker.peers.callOwner(this.bundleOf(name), DELETE, { name });
  }

  async stop(): Promise<void> {
    for (const unwatch of this.#unwatch.splice(0)) unwatch();
    await Promise.all([...this.#bundles.keys()].map((bundle) => this.#release(bundle)));
  }

  #hostsOf(name: string): BundleHosts {
    const hosts = this.#bundles.get(this.bundleOf(name));
    if (!hosts) throw notServedHere(this.bundleOf(name));
    return hosts;
  }

  async #openAll(): Promise<void> {
    const { ownership, users } = this.#broker;
    for (let bundle = 0; bundle < ownership.bundleCount; bundle++) {
      this.#bundles.set(bundle, new BundleHosts(bundle, this.#surroundings));
    }
    try {
      const names = [...(await this.catalog.marked()), ...this.catalog.list().map(({ name }) => name)];
      await Promise.all(names.map((name) => this.opened(name)));
      // Permissions can have been set while their host was being deleted.
      await users.forgetVirtualHosts((name) => !this.catalog.has(name));
    } catch (error) {
      await this.stop();
      throw error;
    }
  }

  #acquire(bundle: number): void {
    const hosts = new BundleHosts(bundle, this.#surroundings);
    const isOfBundle = (name: string): boolean => this.bundleOf(name) === bundle;
    this.#bundles.set(bundle, hosts);
    for (const { name } of this.catalog.list()) if (isOfBundle(name)) hosts.keepSettling(name);
    hosts.finishDeletions(isOfBundle);
  }

  async #release(bundle: number): Promise<void> {
    const hosts = this.#bundles.get(bundle);
    this.#bundles.delete(bundle);
    await hosts?.release();
  }
}
