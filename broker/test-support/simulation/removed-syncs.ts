import type { LedgerStore } from '../../../storage/ledger/ledger-store.ts';
import type { SimulatedDisk } from '../../../storage/ledger/test-support/simulated-disk.ts';
import type { SimulationOptions } from './simulation.ts';

/** Leaves out the calls of that kind which the function `caller` makes. */
function without(
  name: 'sync' | 'syncDirectory',
  caller: string,
  when = (_disk: SimulatedDisk): boolean => true,
): SimulationOptions {
  const isCalledBy = (): boolean => {
    const frames = (new Error().stack ?? '').split('\n').filter((frame) => frame.includes('/ledger/local/'));
    // The mover only passes the call on.
    return frames.find((frame) => !frame.includes('/mover.ts'))?.includes(`${caller} `) ?? false;
  };
  return { skipSync: (call, disk) => call.name === name && when(disk) && isCalledBy() };
}

/** Has that method of every ledger's writer resolve once the appends have, without a sync. */
function withoutWriters(method: 'sync' | 'close'): SimulationOptions {
  const wrapLedgers = (store: LedgerStore): LedgerStore => {
    const create = store.create.bind(store);
    store.create = async (id, options) => {
      const writer = await create(id, options);
      const append = writer.append.bind(writer);
      let last = Promise.resolve();
      return {
        append: (...args) => (last = append(...args)),
        sync: () => writer.sync(),
        close: () => writer.close(),
        [method]: () => last,
      };
    };
    return store;
  };
  return { wrapLedgers };
}

const hasDraft = (disk: SimulatedDisk): boolean => disk.paths('checkpoint.new').length > 0;

// Some syncs matter only to a crash within the next few calls. Aiming there saves many seeds.
const AT_CHECKPOINTS = { targets: ['syncDirectory /ledgers'] };
const AT_JOURNAL = { targets: ['sync /journal/N.journal'] };
const AT_NEW_FILES = { targets: ['syncDirectory /journal'] };
const AT_CREATION = { lives: 1 };

/**
 * Every sync that the local store makes, and the two ways in which a log asks for one. The search for a seed that notices
 * starts at the number, which saves time until a change to the store makes each seed do something else.
 */
export const REMOVED_SYNCS: readonly [
  name: string,
  seed: number,
  removal: SimulationOptions,
  aim?: SimulationOptions,
][] = [
  ['a journal file', 1, without('sync', '#syncOnce')],
  ["the journal's directory", 1, without('syncDirectory', '#syncOnce')],
  ['an adopted file', 2, without('sync', 'adoptJournalFile')],
  ['a copied file', 1, without('sync', 'writeLedgerFile')],
  ['a new checkpoint', 1, without('sync', 'writeCheckpoint')],
  ['its directory, before the rename', 12, without('syncDirectory', 'writeCheckpoint', hasDraft), AT_CHECKPOINTS],
  ['its directory, after the rename', 5, without('syncDirectory', 'writeCheckpoint', (disk) => !hasDraft(disk))],
  ['its directory, at a start', 15, without('syncDirectory', 'loadCheckpoint'), AT_CHECKPOINTS],
  ['the replayed journal files', 7, without('sync', 'makeDurable'), AT_JOURNAL],
  ['their directory', 4, without('syncDirectory', 'makeDurable'), AT_NEW_FILES],
  ["a new store's first file", 3, without('sync', 'createStore'), AT_CREATION],
  ["that file's directory", 30, without('syncDirectory', 'createStore'), AT_CREATION],
  ['a ledger, when asked for', 4, withoutWriters('sync')],
  ['a ledger that is closed', 7, withoutWriters('close')],
];
