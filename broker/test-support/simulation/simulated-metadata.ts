import { StorageError } from '../../../storage/errors.ts';
import type { Dice } from '../../../storage/ledger/bookkeeper/test-support/dice.ts';
import { MemoryMetadataStore } from '../../../storage/metadata/memory/memory-metadata-store.ts';
import type { MetadataStore, MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { Faults } from './faults.ts';

/** Stands in for LMDB. A commit takes a while, is atomic, and is durable once made. A full disk may refuse it. */
export class SimulatedMetadata {
  readonly store = new MemoryMetadataStore();
  readonly #dice: Dice;
  readonly #values = new Map<string, MetadataWrite>();

  constructor(dice: Dice) {
    this.#dice = dice;
  }

  /** The store as one process sees it. A crash may come just before a commit or just after. */
  connect(faults: Faults, isDiskFull: () => boolean): MetadataStore {
    const { store } = this;
    const commits = new SerialQueue();
    const pass = (): void => {
      faults.onCommit();
      if (faults.crash) throw new StorageError('WRITE_FAILED', 'the process has crashed');
    };
    const commit = async (writes: readonly MetadataWrite[]): Promise<void> => {
      for (let turns = this.#dice.between(0, 40); turns > 0; turns--) await undefined;
      pass();
      if (isDiskFull() && this.#dice.chance(0.2)) throw new StorageError('FULL', 'there is no room for metadata');
      await store.commit(writes);
      for (const write of writes) if (write.type !== 'check') this.#values.set(write.key, write);
      pass();
    };
    return {
      failure: undefined,
      get: (key) => store.get(key),
      list: (parent) => store.list(parent),
      watch: (parent, listener) => store.watch(parent, listener),
      commit: (writes) => commits.run(() => commit(writes)),
      close: async () => {},
    };
  }

  async copy(): Promise<MetadataStore> {
    const copy = new MemoryMetadataStore();
    for (const write of this.#values.values()) {
      if (write.type === 'put') await copy.commit([{ type: 'put', key: write.key, value: write.value }]);
    }
    return copy;
  }
}
