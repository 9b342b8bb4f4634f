import { type Cluster, Remote } from './remote.ts';

/** Things of one sort, each made on first use so that a start loads none of their code. */
export class ByKind<Item> {
  readonly sort: string;
  readonly #cluster: Cluster;
  readonly #loaders = new Map<string, () => Promise<Item>>();

  constructor(sort: string, cluster: Cluster) {
    this.sort = sort;
    this.#cluster = cluster;
  }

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

  /** The one of this kind on any broker of the cluster. */
  remote<Own extends Item = Item>(kind: string): Remote<Own> {
    return new Remote(this.#cluster, { sort: this.sort, kind });
  }
}
