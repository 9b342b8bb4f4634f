import type { BucketDefinition, BucketHome } from '../../../broker/delay/bucket.ts';
import { storedBuckets } from '../../../broker/delay/delay-index.ts';
import { metadataKey } from '../../../storage/metadata/keys.ts';
import type { QueueHome } from '../queues/queue.ts';
import type { ExchangeDefinition } from '../topology/definitions.ts';
import { ROOT } from '../topology/topology-store.ts';
import { ExchangeDelay } from './exchange-delay.ts';

/**
 * The waiting messages of one virtual host's exchanges. An exchange's are erased after its deletion is stored, and those
 * that a crash leaves with no exchange are erased by the next start.
 */
export class Delays {
  readonly #host: QueueHome;
  readonly #home: BucketHome;
  readonly #delays = new Set<ExchangeDelay>();
  readonly #erasures = new Set<Promise<void>>();
  /** The stored buckets that no exchange has claimed, by the id of the one that they belong to. */
  #unclaimed = new Map<string, BucketDefinition[]>();
  #isStarted = false;

  constructor(host: QueueHome) {
    const { broker, virtualHost, ownershipKey } = host;
    const parentKey = metadataKey(ROOT, 'delays', virtualHost);
    this.#host = host;
    this.#home = { queues: broker.queues, metadata: broker.metadata, parentKey, ownershipKey };
  }

  async load(): Promise<void> {
    this.#unclaimed = await storedBuckets(this.#home);
  }

  /** Undefined for an exchange that delays nothing. */
  add({
    delayId: id,
    name,
    durable,
  }: Pick<ExchangeDefinition, 'delayId' | 'name' | 'durable'>): ExchangeDelay | undefined {
    if (id === undefined) return undefined;
    const host = this.#host;
    const delay = new ExchangeDelay(
      {
        id,
        durable,
        home: this.#home,
        clock: host.broker.messageClock,
        logger: host.broker.logger.child({ virtualHost: host.virtualHost, exchange: name }),
        route: (message) => host.routeInternally(name, message) ?? [],
      },
      this.#unclaimed.get(id),
    );
    this.#unclaimed.delete(id);
    this.#delays.add(delay);
    if (this.#isStarted) delay.index.start();
    return delay;
  }

  /** Comes once every stored exchange has been added. */
  start(): void {
    for (const orphan of this.#claimOrphans()) this.remove(orphan);
    this.#isStarted = true;
    for (const delay of this.#delays) delay.index.start();
  }

  /** Erases the messages, in the background. */
  remove(delay: ExchangeDelay): void {
    const { broker, virtualHost } = this.#host;
    this.#delays.delete(delay);
    const erasure = delay.index
      .erase()
      .catch((err: unknown) => {
        broker.logger.warn({ err, virtualHost }, 'could not erase delayed messages; the next start will');
      })
      .finally(() => this.#erasures.delete(erasure));
    this.#erasures.add(erasure);
  }

  async stop(): Promise<void> {
    await Promise.all([...this.#erasures, ...[...this.#delays].map((delay) => delay.index.stop())]);
  }

  async erase(): Promise<void> {
    this.#claimOrphans();
    await Promise.all([...this.#erasures, ...[...this.#delays].map((delay) => delay.index.erase())]);
  }

  #claimOrphans(): ExchangeDelay[] {
    return [...this.#unclaimed.keys()].flatMap((delayId) => this.add({ delayId, name: '', durable: true }) ?? []);
  }
}
