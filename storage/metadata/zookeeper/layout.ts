import { calls } from '../../zookeeper/calls.ts';
import type { Session } from '../../zookeeper/session.ts';
import { isZooKeeperError } from '../../zookeeper/zookeeper.ts';
import { parentOf } from '../changes.ts';

/*
 *   ROOT/format                  the format version, in decimal
 *   ROOT/keys/PARENT/NAME        a key's value; the key's version is the node's plus one
 *   ROOT/receipts/SESSION-N      ephemeral: tells a session whether its last transaction was applied
 *
 * PARENT is the whole parent key as one name, so a node exists exactly when its key does, and has no children.
 */
export const FORMAT_VERSION = 1;
export const NO_BYTES = Buffer.alloc(0);

/** Exists only inside a transaction, around changes that watchers are to ignore. No key's name is escaped to this. */
export const PROBE_NAME = '%probe';
const TOP_DIRECTORY = '%top';
const ROOT = /^(?:\/(?!\.\.?(?:\/|$))[\w.-]+)+$/;

/** ZooKeeper refuses the names `.` and `..`, and `|` stands for `/`. */
function escaped(text: string): string {
  return text.replace(/^\.|[%|]/g, (character) => `%${character.charCodeAt(0).toString(16)}`).replaceAll('/', '|');
}

/** The key that the node `name` holds in the directory of `parent`. */
export function keyOf(parent: string, name: string): string {
  const segment = name.replace(/%(25|2e|7c)/g, (_, hex: string) => String.fromCharCode(Number.parseInt(hex, 16)));
  return parent === '' ? segment : `${parent}/${segment}`;
}

export class Layout {
  readonly root: string;
  readonly format: string;
  readonly keys: string;
  readonly receipts: string;

  constructor(root: string) {
    if (!ROOT.test(root)) {
      throw new RangeError(`${JSON.stringify(root)} is not a ZooKeeper root: write a path such as /headrace`);
    }
    this.root = root;
    this.format = `${root}/format`;
    this.keys = `${root}/keys`;
    this.receipts = `${root}/receipts`;
  }

  directoryOf(parent: string): string {
    return `${this.keys}/${parent === '' ? TOP_DIRECTORY : escaped(parent)}`;
  }

  pathOf(key: string): string {
    return `${this.directoryOf(parentOf(key))}/${escaped(key.slice(key.lastIndexOf('/') + 1))}`;
  }

  /** Any number of brokers may do this at once. The format comes last, so that it marks a finished root. */
  async create(session: Session): Promise<void> {
    const segments = this.root.split('/');
    const ancestry = segments.slice(1).map((_, depth) => segments.slice(0, depth + 2).join('/'));
    for (const path of [...ancestry, this.keys, this.receipts, this.format]) {
      // An ancestor's access rules may forbid creating what is already there.
      if (await session.read(calls.stat(path))) continue;
      const data = path === this.format ? Buffer.from(String(FORMAT_VERSION)) : NO_BYTES;
      await session.retrying(calls.create(path, data, 'persistent')).catch(unlessExisting);
    }
  }
}

export function unlessExisting(error: unknown): void {
  if (!isZooKeeperError(error, 'NODE_EXISTS')) throw error;
}
