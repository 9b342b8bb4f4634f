import type { ExchangeType, Pattern, Routable, Router } from './router.ts';

const ONE_WORD = '*';
const ANY_WORDS = '#';

/** The patterns that start with the words on the path to this node. */
class TrieNode<Binding> {
  readonly parent: TrieNode<Binding> | undefined;
  readonly word: string;
  children: Map<string, TrieNode<Binding>> | undefined;
  bindings: Set<Binding> | undefined;
  /** The last matching step that reached this node. */
  reachedInStep = 0;

  constructor(parent: TrieNode<Binding> | undefined, word: string) {
    this.parent = parent;
    this.word = word;
  }
}

/** The empty key has no words, while `a.` has two. */
function wordsOf(key: string): string[] {
  return key === '' ? [] : key.split('.');
}

/**
 * Follows every pattern that still fits, all together and one word at a time. A step visits a node at most once, so
 * there is no backtracking for `#` to multiply, and patterns that have stopped fitting cost nothing.
 */
class TopicRouter<Binding extends Pattern> implements Router<Binding> {
  readonly #root = new TrieNode<Binding>(undefined, '');
  #step = 0;

  add(binding: Binding): void {
    let node = this.#root;
    for (const word of wordsOf(binding.routingKey)) {
      node.children ??= new Map();
      const child = node.children.get(word) ?? new TrieNode(node, word);
      node.children.set(word, child);
      node = child;
    }
    node.bindings ??= new Set();
    node.bindings.add(binding);
  }

  remove(binding: Binding): void {
    let node: TrieNode<Binding> | undefined = this.#root;
    for (const word of wordsOf(binding.routingKey)) node = node?.children?.get(word);
    node?.bindings?.delete(binding);
    while (node?.parent && !node.bindings?.size && !node.children?.size) {
      node.parent.children?.delete(node.word);
      node = node.parent;
    }
  }

  match(message: Routable): Iterable<Binding> {
    let nodes: TrieNode<Binding>[] = [];
    this.#step++;
    this.#reach(this.#root, nodes);
    for (const word of wordsOf(message.routingKey)) nodes = this.#advance(nodes, word);
    const matches: Binding[] = [];
    for (const { bindings } of nodes) {
      if (bindings) for (const binding of bindings) matches.push(binding);
    }
    return matches;
  }

  #advance(nodes: readonly TrieNode<Binding>[], word: string): TrieNode<Binding>[] {
    const next: TrieNode<Binding>[] = [];
    this.#step++;
    for (const node of nodes) {
      if (node.word === ANY_WORDS) this.#reach(node, next);
      this.#reach(node.children?.get(word), next);
      this.#reach(node.children?.get(ONE_WORD), next);
    }
    return next;
  }

  /** Reaching a node also reaches each `#` that follows it, since that may stand for no words. */
  #reach(first: TrieNode<Binding> | undefined, reached: TrieNode<Binding>[]): void {
    for (let node = first; node && node.reachedInStep !== this.#step; node = node.children?.get(ANY_WORDS)) {
      node.reachedInStep = this.#step;
      reached.push(node);
    }
  }
}

export const topic: ExchangeType = { createRouter: () => new TopicRouter() };
