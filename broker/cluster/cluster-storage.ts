import type { SharedBackend } from '../../storage/backend.ts';
import { isStorageError } from '../../storage/errors.ts';
import type { Logger } from '../../storage/logger.ts';
import { parseJson, putJson } from '../../storage/metadata/json.ts';
import { metadataKey } from '../../storage/metadata/keys.ts';
import type { MetadataStore, MetadataWrite } from '../../storage/metadata/metadata-store.ts';
import { type BundleStorage, Storage, type StorageOptions } from '../../storage/storage.ts';
import { StorageMemory } from '../../storage/storage-memory.ts';
import type { Followers } from './followers.ts';
import { bundleRootKey } from './records.ts';
import { notOwner, type Tenure } from './tenure.ts';

/** Asks a bundle's owner to delete the logs `STEM-INDEX`. One key for all, so that any topic's deletion fits a commit. */
interface DoomedSeries {
  readonly stem: string;
  readonly indexes: readonly number[];
}

const doomedSeriesKey = (bundle: number): string => `${bundleRootKey(bundle)}/deleted-series`;

/** `bundles` has the bundle of each log in the series. */
export function deletionRequests(stem: string, bundles: readonly number[]): MetadataWrite[] {
  const byBundle = new Map<number, number[]>();
  for (const [index, bundle] of bundles.entries()) byBundle.set(bundle, [...(byBundle.get(bundle) ?? []), index]);
  return [...byBundle].map(([bundle, indexes]) =>
    putJson(`${doomedSeriesKey(bundle)}/${metadataKey(stem)}`, { stem, indexes } satisfies DoomedSeries),
  );
}

/** A `Storage` for each bundle that this broker owns, so that losing a bundle is closing a store. */
export class ClusterStorage implements BundleStorage {
  readonly metadata: MetadataStore;
  readonly logger: Logger;
  /** Whatever fails in a cluster may work again. */
  readonly failure = undefined;
  readonly #options: StorageOptions;
  readonly #followers: Followers;
  readonly #memory: StorageMemory;
  readonly #open = new Map<number, { readonly storage: Storage; readonly unfollow: () => void }>();

  constructor(backend: SharedBackend, followers: Followers, options: StorageOptions) {
    this.metadata = backend.metadata;
    this.logger = options.logger;
    this.#options = options;
    this.#followers = followers;
    this.#memory = new StorageMemory(backend.ledgers, options);
  }

  of(bundle: number): Storage {
    const open = this.#open.get(bundle);
    if (!open) throw notOwner(bundle);
    return open.storage;
  }

  async openBundle(tenure: Tenure): Promise<void> {
    const { bundle, epoch } = tenure;
    const share = { rootKey: bundleRootKey(bundle), epoch, memory: this.#memory };
    const storage = await Storage.open(tenure, { ...this.#options, logger: this.logger.child({ bundle }) }, share);
    const parent = doomedSeriesKey(bundle);
    const erase = (key: string): Promise<void> => eraseSeries(storage, key);
    const load = async (): Promise<void> => {
      for (const { key } of await this.metadata.list(parent)) {
        erase(key).catch((err: unknown) =>
          this.logger.warn({ key, err }, 'could not delete logs; the next owner will'),
        );
      }
    };
    try {
      this.#open.set(bundle, { storage, unfollow: await this.#followers.follow(parent, { load, refresh: erase }) });
    } catch (error) {
      await storage.close();
      throw error;
    }
  }

  async closeBundle(bundle: number): Promise<void> {
    const open = this.#open.get(bundle);
    this.#open.delete(bundle);
    open?.unfollow();
    await open?.storage.close();
  }

  deleteSeries(
    stem: string,
    bundles: readonly number[],
    alongside: readonly MetadataWrite[],
    through = this.metadata,
  ): Promise<void> {
    return through.commit([...alongside, ...deletionRequests(stem, bundles)]);
  }

  async close(): Promise<void> {
    await Promise.all([...this.#open.keys()].map((bundle) => this.closeBundle(bundle)));
  }
}

async function eraseSeries(storage: Storage, key: string): Promise<void> {
  const entry = await storage.metadata.get(key);
  if (!entry) return;
  const { stem, indexes } = parseJson<DoomedSeries>(entry);
  const logIds = indexes.map((index) => `${stem}-${index}`);
  for (const logId of logIds) storage.logs.retire(logId);
  try {
    await Promise.all(logIds.map((logId) => storage.logs.delete(logId)));
    await storage.metadata.commit([{ type: 'delete', key }]);
  } catch (error) {
    if (!isStorageError(error, 'NOT_OWNER')) throw error;
  }
}
