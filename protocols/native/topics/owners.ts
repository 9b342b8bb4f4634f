import { type BrokerNode, NO_BROKER, type Ownership, partitionKey } from '../../../broker/ownership.ts';
import type { Topic } from '../../../broker/topics/topics.ts';
import type { BrokerView } from '../../handler.ts';
import { OWNER_WAIT_MS } from '../limits.ts';
import { Refusal } from '../wire/errors.ts';

interface Place {
  readonly topic: Topic;
  readonly partition: number;
}

export function bundleOf(ownership: Ownership, { topic, partition }: Place): number {
  return ownership.bundleOf(partitionKey(topic.id, partition));
}

export function checkOwned(ownership: Ownership, place: Place): void {
  if (ownership.owns(bundleOf(ownership, place))) return;
  throw new Refusal('ServiceNotReady', 'another broker serves this partition; look it up again');
}

/** Finds who serves a partition. Waiting out a hand-over here spares clients a failure and their back-off after it. */
export class Owners {
  readonly #broker: BrokerView;
  readonly #waits = new Set<() => void>();
  #isStopped = false;

  constructor(broker: BrokerView) {
    this.#broker = broker;
  }

  async of(place: Place): Promise<BrokerNode> {
    const { ownership } = this.#broker;
    const bundle = bundleOf(ownership, place);
    const hasOwner = (): boolean => ownership.ownerOf(bundle) !== NO_BROKER;
    if (!hasOwner() && !this.#isStopped) await this.#until(hasOwner);
    if (hasOwner()) return ownership.ownerOf(bundle);
    throw new Refusal('ServiceNotReady', 'no broker serves this partition for now; look it up again');
  }

  stop(): void {
    this.#isStopped = true;
    for (const end of this.#waits) end();
  }

  #until(isMet: () => boolean): Promise<void> {
    const { ownership, livenessClock } = this.#broker;
    return new Promise((resolve) => {
      const end = (): void => {
        timer.cancel();
        unwatch();
        this.#waits.delete(end);
        resolve();
      };
      const timer = livenessClock.setTimer(OWNER_WAIT_MS, end);
      const unwatch = ownership.onChange(() => isMet() && end());
      this.#waits.add(end);
    });
  }
}
