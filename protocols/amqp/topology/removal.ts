import type { MetadataWrite } from '../../../storage/metadata/metadata-store.ts';
import { type Binding, bindingSurvivesRestart, detach } from './binding.ts';
import type { Exchange } from './exchange.ts';
import type { Topology } from './topology.ts';
import { MAX_DELETIONS_PER_COMMIT } from './topology-store.ts';

/**
 * Bindings and exchanges to remove, with all that follows: an exchange takes the bindings from and to it, and an
 * auto-delete exchange goes with the last binding from it.
 */
export class Removal {
  readonly #topology: Topology;
  readonly #bindings: Set<Binding>;
  readonly #exchanges = new Set<Exchange>();

  constructor(topology: Topology, bindings: Iterable<Binding>, exchange?: Exchange) {
    this.#topology = topology;
    this.#bindings = new Set(bindings);
    if (exchange) this.#include(exchange);
    const lost = new Map<Exchange, number>();
    // The loop also reaches the bindings that are added while it runs.
    for (const { exchange: source } of this.#bindings) {
      const count = (lost.get(source) ?? 0) + 1;
      lost.set(source, count);
      if (source.definition.autoDelete && count === source.bindings.size) this.#include(source);
    }
  }

  /**
   * One commit, which `decide` makes, takes the exchanges and as many bindings as fit. A crash before the others follow
   * leaves bindings with an end missing, which the next load drops.
   */
  async store(decide: (deletions: MetadataWrite[]) => Promise<void>): Promise<void> {
    const { store } = this.#topology;
    const exchanges = [...this.#exchanges].filter((exchange) => exchange.survivesRestart);
    const deletions = [
      ...exchanges.map(({ name }) => store.deletion('exchanges', name)),
      ...[...this.#bindings].filter(bindingSurvivesRestart).map(({ id }) => store.deletion('bindings', id)),
    ];
    await decide(deletions.slice(0, MAX_DELETIONS_PER_COMMIT));
    await store.commitInParts(deletions.slice(MAX_DELETIONS_PER_COMMIT));
  }

  /** Takes them out of routing. */
  forget(): void {
    for (const binding of this.#bindings) detach(binding);
    for (const { name, delay } of this.#exchanges) {
      this.#topology.exchanges.delete(name);
      // Were the deletion to fail, messages released meanwhile would have gone nowhere.
      void delay?.index.stop();
    }
  }

  /** Comes once the deletions are stored. */
  eraseDelayedMessages(): void {
    for (const { delay } of this.#exchanges) if (delay) this.#topology.delays.remove(delay);
  }

  async apply(): Promise<void> {
    await this.store((deletions) => this.#topology.store.commit(deletions));
    this.forget();
    this.eraseDelayedMessages();
  }

  #include(exchange: Exchange): void {
    this.#exchanges.add(exchange);
    for (const binding of [...exchange.bindings.values(), ...exchange.incoming]) this.#bindings.add(binding);
  }
}
