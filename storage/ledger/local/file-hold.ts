import type { Disk } from '../../disk/disk.ts';

/**
 * Keeps files in place while a backup copies them. Those that the store has finished with meanwhile are ones that no
 * checkpoint names, so after a crash the next start removes them.
 */
export class FileHold {
  readonly #disk: Disk;
  #held: ReadonlySet<string> = new Set();
  #unwanted: string[] = [];

  constructor(disk: Disk) {
    this.#disk = disk;
  }

  /** Whether a release would free any space. */
  get isCostly(): boolean {
    return this.#unwanted.length > 0;
  }

  has(path: string): boolean {
    return this.#held.has(path);
  }

  take(paths: readonly string[]): void {
    if (this.#held.size > 0) throw new Error("The store's files are held already");
    this.#held = new Set(paths);
  }

  /** Removes the file now, or else with the release. */
  async remove(path: string): Promise<void> {
    if (this.#held.has(path)) this.#unwanted.push(path);
    else await this.#disk.remove(path);
  }

  async release(): Promise<void> {
    this.#held = new Set();
    for (const path of this.#unwanted.splice(0)) await this.#disk.remove(path);
  }
}
