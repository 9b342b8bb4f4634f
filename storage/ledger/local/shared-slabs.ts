import type { BufferLoan } from '../../buffer-loan.ts';
import { MAX_SLAB_BYTES, Slab } from '../../slab.ts';

/** Two full Fetch responses, at the 1 MiB for each partition that clients ask for by default. */
export const MAX_SHARED_SLABS = 32;

/**
 * Memory that another thread can fill. V8 does not count it when it decides to collect, so any that was dropped would
 * pile up without limit. None is dropped, therefore, and all are of one size. Only pages that were used take memory.
 */
export class SharedSlabs {
  readonly #spares: Slab[] = [];
  /** One that is never given back counts until it has been collected. */
  #count = 0;
  readonly #collected = new FinalizationRegistry<undefined>(() => this.#count--);

  /** `MAX_SLAB_BYTES` that are the loan's until it is given back, or undefined if all are out. */
  lendTo(loan: BufferLoan): SharedArrayBuffer | undefined {
    const slab = this.#spares.pop() ?? this.#make();
    if (!slab) return undefined;
    loan.share(slab);
    return slab.bytes.buffer as SharedArrayBuffer;
  }

  #make(): Slab | undefined {
    if (this.#count >= MAX_SHARED_SLABS) return undefined;
    const memory = new SharedArrayBuffer(MAX_SLAB_BYTES);
    this.#count++;
    this.#collected.register(memory, undefined);
    return new Slab(Buffer.from(memory), (slab) => this.#spares.push(slab));
  }
}
