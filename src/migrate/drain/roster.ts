import { setTimeout as delay } from 'node:timers/promises';
import { printNote } from '../../cli/output/print.ts';
import type { Listings } from './listings.ts';
import { type DrainContext, LEFT_AS_ASKED, QueueDrain, type QueueReport } from './queue-drain.ts';

const HELD_POLL_MS = 500;
const NO_COUNTS = { waiting: 0, arrived: 0, moved: 0, recognised: 0, gone: 0, left: 0, target: null };

export interface RosterOptions {
  readonly atSource: Listings | undefined;
  /** Its names stand in for the source's, if those cannot be listed. */
  readonly atTarget: Listings;
  readonly named: readonly string[] | undefined;
  readonly leftOut: readonly string[];
}

/** The queues of a drain, and the places where the source can have messages that AMQP does not count. */
export class Roster {
  readonly #options: RosterOptions;
  readonly #context: DrainContext;
  readonly #byName = new Map<string, QueueDrain>();
  #exchanges: QueueReport[] = [];

  constructor(options: RosterOptions, context: DrainContext) {
    this.#options = options;
    this.#context = context;
  }

  get queues(): QueueDrain[] {
    return [...this.#byName.values()];
  }

  /** Applications go on declaring queues during a drain. */
  async refresh(): Promise<void> {
    const { atSource, atTarget, named, leftOut } = this.#options;
    const listed = new Map((await (atSource ?? atTarget).queues()).map((queue) => [queue.name, queue]));
    for (const name of named ?? [...listed.keys()].sort()) {
      const candidate = { name, isNamed: named !== undefined, isLeftOut: leftOut.includes(name) };
      const queue = this.#byName.get(name) ?? new QueueDrain(candidate, this.#context);
      this.#byName.set(name, queue);
      queue.noteListing(listed.get(name), atSource !== undefined);
    }
  }

  /** The queues are to be counted after this, so that a message which comes back in between is seen in one place or the other. */
  async lookForHidden(): Promise<void> {
    const { isDryRun, waitMs } = this.#context;
    await this.#countDelayed();
    await this.refresh();
    const holding = (): string[] => this.queues.filter(({ held }) => held > 0).map(({ name }) => name);
    if (isDryRun || waitMs === 0 || holding().length === 0) return;
    // The source's last sample may be of what the drain itself held.
    printNote(`waiting for the source to show no unacknowledged messages in ${holding().join(', ')}`);
    for (const deadlineMs = performance.now() + waitMs; holding().length > 0 && performance.now() < deadlineMs; ) {
      await delay(HELD_POLL_MS);
      await this.refresh();
    }
  }

  report(): QueueReport[] {
    return [...this.queues.map((queue) => queue.report()), ...this.#exchanges];
  }

  async #countDelayed(): Promise<void> {
    const { atSource, atTarget, named, leftOut } = this.#options;
    if (named) return;
    const exchanges = await (atSource ?? atTarget).delayedExchanges();
    this.#exchanges = exchanges.flatMap(({ name, messages_delayed: delayed }): QueueReport[] => {
      const count = atSource && delayed;
      if (count === 0) return [];
      const row = { ...NO_COUNTS, queue: name, left: count ?? 0 };
      if (leftOut.includes(name)) return [{ ...row, status: 'skipped', reasons: [LEFT_AS_ASKED] }];
      const reason = count
        ? `it is a delayed exchange, whose ${count} messages cannot be read; drain until they are due, or add --leave`
        : `it is a delayed exchange, whose messages were not counted; add ${atSource ? '' : '--from-api, or '}--leave`;
      return [{ ...row, status: 'failed', reasons: [reason] }];
    });
  }
}
