/**
 * A repair makes all that it needs in a folder of its own, and changes nothing else until that is on disk. Renaming the
 * folder commits it. From then on brokers refuse the directory, and every step can be repeated until the last.
 *
 *   repair.draft/  ->  repairing/  ->  damaged-TIME/
 */
import { existsSync } from 'node:fs';
import { mkdir, readFile, realpath, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { FORMAT_FILE, REPAIR_FOLDER, writeFormat } from '../data-directory.ts';
import { nodeDisk as disk } from '../disk/node-disk.ts';
import { PRIVATE_MODE } from '../disk/private-mode.ts';
import { writeSyncedFile } from '../disk/write-file.ts';
import { copyFile } from '../inspect/copy-file.ts';
import type { Progress } from '../inspect/findings.ts';
import { type DirectoryOptions, pathsOf } from '../inspect/offline-directory.ts';
import type { Survey, SurveyPaths } from '../inspect/survey.ts';
import { ToolRefusal } from '../inspect/tool-refusal.ts';
import { encodeFileHeader, FILE_HEADER_BYTES, RECORDS_MAGIC } from '../ledger/local/file-header.ts';
import { CHECKPOINT_NAME, numberedPath } from '../ledger/local/file-names.ts';
import type { Logger } from '../logger.ts';
import { LMDB_LOCK_FILE, writeDatabase } from '../metadata/lmdb/write-database.ts';
import { carryOutAll } from './follow-ups.ts';
import type { FollowUp, RepairPlan } from './plan.ts';
import { rewriteMetadata } from './rewrite-metadata.ts';
import { rewriteStore } from './rewrite-store.ts';

const DRAFT_FOLDER = 'repair.draft';
const STEPS_FILE = 'steps.json';
const REPORT_FILE = 'report.txt';

/** What is left to do once a repair is committed. */
interface Steps {
  readonly journalDirectory: string | undefined;
  readonly journalHeader: { readonly storeId: number; readonly generation: number };
  readonly followUps: readonly FollowUp[];
  readonly finalFolder: string;
}

export interface RepairOptions extends DirectoryOptions {
  readonly logger: Logger;
  readonly progress: Progress;
}

export function isUnderRepair(dataDirectory: string): boolean {
  return existsSync(join(dataDirectory, REPAIR_FOLDER));
}

/** Every file that is replaced, or that holds a record which is given up, by the folder that it came from. */
function originalsOf(survey: Survey, paths: SurveyPaths, root: string): [folder: string, path: string][] {
  const { layout, damagedFiles, logs, orphans } = survey;
  const checks = [...[...logs.values()].flatMap(({ ledgers }) => ledgers), ...orphans];
  const named = new Set(checks.flatMap(({ holes }) => holes.map(({ place }) => place?.file)));
  for (const { path } of damagedFiles) named.add(path);
  const files = layout.present.filter(({ kind, path }) => kind === 'journal' || named.has(path));
  return [
    ...files.map(({ kind, path }): [string, string] => [kind, path]),
    ['ledgers', join(paths.ledgers, CHECKPOINT_NAME)],
    ['metadata', paths.metadataFile],
    ['.', join(root, FORMAT_FILE)],
  ];
}

async function setAside(originals: readonly [string, string][], draft: string): Promise<void> {
  const folders = new Set<string>();
  for (const [folder, path] of originals) {
    if (!existsSync(path)) continue;
    const target = join(draft, folder, basename(path));
    await disk.makeDirectory(dirname(target));
    folders.add(dirname(target));
    if (!(await disk.link(path, target))) await copyFile(path, target);
  }
  for (const folder of folders) await disk.syncDirectory(folder);
}

/** The caller holds the directory's lock. Resolves to the folder that has the originals and `report`. */
export async function repair(
  plan: RepairPlan,
  { followUps, report }: { readonly followUps: readonly FollowUp[]; readonly report: string },
  options: RepairOptions,
): Promise<string> {
  const root = resolve(options.dataDirectory);
  const draft = join(root, DRAFT_FOLDER);
  const now = new Date();
  await rm(draft, { recursive: true, force: true });
  try {
    await mkdir(draft, PRIVATE_MODE);
    await disk.makeDirectory(join(draft, 'new', 'ledgers'));
    const store = await rewriteStore(plan, join(draft, 'new', 'ledgers'), now.getTime(), options.progress);
    await writeDatabase(join(draft, 'new', 'metadata'), rewriteMetadata(plan, store));
    await setAside(originalsOf(plan.survey, pathsOf(options), root), draft);
    const steps: Steps = {
      journalDirectory: options.journalDirectory && resolve(options.journalDirectory),
      journalHeader: { storeId: store.checkpoint.storeId, generation: store.checkpoint.journalGeneration },
      followUps,
      finalFolder: `damaged-${now.toISOString().replaceAll(/[-:.]/g, '')}`,
    };
    await writeSyncedFile(disk, join(draft, STEPS_FILE), [Buffer.from(JSON.stringify(steps))]);
    await writeSyncedFile(disk, join(draft, REPORT_FILE), [Buffer.from(report)]);
    await disk.syncDirectory(draft);
  } catch (error) {
    // It may be what has filled the disk.
    await rm(draft, { recursive: true, force: true });
    throw error;
  }
  await disk.rename(draft, join(root, REPAIR_FOLDER));
  return finishRepair(options);
}

async function moveIn(from: string, to: string): Promise<void> {
  await disk.makeDirectory(to);
  const names = existsSync(from) ? await disk.list(from) : [];
  for (const name of names) await rename(join(from, name), join(to, name));
  await disk.syncDirectory(to);
}

/** The journal may have moved since, as with a new mount point. Any other would be that of another store. */
async function checkSameJournal(root: string, steps: Steps, journal: string): Promise<void> {
  const { journal: first } = pathsOf({ dataDirectory: root, journalDirectory: steps.journalDirectory });
  if (!existsSync(first) || (existsSync(journal) && (await realpath(first)) === (await realpath(journal)))) return;
  throw new ToolRefusal(`this repair began with the journal in ${first}; finish it with that one`);
}

/** A repair's own file has only a header until the store is opened. More is the work of a copy that was finished first. */
async function checkUnused(journalFile: string): Promise<void> {
  if (!existsSync(journalFile) || (await stat(journalFile)).size <= FILE_HEADER_BYTES) return;
  const cause = 'another data directory uses that journal';
  throw new ToolRefusal(`${journalFile} has been written to since this repair began, so ${cause}`);
}

/** Takes up a committed repair from wherever it was cut short. */
export async function finishRepair(options: RepairOptions): Promise<string> {
  const root = resolve(options.dataDirectory);
  const folder = join(root, REPAIR_FOLDER);
  await disk.syncDirectory(root);
  const steps = JSON.parse(await readFile(join(folder, STEPS_FILE), 'utf8')) as Steps;
  const paths = pathsOf({ dataDirectory: root, journalDirectory: options.journalDirectory ?? steps.journalDirectory });
  await checkSameJournal(root, steps, paths.journal);
  const fresh = join(folder, 'new');
  if (existsSync(fresh)) {
    const journalFile = numberedPath(paths.journal, steps.journalHeader.generation, 'journal');
    await checkUnused(journalFile);
    await disk.makeDirectory(paths.journal);
    await writeSyncedFile(disk, journalFile, [encodeFileHeader(RECORDS_MAGIC, steps.journalHeader)]);
    await disk.syncDirectory(paths.journal);
    await moveIn(join(fresh, 'ledgers'), paths.ledgers);
    await disk.remove(join(dirname(paths.metadataFile), LMDB_LOCK_FILE));
    await mkdir(dirname(paths.metadataFile), { recursive: true, mode: PRIVATE_MODE });
    await moveIn(join(fresh, 'metadata'), dirname(paths.metadataFile));
    await writeFormat(root);
    // Before the store is opened, or a second try would empty the journal that it has written to.
    await rm(fresh, { recursive: true });
    await disk.syncDirectory(folder);
  }
  await carryOutAll(paths, steps.followUps, options.logger);
  const finalFolder = join(root, basename(steps.finalFolder));
  await disk.rename(folder, finalFolder);
  await disk.syncDirectory(root);
  return finalFolder;
}
