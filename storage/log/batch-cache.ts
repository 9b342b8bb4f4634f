import type { BufferLoan } from '../buffer-loan.ts';
import { baseOffsetOf, endOffsetOf } from '../records/batch.ts';
import { MIN_SLAB_BYTES, Slab } from '../slab.ts';
import { firstIndexWhere } from '../sorted.ts';

/** What a cached batch costs beyond its bytes: its node, its Buffer object and the allocator's share. */
const NODE_OVERHEAD_BYTES = 256;

/** A view keeps its whole allocation alive, so that is what it costs, once for neighbours that share it. */
interface Allocation {
  readonly memory: ArrayBufferLike;
  /** Held for as long as it has nodes. */
  readonly slab: Slab | undefined;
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

/**
 * Whether a batch was cut from Node's pool of small buffers, among short-lived ones. Keeping it would keep them too, and
 * so many dying old would have V8 collect the whole heap about once a second.
 */
function isPooled(batch: Buffer): boolean {
  return batch.length < MIN_SLAB_BYTES / 2 && batch.buffer.byteLength === Buffer.poolSize && !Slab.under(batch);
}

/** The most recently appended batches of all logs, within one budget. The oldest goes first. */
export class BatchCache {
  readonly #maxBytes: number;
  #sizeBytes = 0;
  #oldest: CacheNode | undefined;
  #newest: CacheNode | undefined;
  /** Where small batches are being gathered, held once. */
  #pack: Slab | undefined;
  #packedBytes = 0;

  constructor(maxBytes: number) {
    this.#maxBytes = maxBytes;
  }

  get sizeBytes(): number {
    return this.#sizeBytes;
  }

  link(appended: Buffer, tail: CachedTail): CacheNode {
    const batch = isPooled(appended) ? this.#packed(appended) : appended;
    const older = this.#newest;
    const memory = batch.buffer;
    const allocation =
      older?.allocation.memory === memory
        ? older.allocation
        : { memory, slab: Slab.under(batch)?.hold(), nodeCount: 0 };
    const node: CacheNode = { batch, endOffset: endOffsetOf(batch), allocation, tail, older, newer: undefined };
    if (older) older.newer = node;
    else this.#oldest = node;
    this.#newest = node;
    this.#sizeBytes += NODE_OVERHEAD_BYTES + (allocation.nodeCount++ === 0 ? memory.byteLength : 0);
    return node;
  }

  unlink(node: CacheNode): void {
    if (node.older) node.older.newer = node.newer;
    else this.#oldest = node.newer;
    if (node.newer) node.newer.older = node.older;
    else this.#newest = node.older;
    // A dead node in the old generation would otherwise keep every later one alive until the next full collection.
    node.older = undefined;
    node.newer = undefined;
    this.#sizeBytes -= NODE_OVERHEAD_BYTES;
    if (--node.allocation.nodeCount > 0) return;
    this.#sizeBytes -= node.allocation.memory.byteLength;
    node.allocation.slab?.release();
  }

  shrink(): void {
    while (this.#oldest && this.#sizeBytes > this.#maxBytes) this.#oldest.tail.evictOldest();
  }

  #packed(batch: Buffer): Buffer {
    if (!this.#pack || this.#packedBytes + batch.length > this.#pack.bytes.length) {
      this.#pack?.release();
      this.#pack = Slab.take(MIN_SLAB_BYTES);
      this.#packedBytes = 0;
    }
    const start = this.#packedBytes;
    this.#pack.bytes.set(batch, start);
    this.#packedBytes += batch.length;
    return this.#pack.bytes.subarray(start, this.#packedBytes);
  }
}

/**
 * One log's share of the cache: always an unbroken run of batches that ends at the end of the log. A log that nobody read
 * in all the time that a batch was cached gives up its share until somebody does, so that it crowds out no other.
 */
export class CachedTail {
  readonly #cache: BatchCache;
  /** Slots before `#first` are spent. They are cut off in bulk, since shifting a long array is slow. */
  #nodes: (CacheNode | undefined)[] = [];
  #first = 0;
  /** How many of the newest batches came after the last sign of a reader. */
  #unreadCount = 0;
  #isUnwanted = false;

  constructor(cache: BatchCache) {
    this.#cache = cache;
  }

  add(batch: Buffer): void {
    if (this.#isUnwanted) return;
    this.#nodes.push(this.#cache.link(batch, this));
    this.#unreadCount++;
    this.#cache.shrink();
  }

  noteReader(): void {
    this.#unreadCount = 0;
    this.#isUnwanted = false;
  }

  evictOldest(): void {
    this.#isUnwanted = this.#unreadCount >= this.#nodes.length - this.#first;
    this.dropBefore(this.#isUnwanted ? Number.POSITIVE_INFINITY : (this.#nodes[this.#first] as CacheNode).endOffset);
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
  read(offset: number, maxBytes: number, loan?: BufferLoan): Buffer[] | undefined {
    const nodes = this.#nodes;
    const oldest = nodes[this.#first];
    if (!oldest || offset < baseOffsetOf(oldest.batch)) return undefined;
    const from = firstIndexWhere(this.#first, nodes.length, (index) => (nodes[index] as CacheNode).endOffset > offset);
    const batches: Buffer[] = [];
    let bytes = 0;
    for (let index = from; index < nodes.length; index++) {
      const { batch, allocation } = nodes[index] as CacheNode;
      bytes += batch.length;
      if (bytes > maxBytes && batches.length > 0) break;
      batches.push(batch);
      if (!allocation.slab) continue;
      // A reader with no loan may keep the batch for good.
      if (loan) loan.share(allocation.slab);
      else allocation.slab.hold();
    }
    return batches;
  }
}
