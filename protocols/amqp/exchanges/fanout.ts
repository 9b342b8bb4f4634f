import type { ExchangeType, Pattern, Router } from './router.ts';

class FanoutRouter<Binding extends Pattern> implements Router<Binding> {
  readonly #bindings = new Set<Binding>();

  add(binding: Binding): void {
    this.#bindings.add(binding);
  }

  remove(binding: Binding): void {
    this.#bindings.delete(binding);
  }

  match(): Iterable<Binding> {
    return this.#bindings;
  }
}

export const fanout: ExchangeType = { ignoresCopyKeys: true, createRouter: () => new FanoutRouter() };
