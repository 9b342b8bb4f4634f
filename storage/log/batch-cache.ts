import { baseOffsetOf, endOffsetOf } from '../records/batch.ts';
import { firstIndexWhere } from '../sorted.ts';

/** What a cached batch costs beyond its bytes: its node, its Buffer object and the allocator's share. */
const NODE_OVERHEAD_BYTES = 256;

/** A view keeps its whole allocation alive, so that is what it costs, once for neighbours that share it. */
interface Allocation {
  readonly bytes: number;
  nodeCount: number;
}

interface CacheNode {
  readonly batch: Buffer;
  readonly endOffset: number;
  readonly allocation: Allocation;
  readonly tail: CachedTail;
  older: CacheNode | undefined;
  newer: CacheNode | undefined;
}

/** The most recently appended batches of all logs, within one budget. The oldest goes first. */
export class BatchCache {
  readonly #maxBytes: number;
  #sizeBytes = 0;
  #oldest: CacheNode | undefined;
  #newest: CacheNode | undefined;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  link(batch: Buffer, tail: CachedTail): CacheNode {
    const older = this.#newest;
    const { buffer } = batch;
    const allocation = older?.batch.buffer === buffer ? older.allocation : { bytes: buffer.byteLength, nodeCount: 0 };
    const node: CacheNode = { batch, endOffset: endOffsetOf(batch), allocation, tail, older, newer: undefined };
    if (older) older.newer = node;
    else this.#oldest = node;
    this.#newest = node;
    this.#sizeBytes += NODE_OVERHEAD_BYTES + (allocation.nodeCount++ === 0 ? allocation.bytes : 0);
    return node;
  }

  unlink(node: CacheNode): void {
    if (node.older) node.older.newer = node.newer;
    else this.#oldest = node.newer;
    if (node.newer) node.newer.older = node.older;
    else this.#newest = node.older;
    this.#sizeBytes -= NODE_OVERHEAD_BYTES + (--node.allocation.nodeCount === 0 ? node.allocation.bytes : 0);
  }

  shrink(): void {
    while (this.#oldest && this.#sizeBytes > this.#maxBytes) this.#oldest.tail.dropBefore(this.#oldest.endOffset);
  }
}

/** One log's share of the cache: always an unbroken run of batches that ends at the end of the log. */
export class CachedTail {
  readonly #cache: BatchCache;
  /** Slots before `#first` are spent. They are cut off in bulk, since shifting a long array is slow. */
  #nodes: (CacheNode | undefined)[] = [];
  #first = 0;

  constructor(cache: BatchCache) {
    this.#cache = cache;
  }

  add(batch: Buffer): void {
    this.#nodes.push(this.#cache.link(batch, this));
    this.#cache.shrink();
  }

  /** Drops the batches that end at or before `offset`. */
  dropBefore(offset: number): void {
    for (let node = this.#nodes[this.#first]; node && node.endOffset <= offset; node = this.#nodes[this.#first]) {
      this.#cache.unlink(node);
      this.#nodes[this.#first++] = undefined;
    }
    if (this.#first > 0 && this.#first * 2 >= this.#nodes.length) {
      this.#nodes = this.#nodes.slice(this.#first);
      this.#first = 0;
    }
  }

  /** As `Log.read`, or undefined if `offset` is older than the cache. */
  read(offset: number, maxBytes: number): Buffer[] | undefined {
    const nodes = this.#nodes;
    const oldest = nodes[this.#first];
    if (!oldest || offset < baseOffsetOf(oldest.batch)) return undefined;
    const from = firstIndexWhere(this.#first, nodes.length, (index) => (nodes[index] as CacheNode).endOffset > offset);
    const batches: Buffer[] = [];
    let bytes = 0;
    for (let index = from; index < nodes.length; index++) {
      const { batch } = nodes[index] as CacheNode;
      bytes += batch.length;
      if (bytes > maxBytes && batches.length > 0) break;
      batches.push(batch);
    }
    return batches;
  }
}
