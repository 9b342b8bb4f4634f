import { type Deferred, deferred } from '../../../storage/deferred.ts';
import type { Publication, Run } from '../queues/destination.ts';
import type { Queue } from '../queues/queue.ts';
import type { JoinSettings } from './join-settings.ts';

/** A message, as routed to one of the topic's queues. */
export class Arrival {
  readonly publication: Publication;
  readonly queue: Queue;
  readonly settings: JoinSettings;
  /** Set if the queue has yet to subscribe. Resolves to why it could not, if so. */
  readonly ready: Promise<Error | undefined> | undefined;
  /** The same publish, at another of the topic's queues. */
  next: Arrival | undefined;

  constructor(publication: Publication, queue: Queue, settings: JoinSettings, ready?: Promise<Error | undefined>) {
    this.publication = publication;
    this.queue = queue;
    this.settings = settings;
    this.ready = ready;
  }
}

/** One publish, as its arrival at the first queue that it was routed to. That chooses its key and its partition. */
export type Entry = Arrival;

export function arrivalsOf(entry: Entry): Arrival[] {
  const arrivals: Arrival[] = [];
  for (let arrival: Arrival | undefined = entry; arrival; arrival = arrival.next) arrivals.push(arrival);
  return arrivals;
}

export type Answer = (failure: Error | undefined) => void;

function runsOf(entries: readonly Entry[]): Run[] {
  const runs: Run[] = [];
  let run: Run | undefined;
  for (const entry of entries) {
    for (let arrival: Arrival | undefined = entry; arrival; arrival = arrival.next) {
      const { publisher, sequence, bytes } = arrival.publication;
      if (run?.publisher === publisher && run.firstSequence + run.count === sequence) {
        run.count++;
        run.bytes += bytes;
      } else {
        run = { publisher, firstSequence: sequence, count: 1, bytes };
        runs.push(run);
      }
    }
  }
  return runs;
}

/** The publishes that go into a topic together, until each has been answered. */
export class WriteRound {
  /** Those that are yet to be written. */
  readonly entries: Entry[] = [];
  readonly ended: Deferred<void> = deferred();
  bytes = 0;
  readonly #onEnded: (round: WriteRound) => void;
  #unansweredCount = 0;

  constructor(onEnded: (round: WriteRound) => void) {
    this.#onEnded = onEnded;
  }

  add(arrival: Arrival): void {
    this.entries.push(arrival);
    this.bytes += arrival.publication.bytes;
    this.#unansweredCount++;
  }

  /** One answer for entries that fare alike. It keeps no message's bytes, which need not wait for the disk. */
  answerTo(entries: readonly Entry[]): Answer {
    const runs = runsOf(entries);
    const count = entries.length;
    return (failure) => {
      for (const run of runs) run.publisher.onStored(run, failure);
      this.#unansweredCount -= count;
      if (this.#unansweredCount > 0) return;
      this.#onEnded(this);
      this.ended.resolve();
    };
  }
}
