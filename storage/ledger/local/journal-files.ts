import type { LedgerId } from '../ledger-store.ts';
import { encodeFileHeader, RECORDS_MAGIC } from './file-header.ts';
import { FileHold } from './file-hold.ts';
import { numberedPath } from './file-names.ts';
import { JournalFile } from './journal-file.ts';
import type { Settings } from './settings.ts';

/** The journal's files that no checkpoint covers yet, oldest first, and one spare to be reused. */
export class JournalFiles {
  /** Ledgers whose deletion is on disk in the journal, but not yet marked in the ledger files. */
  readonly deletedIds = new Set<LedgerId>();
  /** Ledger files are removed through it too. */
  readonly hold: FileHold;
  readonly #settings: Settings;
  readonly #storeId: number;
  #all: readonly JournalFile[] = [];
  #spare: JournalFile | undefined;

  constructor(settings: Settings, storeId: number) {
    this.hold = new FileHold(settings.disk);
    this.#settings = settings;
    this.#storeId = storeId;
  }

  /** A snapshot: the array is replaced, never changed. */
  get all(): readonly JournalFile[] {
    return this.#all;
  }

  get active(): JournalFile {
    const file = this.#all.at(-1);
    if (file === undefined) throw new Error('The journal has no file');
    return file;
  }

  async openExisting(generation: number): Promise<JournalFile> {
    const path = this.pathOf(generation);
    const file = new JournalFile(path, await this.#settings.disk.open(path, 'write'), this.#storeId, generation);
    this.#all = [...this.#all, file];
    return file;
  }

  /** Adds an empty file. Neither its name nor its header is synced yet. One that fails can be tried again. */
  async start(generation: number): Promise<void> {
    const { disk } = this.#settings;
    const path = this.pathOf(generation);
    const spare = this.#spare;
    this.#spare = undefined;
    const handle = spare?.handle ?? (await disk.open(path, 'create'));
    try {
      if (spare !== undefined) await disk.rename(spare.path, path);
      await handle.write([encodeFileHeader(RECORDS_MAGIC, { storeId: this.#storeId, generation })], 0);
    } catch (error) {
      await handle.close();
      for (const left of spare ? [spare.path, path] : [path]) await disk.remove(left);
      throw error;
    }
    const file = new JournalFile(path, handle, this.#storeId, generation);
    file.reused = spare !== undefined;
    this.#all = [...this.#all, file];
  }

  /**
   * Only once the deletion is on disk. Were entries dropped sooner, a power cut could lose the deletion and leave a
   * ledger with a gap.
   */
  applyDelete(id: LedgerId): void {
    for (const file of this.#all) file.dropLedger(id);
    this.deletedIds.add(id);
  }

  /** Stops serving reads from these files. Each is then to be given to `keepAsSpare` or `discard`. */
  detach(files: readonly JournalFile[]): void {
    this.#all = this.#all.filter((file) => !files.includes(file));
  }

  /** A sync is quicker in a file that has been written before, since it has no size or block map to record. */
  async keepAsSpare(file: JournalFile): Promise<void> {
    file.runs.clear();
    if (this.#spare === undefined && !this.hold.has(file.path)) this.#spare = file;
    else await this.discard(file);
  }

  async discardSpare(): Promise<void> {
    const spare = this.#spare;
    this.#spare = undefined;
    if (spare !== undefined) await this.discard(spare);
  }

  async discard(file: JournalFile): Promise<void> {
    await file.handle.close();
    await this.hold.remove(file.path);
  }

  async close(): Promise<void> {
    await Promise.allSettled([...this.#all, this.#spare].map((file) => file?.handle.close()));
  }

  pathOf(generation: number): string {
    return numberedPath(this.#settings.journalDirectory, generation, 'journal');
  }
}
