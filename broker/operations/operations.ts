import type { BacklogSource } from './backlog-source.ts';
import type { PublishTarget } from './publish-target.ts';
import { Traffic } from './traffic.ts';

/** Things of one sort, each made on first use so that a start loads none of their code. */
export class ByKind<Item> {
  readonly #loaders = new Map<string, () => Promise<Item>>();

  register(kind: string, load: () => Promise<Item>): void {
    if (this.#loaders.has(kind)) throw new Error(`the kind ${kind} is registered already`);
    let loaded: Promise<Item> | undefined;
    this.#loaders.set(kind, () => {
      loaded ??= load();
      return loaded;
    });
  }

  get kinds(): string[] {
    return [...this.#loaders.keys()];
  }

  get(kind: string): Promise<Item> | undefined {
    return this.#loaders.get(kind)?.();
  }
}

/** Where handlers offer what the admin API, the metrics and the test kit need, so that those know no protocol's internals. */
export class Operations {
  readonly backlogs = new ByKind<BacklogSource>();
  readonly targets = new ByKind<PublishTarget>();
  readonly #traffic = new Map<string, Traffic>();

  /** By protocol. */
  get traffic(): ReadonlyMap<string, Traffic> {
    return this.#traffic;
  }

  trafficOf(protocol: string): Traffic {
    const traffic = this.#traffic.get(protocol) ?? new Traffic();
    this.#traffic.set(protocol, traffic);
    return traffic;
  }
}
