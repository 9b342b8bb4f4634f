import { type ZNode, type ZooKeeper, ZooKeeperError, type ZooKeeperWatcher } from '../../../zookeeper/zookeeper.ts';
import type { Dice } from './dice.ts';
import type { VirtualTime } from './virtual-time.ts';

const parentOf = (path: string): string => path.slice(0, path.lastIndexOf('/'));

/** ZooKeeper's tree, with every state that it has had. Tests change it directly, and with no delay. */
export class NodeTree {
  /** Counts the writes. */
  zxid = 0;
  readonly #histories = new Map<string, { zxid: number; node: ZNode | undefined }[]>();
  readonly #sequences = new Map<string, number>();
  readonly #watchers = new Map<string, ZooKeeperWatcher[]>();

  get(path: string, asOfZxid = this.zxid): ZNode | undefined {
    return this.#histories.get(path)?.findLast(({ zxid }) => zxid <= asOfZxid)?.node;
  }

  children(path: string, watcher?: ZooKeeperWatcher): string[] | undefined {
    if (!this.get(path)) return undefined;
    if (watcher) this.#watchers.set(path, [...(this.#watchers.get(path) ?? []), watcher]);
    const paths = [...this.#histories.keys()].filter((other) => parentOf(other) === path && this.get(other));
    return paths.map((child) => child.slice(path.length + 1));
  }

  create(prefix: string, data: Buffer = Buffer.alloc(0), isSequential = false): string {
    const parent = parentOf(prefix);
    const sequence = this.#sequences.get(parent) ?? 0;
    const path = isSequential ? prefix + String(sequence).padStart(10, '0') : prefix;
    if (parent && !this.get(parent)) throw new ZooKeeperError('NO_NODE', parent);
    if (this.get(path)) throw new ZooKeeperError('NODE_EXISTS', path);
    this.#sequences.set(parent, sequence + 1);
    this.#write(path, { data, version: 0 });
    this.fireWatchers(parent);
    return path;
  }

  set(path: string, data: Buffer, ifVersion: number): number {
    const node = this.get(path);
    if (!node) throw new ZooKeeperError('NO_NODE', path);
    if (node.version !== ifVersion) throw new ZooKeeperError('BAD_VERSION', path);
    this.#write(path, { data, version: ifVersion + 1 });
    return ifVersion + 1;
  }

  delete(path: string): void {
    if (!this.get(path)) throw new ZooKeeperError('NO_NODE', path);
    if (this.children(path)?.length) throw new ZooKeeperError('NOT_EMPTY', path);
    this.#write(path, undefined);
    this.fireWatchers(parentOf(path));
  }

  /** With no path all of them, as when sessions end. */
  fireWatchers(path?: string): void {
    for (const watched of path === undefined ? [...this.#watchers.keys()] : [path]) {
      for (const watcher of this.#watchers.get(watched)?.splice(0) ?? []) watcher();
    }
  }

  #write(path: string, node: ZNode | undefined): void {
    this.#histories.set(path, [...(this.#histories.get(path) ?? []), { zxid: ++this.zxid, node }]);
  }
}

export interface ZooKeeperFaults {
  /** The share of calls that fail as `UNREACHABLE`. A write may then have been applied, or be applied later, or never. */
  zooKeeperFailures: number;
  /** The share of reads that show no more than the client has seen before. */
  staleReads: number;
}

export function simulatedZooKeeper(tree: NodeTree, time: VirtualTime, dice: Dice, faults: ZooKeeperFaults): ZooKeeper {
  let seenZxid = tree.zxid;
  const attempt = (action: () => unknown): void => {
    try {
      action();
    } catch {
      // Its answer is lost either way.
    }
  };
  async function call<T>(action: () => T, isWrite: boolean, mayBeStale = false): Promise<T> {
    await time.sleep(dice.between(1, 3));
    if (dice.chance(faults.zooKeeperFailures)) {
      const fate = isWrite ? dice.pick(['applied', 'late', 'lost']) : 'lost';
      if (fate === 'applied') attempt(action);
      if (fate === 'late') time.setTimer(dice.between(1, 30), () => attempt(action));
      throw new ZooKeeperError('UNREACHABLE', 'the connection was lost');
    }
    const isStale = mayBeStale && dice.chance(faults.staleReads);
    if (!isStale) seenZxid = tree.zxid;
    try {
      return action();
    } finally {
      if (!isStale) seenZxid = tree.zxid;
      await time.sleep(dice.between(1, 3));
    }
  }
  return {
    get: (path) => call(() => tree.get(path, seenZxid), false, true),
    children: (path, watcher) => call(() => tree.children(path, watcher), false),
    create: (path, data, mode) => call(() => tree.create(path, data, mode === 'ephemeral-sequential'), true),
    set: (path, data, ifVersion) => call(() => tree.set(path, data, ifVersion), true),
    delete: (path) => call(() => tree.delete(path), true),
    sync: () => call(() => {}, false),
  };
}
