// A journal, a ledger file or the checkpoint, read by `storage verify` and then by the store as it starts and serves.
import { DiskReserve } from '../../../storage/disk/disk-reserve.ts';
import { isStorageError } from '../../../storage/errors.ts';
import { Findings } from '../../../storage/inspect/findings.ts';
import { readStoreLayout } from '../../../storage/inspect/store-layout.ts';
import { scanStore } from '../../../storage/inspect/store-scan.ts';
import { numberedPath } from '../../../storage/ledger/local/file-names.ts';
import { FilePool } from '../../../storage/ledger/local/file-pool.ts';
import { JournalFiles } from '../../../storage/ledger/local/journal-files.ts';
import { recoverJournal } from '../../../storage/ledger/local/journal-recovery.ts';
import { LedgerFile } from '../../../storage/ledger/local/ledger-file.ts';
import { loadCheckpoint } from '../../../storage/ledger/local/open-directories.ts';
import { PageCache } from '../../../storage/ledger/local/page-cache.ts';
import { readEntries } from '../../../storage/ledger/local/read-records.ts';
import { resolveSettings, type Settings } from '../../../storage/ledger/local/settings.ts';
import { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { mutateBytes } from '../mutate.ts';
import { diskOf, LEDGER_IDS, mendFile, sampleStore } from '../samples/store-files.ts';
import type { OpenTarget } from '../target.ts';

const ignore = () => {};
const logger = { debug: ignore, info: ignore, warn: ignore, error: ignore, child: () => logger };

async function isSound({ disk }: Settings): Promise<boolean> {
  const findings = new Findings();
  const layout = await readStoreLayout({ disk, ledgers: '/ledgers', journal: '/journal' }, findings);
  const damaged = () => findings.damage.add({ problem: '' });
  await scanStore(layout, () => ({ wants: () => true, record: ignore, noted: ignore, lost: damaged, damaged }), ignore);
  return findings.damage.count === 0;
}

async function startAndRead(settings: Settings, reserve: DiskReserve): Promise<void> {
  const { checkpoint } = await loadCheckpoint(settings);
  const { storeId } = checkpoint;
  await recoverJournal(settings, checkpoint, new JournalFiles(settings, storeId), reserve);
  const context = { storeId, pool: new FilePool(settings.disk, 1), pages: new PageCache(1 << 16) };
  for (const summary of checkpoint.files) {
    const file = new LedgerFile(numberedPath('/ledgers', summary.number, 'ledgers'), summary, context);
    for (const id of LEDGER_IDS) {
      const run = await file.findRun(id);
      if (run)
        await readEntries(
          file,
          id,
          run.firstEntry,
          await file.readSlots(run.firstSlot, run.entryCount, 1e6),
          undefined,
        );
    }
  }
}

export const open: OpenTarget = async (dice) => {
  const stores = [await sampleStore(dice, false), await sampleStore(dice, true)];
  const places = stores.flatMap((files) => [...files.keys()].map((path) => ({ files, path })));
  const current = new Map<string, Buffer>();
  const options = { ledgerDirectory: '/ledgers', journalDirectory: '/journal', bufferBytes: 1 << 16 };
  const settings = resolveSettings({ ...options, logger, clock: new ManualClock(), disk: diskOf(current) });
  const reserve = await DiskReserve.open(settings, ['/ledgers', '/journal']);
  return {
    // The first byte says which file the rest is.
    samples: places.map(({ files, path }, index) => Buffer.concat([Buffer.of(index), files.get(path)])),
    mutate(sample, dice) {
      const { files, path } = places[sample[0]];
      const bytes = mutateBytes(sample.subarray(1), dice);
      if (dice.chance(80)) mendFile(path, bytes, files);
      return Buffer.concat([sample.subarray(0, 1), bytes]);
    },
    async parse(input) {
      const { files, path } = places[input[0]];
      current.clear();
      for (const [name, bytes] of files) current.set(name, name === path ? input.subarray(1) : bytes);
      const sound = await isSound(settings);
      await startAndRead(settings, reserve).catch((cause: unknown) => {
        throw sound ? new Error('the store refuses files that verify has passed', { cause }) : cause;
      });
      return sound;
    },
    isRefusal: (error) => isStorageError(error, 'CORRUPT') || isStorageError(error, 'NEWER_FORMAT'),
  };
};
