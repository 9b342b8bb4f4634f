import { parentOf } from '../changes.ts';
import type { MetadataEntry } from '../metadata-store.ts';

function inKeyOrder(left: MetadataEntry, right: MetadataEntry): number {
  return left.key < right.key ? -1 : Number(left.key > right.key);
}

/** A buffer from Node's shared pool would keep 8 KiB alive for as long as its key lives. */
function unpooledCopyOf(bytes: Buffer): Buffer {
  return Buffer.alloc(bytes.length, bytes.length === 0 ? 0 : bytes);
}

function copyOf(entry: MetadataEntry): MetadataEntry {
  return { key: entry.key, value: Buffer.from(entry.value), version: entry.version };
}

/** Entries in memory, grouped by parent. Values are copied both ways, as a store on disk would copy them. */
export class EntryTree {
  readonly #byParent = new Map<string, Map<string, MetadataEntry>>();

  versionOf(key: string): number | undefined {
    return this.#byParent.get(parentOf(key))?.get(key)?.version;
  }

  get(key: string): MetadataEntry | undefined {
    const entry = this.#byParent.get(parentOf(key))?.get(key);
    return entry && copyOf(entry);
  }

  list(parent: string): MetadataEntry[] {
    return Array.from(this.#byParent.get(parent)?.values() ?? [], copyOf).sort(inKeyOrder);
  }

  set(key: string, value: Buffer, version: number): void {
    const parent = parentOf(key);
    const children = this.#byParent.get(parent) ?? new Map<string, MetadataEntry>();
    this.#byParent.set(parent, children.set(key, { key, value: unpooledCopyOf(value), version }));
  }

  delete(key: string): void {
    const parent = parentOf(key);
    const children = this.#byParent.get(parent);
    if (children?.delete(key) && children.size === 0) this.#byParent.delete(parent);
  }

  clear(): void {
    this.#byParent.clear();
  }
}
