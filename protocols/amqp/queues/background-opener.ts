import type { Timer } from '../../../storage/clock.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import type { BrokerView } from '../../handler.ts';
import { NOT_BY_ITSELF, readExpiryNote } from './expiry-note.ts';
import { type QueueContext, warn } from './queue-context.ts';

/** After a failure, which is logged each time and may last until a restart. */
const OPEN_RETRY_MS = 60_000;
/** Bookies come back by themselves. */
const CLUSTER_OPEN_RETRY_MS = 5000;

/** One such queue is opened at a time, in a cluster for each bundle, so that clients come first however many are due. */
const linesByBroker = new WeakMap<BrokerView, SerialQueue>();

/** Opens a queue that no client has asked for, because it has messages to expire or to drop. */
export class BackgroundOpener {
  readonly #queue: QueueContext;
  readonly #open: () => Promise<unknown>;
  #timer: Timer | undefined;
  #isCancelled = false;

  constructor(queue: QueueContext, open: () => Promise<unknown>) {
    this.#queue = queue;
    this.#open = open;
  }

  async openWhenDue(): Promise<void> {
    // Opening the queue meets the same failure, and reports it.
    const dueMs = await readExpiryNote(this.#queue).catch(() => 0);
    if (dueMs === undefined || dueMs === NOT_BY_ITSELF) return;
    this.#openIn(dueMs - this.#queue.home.broker.messageClock.nowMs());
  }

  openSoon(): void {
    const { broker } = this.#queue.home;
    const line = linesByBroker.get(broker) ?? new SerialQueue();
    linesByBroker.set(broker, line);
    void line.run(async () => {
      try {
        if (!this.#isCancelled) await this.#open();
      } catch (err) {
        if (!this.#isCancelled) warn(this.#queue, 'could not open a queue to drop its messages', { err });
        this.#openIn(broker.ownership.isCluster ? CLUSTER_OPEN_RETRY_MS : OPEN_RETRY_MS);
      }
    });
  }

  cancel(): void {
    this.#isCancelled = true;
    this.#timer?.cancel();
  }

  #openIn(delayMs: number): void {
    if (this.#isCancelled) return;
    this.#timer?.cancel();
    if (delayMs <= 0) this.openSoon();
    else this.#timer = this.#queue.home.broker.messageClock.setTimer(delayMs, () => this.openSoon());
  }
}
