import type { ExchangeType, Pattern, Routable, Router } from './router.ts';

class DirectRouter<Binding extends Pattern> implements Router<Binding> {
  readonly #byKey = new Map<string, Set<Binding>>();

  add(binding: Binding): void {
    const bindings = this.#byKey.get(binding.routingKey) ?? new Set();
    this.#byKey.set(binding.routingKey, bindings.add(binding));
  }

  remove(binding: Binding): void {
    const bindings = this.#byKey.get(binding.routingKey);
    bindings?.delete(binding);
    if (bindings?.size === 0) this.#byKey.delete(binding.routingKey);
  }

  match(message: Routable): Iterable<Binding> {
    return this.#byKey.get(message.routingKey) ?? [];
  }
}

export const direct: ExchangeType = { createRouter: () => new DirectRouter() };
