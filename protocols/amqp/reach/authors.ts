import type { Principal } from '../../../broker/access.ts';
import type { Queue } from '../queues/queue.ts';
import type { Authored } from '../topology/definitions.ts';
import type { Exchange } from '../topology/exchange.ts';
import type { RouteChange } from '../topology/topology.ts';
import type { VirtualHost } from '../topology/virtual-host.ts';

/** How many authors may be added, beyond as many again as were last counted, before those who are gone are dropped. */
const SLACK = 64;

/** An ACL can tell a user's addresses apart. */
export const idOf = ({ name, host = '' }: Principal): string => `${host} ${name}`;

function partsOf(change: RouteChange): Authored[] {
  if (change.kind === 'forwarder') return [];
  if (change.kind === 'bind') return [change.binding];
  return [...change.queues, ...change.exchanges].flatMap(([{ definition }, policy]) => [definition, policy]);
}

/** Everyone who made a part of one virtual host's routes, and perhaps some whose parts are gone. */
export class Authors {
  readonly #host: VirtualHost;
  readonly #known = new Map<string, Principal>();
  #recountAt = 0;

  constructor(host: VirtualHost) {
    this.#host = host;
  }

  get isEmpty(): boolean {
    return this.#known.size === 0;
  }

  some(test: (author: Principal) => boolean): boolean {
    for (const author of this.#known.values()) if (test(author)) return true;
    return false;
  }

  /** Must be told of every change. */
  note(change: RouteChange, underWay: ReadonlySet<RouteChange>): void {
    if (this.#known.size >= this.#recountAt) this.#recount(underWay);
    this.#add(partsOf(change));
  }

  #recount(underWay: ReadonlySet<RouteChange>): void {
    const host = this.#host;
    const items: (Queue | Exchange)[] = [...host.queues(), ...host.exchanges()];
    this.#known.clear();
    this.#add(items.flatMap(({ definition, policy }) => [definition, policy]));
    this.#add(host.bindings());
    this.#add([...underWay].flatMap(partsOf));
    this.#recountAt = 2 * this.#known.size + SLACK;
  }

  #add(parts: readonly Authored[]): void {
    for (const { author } of parts) if (author) this.#known.set(idOf(author), author);
  }
}
