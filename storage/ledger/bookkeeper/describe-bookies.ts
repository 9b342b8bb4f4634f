import type { ZooKeeper } from '../../zookeeper/zookeeper.ts';
import type { LedgerId } from '../ledger-store.ts';
import { Layout, READ_ONLY } from './metadata/layout.ts';

/** Each takes two reads of ZooKeeper, and a lost bookie can leave millions. */
export const MAX_LISTED_LEDGERS = 1000;
const DIRECTORY_LEVELS = 4;

export interface UnderReplicatedLedger {
  readonly id: LedgerId;
  /** Bookies that ought to have entries of it and do not. */
  readonly missing: string[];
}

/** Bookies are named by their ids. Every list is sorted. */
export interface BookiesDescription {
  readonly writable: string[];
  readonly readOnly: string[];
  /** They have joined the cluster and were not decommissioned, but are not running. */
  readonly lost: string[];
  /** What waits for AutoRecovery, up to `MAX_LISTED_LEDGERS`. */
  readonly underReplicated: UnderReplicatedLedger[];
  readonly hasMoreUnderReplicated: boolean;
}

/** Adds the paths of the marks under a directory, until there is one more than can be listed. */
async function findMarks(zookeeper: ZooKeeper, directory: string, levels: number, found: string[]): Promise<void> {
  const paths = ((await zookeeper.children(directory)) ?? []).sort().map((name) => `${directory}/${name}`);
  for (const path of paths) {
    if (found.length > MAX_LISTED_LEDGERS) return;
    if (levels > 0) await findMarks(zookeeper, path, levels - 1, found);
    else if (/\/urL\d+$/.test(path)) found.push(path);
  }
}

/** A mark is an `UnderreplicatedLedgerFormat` in protobuf's text form. None if it has just been cleared. */
async function readMark(zookeeper: ZooKeeper, path: string): Promise<UnderReplicatedLedger[]> {
  const text = (await zookeeper.get(path))?.data.toString();
  if (text === undefined) return [];
  const missing = [...text.matchAll(/replica: *"([^"]*)"/g)].map(([, bookie]) => bookie as string);
  return [{ id: Number(path.slice(path.lastIndexOf('L') + 1)), missing: missing.sort() }];
}

/** What ZooKeeper knows of the bookies. It contacts none of them. */
export async function describeBookies(zookeeper: ZooKeeper, ledgersRoot: string): Promise<BookiesDescription> {
  const layout = new Layout(ledgersRoot);
  await layout.check(zookeeper);
  const list = async (directory: string): Promise<string[]> =>
    ((await zookeeper.children(directory)) ?? []).filter((name) => name !== READ_ONLY).sort();
  const marks: string[] = [];
  const [available, readOnly, members] = await Promise.all([
    list(layout.writableBookies),
    list(layout.readOnlyBookies),
    list(layout.cookies),
    findMarks(zookeeper, layout.underReplicatedLedgers, DIRECTORY_LEVELS, marks),
  ]);
  const ledgers = await Promise.all(marks.slice(0, MAX_LISTED_LEDGERS).map((path) => readMark(zookeeper, path)));
  return {
    // A bookie that turns read-only is in both directories for a moment.
    writable: available.filter((id) => !readOnly.includes(id)),
    readOnly,
    lost: members.filter((id) => !available.includes(id) && !readOnly.includes(id)),
    underReplicated: ledgers.flat(),
    hasMoreUnderReplicated: marks.length > MAX_LISTED_LEDGERS,
  };
}
