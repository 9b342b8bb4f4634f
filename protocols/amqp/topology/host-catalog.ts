import { isStorageError } from '../../../storage/errors.ts';
import { KeyedQueue } from '../../../storage/keyed-queue.ts';
import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { ABSENT, type MetadataEntry, type MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import type { BrokerView } from '../../handler.ts';
import { ROOT } from './topology-store.ts';
import { NO_DETAILS, updatedDetails, type VirtualHostDetails } from './virtual-host-details.ts';

export const DEFAULT_VIRTUAL_HOST = '/';
const HOSTS = metadataKey(ROOT, 'vhosts');
const DELETED_HOSTS = metadataKey(ROOT, 'deleted-vhosts');

export interface ListedHost {
  readonly name: string;
  readonly details: VirtualHostDetails;
}

const keyOf = (name: string): string => `${HOSTS}/${metadataKey(name)}`;
const markOf = (name: string): string => `${DELETED_HOSTS}/${metadataKey(name)}`;

function listedHost(entry: MetadataEntry): ListedHost {
  const stored = parseJson<{ name: string } & Partial<VirtualHostDetails>>(entry);
  return { name: stored.name, details: updatedDetails(NO_DETAILS, stored) };
}

/**
 * Which virtual hosts exist, as every broker knows it. One commit decides a deletion, by swapping the host's key for a mark.
 * The mark stays until all that was in the host is erased, so its next owner finishes what a crash interrupts.
 */
export class HostCatalog {
  readonly #broker: BrokerView;
  /** By key. */
  readonly #hosts = new Map<string, ListedHost>();
  readonly #turns = new KeyedQueue();

  constructor(broker: BrokerView) {
    this.#broker = broker;
  }

  /** Loads the list, and adds `/` and those of `wanted` that are missing. Returns the way to stop following it. */
  follow(wanted: readonly string[], onListed: (name: string) => void): Promise<() => void> {
    return this.#broker.definitions.follow(HOSTS, {
      load: () => this.#load(wanted),
      refresh: async (key) => {
        const host = await this.#refresh(key);
        if (host) onListed(host.name);
      },
    });
  }

  has(name: string): boolean {
    return this.details(name) !== undefined;
  }

  details(name: string): VirtualHostDetails | undefined {
    return this.#hosts.get(keyOf(name))?.details;
  }

  list(): ListedHost[] {
    return [...this.#hosts.values()];
  }

  /** As `details`, but with a change that this broker has not yet been told of. */
  async read(name: string): Promise<VirtualHostDetails | undefined> {
    if (this.#broker.ownership.isCluster) await this.#refresh(keyOf(name));
    return this.details(name);
  }

  /** The writes take the store of the host's owner, and are followed by `announce`. */
  put(metadata: MetadataStore, name: string, details: VirtualHostDetails): Promise<void> {
    const key = keyOf(name);
    return this.#turns.run(key, async () => {
      await metadata.commit([putJson(key, { name, ...details })]);
      this.#hosts.set(key, { name, details });
    });
  }

  markDeleted(metadata: MetadataStore, name: string): Promise<void> {
    const key = keyOf(name);
    return this.#turns.run(key, async () => {
      await metadata.commit([{ type: 'delete', key }, putJson(markOf(name), { name })]);
      this.#hosts.delete(key);
    });
  }

  unmark(metadata: MetadataStore, name: string): Promise<void> {
    return metadata.commit([{ type: 'delete', key: markOf(name) }]);
  }

  async isMarked(name: string): Promise<boolean> {
    return (await this.#broker.metadata.get(markOf(name))) !== undefined;
  }

  async marked(): Promise<string[]> {
    return (await this.#broker.metadata.list(DELETED_HOSTS)).map((entry) => listedHost(entry).name);
  }

  announce(name: string): Promise<void> {
    return this.#broker.definitions.announce([keyOf(name)]);
  }

  async #load(wanted: readonly string[]): Promise<void> {
    const { metadata, ownership } = this.#broker;
    // A single node spares its first start a write. Brokers must agree on whether `/` has been deleted, so they store it.
    if (!ownership.isCluster) this.#note({ name: DEFAULT_VIRTUAL_HOST, details: NO_DETAILS });
    for (const entry of await metadata.list(HOSTS)) this.#note(listedHost(entry));
    const missing = [...new Set([DEFAULT_VIRTUAL_HOST, ...wanted])].filter((name) => !this.has(name));
    await Promise.all(missing.map((name) => this.#add(name)));
  }

  async #add(name: string): Promise<void> {
    try {
      await this.#broker.metadata.commit([putJson(keyOf(name), { name }, ABSENT)]);
      this.#note({ name, details: NO_DETAILS });
    } catch (error) {
      if (!isStorageError(error, 'VERSION_CONFLICT')) throw error;
      await this.#refresh(keyOf(name));
    }
    await this.announce(name);
  }

  #refresh(key: string): Promise<ListedHost | undefined> {
    return this.#turns.run(key, async () => {
      const entry = await this.#broker.metadata.get(key);
      if (entry) this.#note(listedHost(entry));
      else this.#hosts.delete(key);
      return this.#hosts.get(key);
    });
  }

  #note(host: ListedHost): void {
    this.#hosts.set(keyOf(host.name), host);
  }
}
