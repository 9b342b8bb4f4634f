import { isStorageError } from '../../../storage/errors.ts';
import { parseJson, putJson } from '../../../storage/metadata/json.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import { ABSENT, type MetadataStore } from '../../../storage/metadata/metadata-store.ts';

export const PRODUCER_ID_BLOCK_SIZE = 1000;
export const PRODUCER_IDS_KEY = metadataKey('kafka', 'producer-ids');

export interface StoredReservation {
  /** Every id below this may have been given out. */
  readonly reservedBelow: number;
}

/**
 * Gives out each producer id once, across restarts and brokers: a reused id would have its first batches taken for
 * repeats. A block is on disk before any of it is used, and a restart abandons the rest of it.
 */
export class ProducerIds {
  readonly #metadata: MetadataStore;
  #nextId = 0;
  #blockEnd = 0;
  #reserving: Promise<void> | undefined;

  constructor(metadata: MetadataStore) {
    this.#metadata = metadata;
  }

  async next(): Promise<number> {
    while (this.#nextId === this.#blockEnd) {
      this.#reserving ??= this.#tryToReserveBlock().finally(() => {
        this.#reserving = undefined;
      });
      await this.#reserving;
    }
    return this.#nextId++;
  }

  /** Reserves nothing if another broker gets there first. */
  async #tryToReserveBlock(): Promise<void> {
    const entry = await this.#metadata.get(PRODUCER_IDS_KEY);
    const start = entry ? parseJson<StoredReservation>(entry).reservedBelow : 0;
    const reservation: StoredReservation = { reservedBelow: start + PRODUCER_ID_BLOCK_SIZE };
    try {
      await this.#metadata.commit([putJson(PRODUCER_IDS_KEY, reservation, entry?.version ?? ABSENT)]);
    } catch (error) {
      if (isStorageError(error, 'VERSION_CONFLICT')) return;
      throw error;
    }
    this.#nextId = start;
    this.#blockEnd = reservation.reservedBelow;
  }
}
