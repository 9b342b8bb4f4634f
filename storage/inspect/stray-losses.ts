import type { LedgerId } from '../ledger/ledger-store.ts';
import type { Loss, StoreFile } from './store-files.ts';

/** The losses that nothing ties to a ledger, in the order of the store. Any ledger may have had entries in them. */
export class StrayLosses {
  readonly #losses: { readonly loss: Loss; readonly file: StoreFile }[] = [];
  #unexplainedBytes = 0;

  get count(): number {
    return this.#losses.length;
  }

  add({ file: path, position, bytes }: Loss, file: StoreFile): void {
    this.#losses.push({ loss: { file: path, position, bytes }, file });
    this.#unexplainedBytes += bytes;
  }

  /** Those, after the first `count`, that lie where this ledger may have had entries. */
  after(count: number, id: LedgerId): Loss[] {
    const mayHold = ({ summary }: StoreFile): boolean =>
      summary?.idRanges.some(([first, last]) => first <= id && id <= last) ?? true;
    return this.#losses.slice(count).flatMap(({ loss, file }) => (mayHold(file) ? [loss] : []));
  }

  /** A ledger that goes on after a gap shows how much it had there, which is then not the end of any other. */
  explain(bytes: number): void {
    this.#unexplainedBytes -= bytes;
  }

  /** The most that a ledger can have had in these. */
  maxBytesIn(losses: readonly Loss[]): number {
    const bytes = losses.reduce((sum, loss) => sum + loss.bytes, 0);
    // More was explained than lost, so something else is wrong too, and the sums prove nothing.
    return this.#unexplainedBytes < 0 ? bytes : Math.min(bytes, this.#unexplainedBytes);
  }
}
