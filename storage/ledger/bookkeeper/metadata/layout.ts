import { StorageError } from '../../../errors.ts';
import type { ZooKeeper } from '../../../zookeeper/zookeeper.ts';
import type { LedgerId } from '../../ledger-store.ts';

/** The one child of the writable bookies' directory that is not a bookie. */
export const READ_ONLY = 'readonly';
/** From here on BookKeeper has another scheme of ids and paths. */
export const MAX_LEDGER_ID = 2 ** 31 - 2;

const LAYOUT_PATTERN = /^[12]\n[\w.]*\.HierarchicalLedgerManagerFactory:1\s*$/;

const padded = (id: LedgerId): string => String(id).padStart(10, '0');

/** Where BookKeeper's hierarchical layout keeps things in ZooKeeper. */
export class Layout {
  readonly root: string;
  readonly writableBookies: string;
  readonly readOnlyBookies: string;
  readonly cookies: string;
  readonly underReplicatedLedgers: string;
  /** ZooKeeper completes it with the next id. */
  readonly reservationPrefix: string;

  constructor(root: string) {
    if (!/^(\/[^/]+)+$/.test(root)) {
      throw new Error(`"${root}" is not a ZooKeeper path; give --ledgers-root a path such as /ledgers`);
    }
    this.root = root;
    this.writableBookies = `${root}/available`;
    this.readOnlyBookies = `${root}/available/${READ_ONLY}`;
    this.cookies = `${root}/cookies`;
    this.underReplicatedLedgers = `${root}/underreplication/ledgers`;
    this.reservationPrefix = `${root}/idgen/ID-`;
  }

  reservation(id: LedgerId): string {
    return this.reservationPrefix + padded(id);
  }

  ledger(id: LedgerId): string {
    const digits = padded(id);
    return `${this.root}/${digits.slice(0, 2)}/${digits.slice(2, 6)}/L${digits.slice(6)}`;
  }

  underReplicatedLedger(id: LedgerId): string {
    const directories = id.toString(16).padStart(16, '0').replace(/.{4}/g, '/$&');
    return `${this.underReplicatedLedgers}${directories}/urL${padded(id)}`;
  }

  /** Formatting a BookKeeper cluster gives it a new one. A cluster too old to have one goes by its path. */
  async instanceId(zookeeper: ZooKeeper): Promise<string> {
    return (await zookeeper.get(`${this.root}/INSTANCEID`))?.data.toString() ?? this.root;
  }

  /** Fails, naming the remedy, unless a BookKeeper cluster with this layout is there. */
  async check(zookeeper: ZooKeeper): Promise<void> {
    const layout = (await zookeeper.get(`${this.root}/LAYOUT`))?.data.toString();
    if (layout === undefined) {
      throw new StorageError(
        'UNAVAILABLE',
        `ZooKeeper has no BookKeeper cluster at ${this.root}; run "bookkeeper shell initnewcluster", or set --ledgers-root to the path in the bookies' metadataServiceUri`,
      );
    }
    if (!LAYOUT_PATTERN.test(layout)) {
      throw new StorageError(
        'UNAVAILABLE',
        `the BookKeeper cluster at ${this.root} has the layout ${JSON.stringify(layout.slice(0, 200))}; use a cluster whose metadataServiceUri starts with zk+hierarchical`,
      );
    }
  }
}

export function parentOf(path: string): string {
  return path.slice(0, path.lastIndexOf('/'));
}
