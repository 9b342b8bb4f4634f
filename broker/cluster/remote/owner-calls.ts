import type { Clock, Timer } from '../../../storage/clock.ts';
import { pause } from '../../../storage/deadline.ts';
import { isStorageError, StorageError } from '../../../storage/errors.ts';
import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import { type Ownership, partitionKey } from '../../ownership.ts';
import type { PeerMethod, Peers } from '../../peers.ts';
import type { TopicRegistry } from '../../topics/topic-registry.ts';
import { notOwner } from '../tenure.ts';
import type { Place, PlaceRequest } from './methods.ts';

/** How long work on a partition waits for an owner that can do it: three of ZooKeeper's default timeouts. */
export const PATIENCE_MS = 30_000;
/** How long calls go on once their own bundle is being handed over, which waits 3 s for them. */
const HAND_OVER_MS = 2000;
const RETRY_DELAY_MS = 100;

export interface OwnerCallsOptions {
  /** The bundle on whose behalf the calls are made. */
  readonly bundle: number;
  /** That bundle's, which has a `failure` once the tenure is over. */
  readonly metadata: Pick<MetadataStore, 'failure'>;
  readonly topics: TopicRegistry;
  readonly ownership: Ownership;
  readonly peers: Peers;
  readonly clock: Clock;
}

/** The calls that one tenure makes to partitions' owners. They ride out a failover there, and end with the tenure here. */
export class OwnerCalls {
  readonly #options: OwnerCallsOptions;
  /** Each with the id of its topic, if it has one. */
  readonly #underWay = new Map<AbortController, string | undefined>();
  readonly #unwatch: (() => void)[];
  #wasServed = false;
  #ending: Timer | undefined;
  #hasEnded = false;

  constructor(options: OwnerCallsOptions) {
    this.#options = options;
    this.#unwatch = [
      options.ownership.onChange(() => this.#onOwnersChanged()),
      options.topics.onDeleted(({ id }) => this.#abort((topicId) => topicId === id)),
    ];
  }

  get hasEnded(): boolean {
    return this.#hasEnded || this.#options.metadata.failure !== undefined;
  }

  bundleOf({ topicId, partition }: Place): number {
    return this.#options.ownership.bundleOf(partitionKey(topicId, partition));
  }

  /** Fails with `CLOSED` once the topic is deleted. */
  toPartition<Request extends PlaceRequest, Reply>(
    method: PeerMethod<Request, Reply>,
    request: Request,
    timeoutMs = PATIENCE_MS,
  ): Promise<Reply> {
    return this.toBundle(this.bundleOf(request.place), method, request, timeoutMs, request.place.topicId);
  }

  async toBundle<Request, Reply>(
    target: number,
    method: PeerMethod<Request, Reply>,
    request: Request,
    timeoutMs: number,
    topicId?: string,
  ): Promise<Reply> {
    const { bundle, ownership, peers, clock } = this.#options;
    const deadlineMs = clock.nowMs() + timeoutMs;
    for (;;) {
      this.#check(topicId);
      const controller = new AbortController();
      this.#underWay.set(controller, topicId);
      // During a hand-over the bundle is no longer served, but nobody else has it yet.
      const sender = ownership.owns(bundle) ? { onBehalfOf: bundle } : undefined;
      const options = { ...sender, timeoutMs: deadlineMs - clock.nowMs(), signal: controller.signal };
      try {
        const reply = await peers.callOwner(target, method, request, options);
        // What was stored after the tenure may be beyond the reach of the queues that it was meant for.
        this.#check(undefined);
        return reply;
      } catch (error) {
        this.#check(topicId);
        const isHandingOver = isStorageError(error, 'FENCED') && !ownership.owns(bundle);
        const mayRepeat = isHandingOver || isStorageError(error, 'UNAVAILABLE');
        if (!mayRepeat || clock.nowMs() + RETRY_DELAY_MS >= deadlineMs) throw error;
      } finally {
        this.#underWay.delete(controller);
      }
      await this.pause();
    }
  }

  pause(): Promise<void> {
    return pause(this.#options.clock, RETRY_DELAY_MS);
  }

  end(): void {
    this.#hasEnded = true;
    this.#ending?.cancel();
    for (const unwatch of this.#unwatch) unwatch();
    this.#abort(() => true);
  }

  #check(topicId: string | undefined): void {
    const { bundle, topics } = this.#options;
    if (this.hasEnded) throw notOwner(bundle);
    if (topicId !== undefined && topics.isGone(topicId)) throw new StorageError('CLOSED', 'the topic was deleted');
  }

  #abort(isOver: (topicId: string | undefined) => boolean): void {
    for (const [controller, topicId] of this.#underWay) if (isOver(topicId)) controller.abort();
  }

  /** The protocols let a bundle go first, and wait for these calls to do so. */
  #onOwnersChanged(): void {
    const { bundle, ownership, clock } = this.#options;
    if (ownership.owns(bundle)) this.#wasServed = true;
    else if (this.hasEnded) this.end();
    else if (this.#wasServed) this.#ending ??= clock.setTimer(HAND_OVER_MS, () => this.end());
  }
}
