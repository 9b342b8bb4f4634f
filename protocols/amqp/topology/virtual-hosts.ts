import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { Churn } from '../churn.ts';
import { AppendScheduler } from '../queues/append-scheduler.ts';
import { preconditionFailed } from '../wire/errors.ts';
import { ROOT } from './topology-store.ts';
import { VirtualHost } from './virtual-host.ts';
import { NO_DETAILS, type VirtualHostDetails } from './virtual-host-details.ts';

const DEFAULT_VIRTUAL_HOST = '/';
const HOSTS = 'vhosts';
const DELETED_HOSTS = 'deleted-vhosts';
/** What `connection.open` can name. */
const MAX_NAME_BYTES = 255;
const QUEUE_TYPES = ['classic', 'quorum', 'stream'];

type StoredHost = { readonly name: string } & Partial<VirtualHostDetails>;
type Listener = (host: VirtualHost) => void | Promise<void>;

function updated(current: VirtualHostDetails, changes: Partial<VirtualHostDetails>): VirtualHostDetails {
  const { description = current.description, tags = current.tags } = changes;
  return { description, tags, defaultQueueType: changes.defaultQueueType ?? current.defaultQueueType };
}

/** The details after these changes. Refuses a name or a queue type that cannot be used. */
export function checkedDetails(
  name: string,
  current: VirtualHostDetails,
  changes: Partial<VirtualHostDetails>,
): VirtualHostDetails {
  const details = updated(current, changes);
  if (name === '' || Buffer.byteLength(name) > MAX_NAME_BYTES) {
    throw preconditionFailed(`a vhost's name must have 1 to ${MAX_NAME_BYTES} bytes`);
  }
  if (!QUEUE_TYPES.includes(details.defaultQueueType)) {
    throw preconditionFailed(`unsupported queue type '${details.defaultQueueType}'`);
  }
  return details;
}

/**
 * All virtual hosts. One commit decides a deletion, by swapping the host's key for a mark. The mark stays until all
 * that was in the host is erased, so the next start finishes what a crash interrupts.
 */
export class VirtualHosts {
  readonly churn = new Churn();
  readonly #broker: BrokerView;
  readonly #scheduler: AppendScheduler;
  readonly #hosts = new Map<string, VirtualHost>();
  readonly #changes = new SerialQueue();
  readonly #listeners: Listener[] = [];

  private constructor(broker: BrokerView) {
    this.#broker = broker;
    this.#scheduler = new AppendScheduler(broker.backpressure);
  }

  /** Loads the stored hosts, and creates `/` and those of `wanted` that are missing. */
  static async open(broker: BrokerView, wanted: readonly string[]): Promise<VirtualHosts> {
    const hosts = new VirtualHosts(broker);
    for (const { name } of await hosts.#stored(DELETED_HOSTS)) await hosts.#finishDeletion(await hosts.#load({ name }));
    const stored = new Map<string, StoredHost>([[DEFAULT_VIRTUAL_HOST, { name: DEFAULT_VIRTUAL_HOST }]]);
    for (const each of await hosts.#stored(HOSTS)) stored.set(each.name, each);
    const added = [...new Set(wanted)].filter((name) => !stored.has(name)).map((name) => ({ name }));
    await Promise.all(added.map((each) => hosts.#store(each)));
    const loaded = await Promise.all([...stored.values(), ...added].map((each) => hosts.#load(each)));
    for (const host of loaded) hosts.#serve(host);
    return hosts;
  }

  get(name: string): VirtualHost | undefined {
    return this.#hosts.get(name);
  }

  list(): VirtualHost[] {
    return [...this.#hosts.values()];
  }

  /** Creates the host or, if it exists, changes those of its details that are given. */
  create(name: string, changes: Partial<VirtualHostDetails> = {}): Promise<VirtualHost> {
    return this.#changes.run(async () => {
      const existing = this.#hosts.get(name);
      const details = checkedDetails(name, existing?.details ?? NO_DETAILS, changes);
      // An earlier host of this name may have failed to be erased, and must not show through.
      const mark = await this.#broker.metadata.get(metadataKey(ROOT, DELETED_HOSTS, name));
      if (mark) await this.#finishDeletion(await this.#load({ name }));
      await this.#store({ name, ...details });
      const host = existing ?? (await this.#load({ name }));
      host.details = details;
      if (!existing) this.#serve(host);
      return host;
    });
  }

  /** Erases the host with all that is in it. Resolves to whether there was one. */
  delete(name: string): Promise<boolean> {
    return this.#changes.run(async () => {
      const host = this.#hosts.get(name);
      if (!host) return false;
      await this.#broker.metadata.commit([
        { type: 'delete', key: metadataKey(ROOT, HOSTS, name) },
        putJson(metadataKey(ROOT, DELETED_HOSTS, name), { name }),
      ]);
      this.#hosts.delete(name);
      try {
        await Promise.all(this.#listeners.map(async (listener) => listener(host)));
      } finally {
        await this.#finishDeletion(host);
      }
      return true;
    });
  }

  /** Called once a deletion is decided. The host is erased after what the listener returns has settled. */
  onDeleted(listener: Listener): void {
    this.#listeners.push(listener);
  }

  async stop(): Promise<void> {
    await this.#changes.drained();
    await Promise.all(this.list().map((host) => host.stop()));
  }

  async #stored(kind: string): Promise<StoredHost[]> {
    return (await this.#broker.metadata.list(metadataKey(ROOT, kind))).map((entry) => parseJson<StoredHost>(entry));
  }

  #store(host: StoredHost): Promise<void> {
    return this.#broker.metadata.commit([putJson(metadataKey(ROOT, HOSTS, host.name), host)]);
  }

  async #load(stored: StoredHost): Promise<VirtualHost> {
    const host = new VirtualHost(stored.name, this.#broker, this.#scheduler, this.churn);
    host.details = updated(NO_DETAILS, stored);
    await host.load();
    return host;
  }

  #serve(host: VirtualHost): void {
    this.#hosts.set(host.name, host);
    host.start();
  }

  async #finishDeletion(host: VirtualHost): Promise<void> {
    await host.erase();
    await this.#broker.metadata.commit([{ type: 'delete', key: metadataKey(ROOT, DELETED_HOSTS, host.name) }]);
  }
}
