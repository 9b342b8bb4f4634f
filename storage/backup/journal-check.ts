import { Findings } from '../inspect/findings.ts';
import { scanJournalFile } from '../inspect/journal-scan.ts';
import type { StorePaths } from '../inspect/store-files.ts';
import { readStoreLayout } from '../inspect/store-layout.ts';
import type { Grant } from './exchange.ts';

/**
 * Whether a copy's journal ends where the broker said. One that ends sooner would pass any later check, as what a
 * crash leaves. Damage before the synced point is left to those checks, which report it.
 */
export async function reachesGrant(copy: StorePaths, grant: Grant): Promise<boolean> {
  const layout = await readStoreLayout(copy, new Findings());
  let reaches = layout.hasJournal;
  const ignore = (): void => {};
  const tornTail = (): void => {
    reaches = false;
  };
  const visitor = { wants: () => false, record: ignore, lost: ignore, damaged: ignore, noted: tornTail };
  for (const { generation, bytes } of grant.journal) {
    if (generation < layout.synced.generation) continue;
    const file = layout.files.find(({ kind, number }) => kind === 'journal' && number === generation);
    if (file?.size !== bytes) return false;
    await scanJournalFile(copy.disk, file, layout, visitor);
  }
  return reaches;
}
