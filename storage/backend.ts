import type { Clock } from './clock.ts';
import type { ShortageSignal } from './disk/disk-reserve.ts';
import type { LedgerStore } from './ledger/ledger-store.ts';
import type { Logger } from './logger.ts';
import type { MetadataStore } from './metadata/metadata-store.ts';
import type { SharedMetadataStore } from './metadata/shared-metadata-store.ts';
import { Teardown } from './teardown.ts';

/** The two stores that everything else is built on. */
export interface Backend {
  readonly ledgers: LedgerStore;
  readonly metadata: MetadataStore;
  /** Only on a local disk. */
  readonly reserve?: ShortageSignal;
  close(): Promise<void>;
}

/** Stores that several brokers use at once. */
export interface SharedBackend extends Backend {
  readonly metadata: SharedMetadataStore;
  /** Tells this ledger store from any other, in which the same ids name other ledgers. */
  readonly ledgerStoreId: string;
}

export interface LocalBackendOptions {
  readonly dataDirectory: string;
  /** Defaults to a folder in the data directory. */
  readonly journalDirectory?: string;
  readonly bufferBytes: number;
  readonly clock: Clock;
  readonly logger: Logger;
}

// Each backend is imported on use, so that a broker loads only the one that it runs on.

export async function openMemoryBackend(maxBytes: number): Promise<Backend> {
  const { MemoryLedgerStore } = await import('./ledger/memory/memory-ledger-store.ts');
  const { MemoryMetadataStore } = await import('./metadata/memory/memory-metadata-store.ts');
  const ledgers = new MemoryLedgerStore({ maxBytes });
  const metadata = new MemoryMetadataStore();
  const close = async (): Promise<void> => {
    await ledgers.close();
    await metadata.close();
  };
  return { ledgers, metadata, close };
}

export async function openLocalBackend(options: LocalBackendOptions): Promise<Backend> {
  const [
    dataDirectory,
    { openLmdbMetadataStore },
    { openLocalLedgerStore },
    { BackupService },
    { checkRestoredJournal },
  ] = await Promise.all([
    import('./data-directory.ts'),
    import('./metadata/lmdb/lmdb-metadata-store.ts'),
    import('./ledger/local/local-ledger-store.ts'),
    import('./backup/backup-service.ts'),
    import('./backup/restored-journal.ts'),
  ]);
  const directory = await dataDirectory.openDataDirectory(options.dataDirectory);
  const teardown = new Teardown();
  teardown.add(() => directory.unlock());
  try {
    await checkRestoredJournal(options);
    dataDirectory.checkMetadataPresent(directory);
    const metadata = await openLmdbMetadataStore(directory.metadata);
    teardown.add(() => metadata.close());
    await dataDirectory.checkLedgersPresent(directory, metadata);
    const ledgers = await openLocalLedgerStore({
      ledgerDirectory: directory.ledgers,
      journalDirectory: options.journalDirectory ?? directory.journal,
      bufferBytes: options.bufferBytes,
      clock: options.clock,
      logger: options.logger,
    });
    teardown.add(() => ledgers.close());
    metadata.useReserve(ledgers.reserve);
    const backups = new BackupService(directory.root, { ledgers, metadata }, options);
    teardown.add(() => backups.stop());
    return { ledgers, metadata, reserve: ledgers.reserve, close: () => teardown.run() };
  } catch (error) {
    return teardown.abort(error);
  }
}
