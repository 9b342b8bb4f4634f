import { parseJson } from '../../storage/metadata/json.ts';
import type { MetadataEntry, MetadataStore } from '../../storage/metadata/metadata-store.ts';
import type { Spread } from './balance.ts';
import type { Followers } from './followers.ts';
import { BROKERS, type BrokerRecord, EPOCHS, numberIn, OWNERS, type OwnerRecord } from './records.ts';

const NEVER_OWNED = -1;

/** Which brokers there are and what they own, as the metadata last said. */
export class Directory {
  readonly brokers = new Map<number, BrokerRecord>();
  /** By bundle. */
  readonly owners = new Map<number, OwnerRecord>();
  readonly #metadata: MetadataStore;
  /** By bundle: the highest epoch heard of, from the metadata or from a peer. */
  readonly #epochs: number[];
  readonly #listeners = new Set<() => void>();

  private constructor(metadata: MetadataStore, bundleCount: number) {
    this.#metadata = metadata;
    this.#epochs = new Array<number>(bundleCount).fill(NEVER_OWNED);
  }

  static async open(metadata: MetadataStore, followers: Followers, bundleCount: number): Promise<Directory> {
    const directory = new Directory(metadata, bundleCount);
    await directory.#mirror(followers, BROKERS, directory.brokers, () => {});
    await directory.#mirror(followers, OWNERS, directory.owners, ({ bundle, epoch }) =>
      directory.noteEpoch(bundle, epoch),
    );
    await directory.readEpochs();
    return directory;
  }

  get spread(): Spread {
    return {
      brokerIds: [...this.brokers.values()].filter(({ isLeaving }) => !isLeaving).map(({ id }) => id),
      ownerIds: this.#epochs.map((_, bundle) => this.owners.get(bundle)?.brokerId),
    };
  }

  /** Undefined if the bundle has never had an owner. */
  epochOf(bundle: number): number | undefined {
    return this.#epochs[bundle] === NEVER_OWNED ? undefined : this.#epochs[bundle];
  }

  noteEpoch(bundle: number, epoch: number): void {
    if (epoch > (this.#epochs[bundle] as number)) this.#epochs[bundle] = epoch;
  }

  /** Watching the owners can miss one that came and went. */
  async readEpochs(): Promise<void> {
    for (const { key, version } of await this.#metadata.list(EPOCHS)) this.noteEpoch(numberIn(key), version - 1);
  }

  onChange(listener: () => void): () => void {
    this.#listeners.add(listener);
    return () => this.#listeners.delete(listener);
  }

  /** Also for this broker's own changes of mind, which come before the metadata's. */
  changed(): void {
    for (const listener of [...this.#listeners]) listener();
  }

  async #mirror<T>(
    followers: Followers,
    parent: string,
    into: Map<number, T>,
    seen: (record: T) => void,
  ): Promise<void> {
    const admit = (entry: MetadataEntry): void => {
      const record = parseJson<T>(entry);
      into.set(numberIn(entry.key), record);
      seen(record);
    };
    await followers.follow(parent, {
      load: async () => (await this.#metadata.list(parent)).forEach(admit),
      refresh: async (key) => {
        const entry = await this.#metadata.get(key);
        if (entry) admit(entry);
        else into.delete(numberIn(key));
        this.changed();
      },
    });
  }
}
