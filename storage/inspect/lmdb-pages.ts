/**
 * Reads an LMDB file page by page. The library cannot do this job: it trusts the file, so damage ends the process or
 * hides the pages behind it, and even a read-only opening writes to the lock file. The layout is that of LMDB's data
 * version 2 on a little-endian, 64-bit machine.
 */
import type { FileWindow } from './file-window.ts';

const MAGIC = 0xbeefc0de;
const DATA_VERSION = 2;
const PAGE_SIZES = [4096, 8192, 16_384, 32_768, 65_536];
const PageField = { number: 0, transaction: 8, flags: 18, lower: 20, upper: 22, body: 24 } as const;
const PageFlag = { branch: 1, leaf: 2, overflow: 4, meta: 8 } as const;
const MetaField = { magic: 24, version: 28, mapSize: 40, freeTree: 48, mainTree: 96, lastPage: 144, transaction: 152 };
const TreeField = { pageSize: 0, flags: 4, depth: 6, entries: 32, root: 40 } as const;
const META_BYTES = 160;
const NODE_HEADER_BYTES = 8;
const NODE_OVERFLOWS = 1;
const MAX_DEPTH = 32;
const MAX_MAP_BYTES = 2 ** 44;

export interface Tree {
  readonly root: number;
  readonly depth: number;
  readonly entries: number;
}

/** One of the two commits that a file holds. */
export interface Snapshot {
  readonly pageBytes: number;
  readonly position: number;
  readonly transaction: number;
  readonly lastPage: number;
  readonly main: Tree;
  readonly free: Tree;
}

/** From `start`, and before `end`. */
export interface KeyBounds {
  readonly start?: Buffer | undefined;
  readonly end?: Buffer | undefined;
}

export interface TreeVisitor {
  pair(key: Buffer, value: Buffer, position: number): void;
  /** Keys within these bounds may be lost. */
  damaged(problem: string, position: number, bounds: KeyBounds): void;
}

const readNumber = (bytes: Buffer, at: number): number => bytes.readUInt32LE(at) + bytes.readUInt32LE(at + 4) * 2 ** 32;

export function isWithin(key: Buffer, { start, end }: KeyBounds): boolean {
  return (!start || key.compare(start) >= 0) && (!end || key.compare(end) < 0);
}

function treeAt(meta: Buffer, at: number): Tree {
  const depth = meta.readUInt16LE(at + TreeField.depth);
  return { root: readNumber(meta, at + TreeField.root), depth, entries: readNumber(meta, at + TreeField.entries) };
}

async function readSnapshot(file: FileWindow, position: number): Promise<Snapshot | undefined> {
  const meta = await file.read(position, META_BYTES);
  if (meta.length < META_BYTES || !(meta.readUInt16LE(PageField.flags) & PageFlag.meta)) return undefined;
  if (meta.readUInt32LE(MetaField.magic) !== MAGIC) return undefined;
  if (meta.readUInt16LE(MetaField.version) !== DATA_VERSION) return undefined;
  const pageBytes = meta.readUInt32LE(MetaField.freeTree + TreeField.pageSize);
  if (!PAGE_SIZES.includes(pageBytes) || (position > 0 && position !== pageBytes)) return undefined;
  if (meta.readUInt16LE(MetaField.mainTree + TreeField.flags) !== 0) return undefined;
  const lastPage = readNumber(meta, MetaField.lastPage);
  if (Math.max(readNumber(meta, MetaField.mapSize), lastPage * pageBytes) > MAX_MAP_BYTES) return undefined;
  return {
    pageBytes,
    position,
    transaction: readNumber(meta, MetaField.transaction),
    lastPage,
    main: treeAt(meta, MetaField.mainTree),
    free: treeAt(meta, MetaField.freeTree),
  };
}

/** The latest commit first. Of the two, one that is damaged is left out, and `damagedAt` says where. */
export async function readSnapshots(file: FileWindow): Promise<{ snapshots: Snapshot[]; damagedAt?: number }> {
  const first = await readSnapshot(file, 0);
  let second: Snapshot | undefined;
  for (const position of first ? [first.pageBytes] : PAGE_SIZES) second ??= await readSnapshot(file, position);
  if (!first) return { snapshots: second ? [second] : [], damagedAt: 0 };
  if (!second) return { snapshots: [first], damagedAt: first.pageBytes };
  const snapshots = [first, second].sort((a, b) => b.transaction - a.transaction);
  const gap = Math.abs(first.transaction - second.transaction);
  const areNeighbours = gap === 1 ? first.transaction % 2 === 0 : gap === 0 && first.transaction === 0;
  if (areNeighbours) return { snapshots };
  // The roots say which commit wrote them, and so stand in for the number that is damaged.
  const ages = new Map<Snapshot, number>();
  for (const each of snapshots) {
    const root = await file.read(each.main.root * each.pageBytes, PageField.body);
    ages.set(each, root.length < PageField.body ? -1 : readNumber(root, PageField.transaction));
  }
  snapshots.sort((a, b) => (ages.get(b) ?? 0) - (ages.get(a) ?? 0));
  return { snapshots, damagedAt: (ages.get(first) === first.transaction ? second : first).position };
}

interface Node {
  readonly at: number;
  readonly key: Buffer;
}

/** One walk over one tree of a snapshot. */
export class TreeWalk {
  readonly #file: FileWindow;
  readonly #snapshot: Snapshot;
  readonly #tree: Tree;
  readonly #visitor: TreeVisitor;
  readonly #seen = new Set<number>();
  #pairCount = 0;
  #isWhole = true;

  constructor(file: FileWindow, snapshot: Snapshot, tree: Tree, visitor: TreeVisitor) {
    this.#file = file;
    this.#snapshot = snapshot;
    this.#tree = tree;
    this.#visitor = visitor;
  }

  async run(): Promise<void> {
    const { root, depth, entries } = this.#tree;
    if (depth > 0 || root < Number.MAX_SAFE_INTEGER) await this.#walk(root, 1, {});
    if (this.#isWhole && this.#pairCount !== entries) {
      this.#damaged(`the database counts ${entries} keys and has ${this.#pairCount}`, this.#snapshot.position, {});
    }
  }

  async #walk(number: number, level: number, bounds: KeyBounds): Promise<void> {
    const position = number * this.#snapshot.pageBytes;
    const page = level <= MAX_DEPTH ? await this.#page(number, this.#snapshot.pageBytes) : undefined;
    const flags = page?.readUInt16LE(PageField.flags);
    if (!page || (flags !== PageFlag.branch && flags !== PageFlag.leaf)) {
      return this.#damaged('a page is missing or damaged', Math.min(position, this.#file.size), bounds);
    }
    if ((flags === PageFlag.leaf) !== (level === this.#tree.depth))
      this.#damaged('a page is out of place', position, bounds);
    const nodes = this.#nodesOf(page, position, bounds);
    for (const [index, node] of nodes.entries()) {
      if (flags === PageFlag.leaf) await this.#visitLeafNode(page, position, node, nodes[index - 1], bounds);
      else {
        const start = index === 0 ? bounds.start : node.key;
        await this.#walk(page.readUIntLE(node.at, 6), level + 1, { start, end: nodes[index + 1]?.key ?? bounds.end });
      }
    }
  }

  /** Each page is given once, so that a pointer which leads back cannot make the walk endless. */
  async #page(number: number, bytes: number): Promise<Buffer | undefined> {
    const position = number * this.#snapshot.pageBytes;
    if (number > this.#snapshot.lastPage || position + bytes > this.#file.size || this.#seen.has(number))
      return undefined;
    this.#seen.add(number);
    const page = await this.#file.read(position, bytes);
    const isOwn = readNumber(page, PageField.number) === number;
    return isOwn && readNumber(page, PageField.transaction) < 2 ** 48 ? page : undefined;
  }

  #nodesOf(page: Buffer, position: number, bounds: KeyBounds): Node[] {
    const [lower, upper] = [page.readUInt16LE(PageField.lower), page.readUInt16LE(PageField.upper)];
    const count = Math.min(lower, upper, page.length - PageField.body) >>> 1;
    const nodes: Node[] = [];
    for (let index = 0; index < count; index++) {
      const at = PageField.body + page.readUInt16LE(PageField.body + 2 * index);
      const keyAt = at + NODE_HEADER_BYTES;
      const keyEnd = keyAt <= page.length ? keyAt + page.readUInt16LE(at + 6) : Number.POSITIVE_INFINITY;
      if (keyEnd <= page.length) nodes.push({ at, key: page.subarray(keyAt, keyEnd) });
    }
    const isPacked = Math.min(...nodes.map(({ at }) => at)) === PageField.body + upper;
    if (!isPacked || 2 * nodes.length !== lower) this.#damaged("a page's list of keys is damaged", position, bounds);
    return nodes;
  }

  async #visitLeafNode(page: Buffer, base: number, node: Node, before: Node | undefined, bounds: KeyBounds) {
    const { at, key } = node;
    // The free list's keys are numbers, which sort in another way.
    const isSorted = this.#tree !== this.#snapshot.main || (isWithin(key, bounds) && before?.key.compare(key) !== 1);
    if (!isSorted) this.#damaged('a key is out of order', base + at, bounds);
    const value = await this.#valueOf(page, node);
    if (!value) return this.#damaged('a value is missing or damaged', base + at, bounds);
    this.#pairCount++;
    this.#visitor.pair(key, value, base + at);
  }

  async #valueOf(page: Buffer, { at, key }: Node): Promise<Buffer | undefined> {
    const [bytes, flags] = [page.readUInt32LE(at), page.readUInt16LE(at + 4)];
    const start = at + NODE_HEADER_BYTES + key.length;
    if (flags === 0) return start + bytes <= page.length ? page.subarray(start, start + bytes) : undefined;
    if (flags !== NODE_OVERFLOWS || start + 8 > page.length) return undefined;
    const pages = await this.#page(readNumber(page, start), PageField.body + bytes);
    return pages && pages.readUInt16LE(PageField.flags) & PageFlag.overflow
      ? pages.subarray(PageField.body)
      : undefined;
  }

  #damaged(problem: string, position: number, bounds: KeyBounds): void {
    this.#isWhole = false;
    this.#visitor.damaged(problem, position, bounds);
  }
}
