import { canonical, type Outcome } from './operations.ts';

/** What the player knows of a sequence so far, by which a difference is let pass only where it can arise. */
export interface Circumstances {
  hasQuorumQueues: boolean;
  /** The queues with unsettled deliveries that came by `get`, or to a consumer that has been cancelled. */
  heldWithoutConsumer: ReadonlySet<string>;
  singleActiveQueues: ReadonlySet<string>;
  earlier: readonly Outcome[];
}

/** Is recorded when one method settles the deliveries of more than one consumer or `get`. */
export const SEVERAL_HOLDERS = "settled several holders' messages";
/** Is recorded when a full queue fails a commit that has acks, nacks or rejects. */
export const FAILED_WITH_ANSWERS = 'failed a commit that has answers';
/** Is recorded, if there are priority queues, when a commit or a nack sends on a message of higher priority than the one before. */
export const RISING_PRIORITIES = 'sent on rising priorities';
/** Is recorded when a commit has a requeue and any other answer. */
export const REQUEUE_AMONG_ANSWERS = 'committed a requeue among other answers';

interface DocumentedDifference {
  /** As docs/compatibility.md words it. */
  statement: string;
  /** Is applied to the outcomes of both brokers. */
  hide?(outcome: Outcome, circumstances: Circumstances): Outcome;
  /** Once the reference's outcome has this text, the brokers' states may part. Until they do, the comparison goes on. */
  partsAt?: string;
  /** The same, for what no text marks. */
  partsWhen?(outcome: Outcome): boolean;
}

type Fields = Record<string, unknown> & { headers?: Record<string, unknown> };

/** The only differences that the comparison lets pass. */
export const DOCUMENTED_DIFFERENCES: DocumentedDifference[] = [
  { statement: 'Headers keep their order', hide: (outcome) => JSON.parse(canonical(outcome)) },
  {
    statement: "A quorum queue's consumer count is of its consumers, active or waiting",
    hide: (outcome, { hasQuorumQueues, heldWithoutConsumer, singleActiveQueues }) =>
      mapEvents(outcome, (event, place) => {
        if (!hasQuorumQueues || typeof event.consumerCount !== 'number') return event;
        const queue = String(event.queue ?? place.replace('queue ', ''));
        if (heldWithoutConsumer.has(queue)) return { ...event, consumerCount: undefined };
        return singleActiveQueues.has(queue) ? { ...event, consumerCount: Math.min(event.consumerCount, 1) } : event;
      }),
  },
  {
    statement: "A dead letter's first delivery from a quorum queue is not marked as a redelivery",
    hide: (outcome, { hasQuorumQueues, earlier }) =>
      mapEvents(outcome, (event) => {
        if (!hasQuorumQueues || !event.headers?.['x-death'] || wasDelivered(event, earlier)) return event;
        return { ...event, redelivered: undefined, headers: { ...event.headers, 'x-delivery-count': undefined } };
      }),
  },
  {
    statement: 'Messages that a channel acknowledges or gives back together are settled at once',
    partsAt: SEVERAL_HOLDERS,
  },
  {
    statement: 'A reply names a queue type as plain text',
    hide: (outcome) => JSON.parse(JSON.stringify(outcome).replaceAll('<<\\"quorum\\">>', 'quorum')),
  },
  {
    statement: 'A commit succeeds even if a queue that it publishes to has been deleted',
    partsAt: 'failed to deliver message: {not_found',
  },
  { statement: 'A commit that a full queue fails acknowledges nothing', partsAt: FAILED_WITH_ANSWERS },
  {
    statement: 'Messages that reach a priority queue together may leave by priority',
    partsAt: RISING_PRIORITIES,
    partsWhen: deliversRisingDeadLetters,
  },
  { statement: "A commit's acks and requeues take effect together", partsAt: REQUEUE_AMONG_ANSWERS },
  // These cannot be hidden, so they are not brought about.
  { statement: "In `x-death`, a message's own routing key always comes first" },
  { statement: 'A global prefetch does not hold back a no-ack consumer' },
  { statement: 'A global prefetch never counts a `get`' },
  { statement: 'A message that overtakes the head of a priority queue expires on time' },
];

export function mayHaveParted(reference: readonly Outcome[]): boolean {
  const text = JSON.stringify(reference);
  return DOCUMENTED_DIFFERENCES.some(
    ({ partsAt, partsWhen }) => (partsAt && text.includes(partsAt)) || (partsWhen && reference.some(partsWhen)),
  );
}

export function withoutDocumentedDifferences(outcome: Outcome, circumstances: Circumstances): Outcome {
  return DOCUMENTED_DIFFERENCES.reduce((rest, { hide }) => hide?.(rest, circumstances) ?? rest, outcome);
}

export function rises(priorities: readonly number[]): boolean {
  return priorities.some((each, index) => each > (priorities[index - 1] ?? each));
}

/** A limit or an expiry can send several dead letters on in one step. */
function deliversRisingDeadLetters(outcome: Outcome): boolean {
  return Object.values(outcome).some((events) => {
    const letters = events
      .map((event) => Object(event) as Fields)
      .filter((event) => event.consumerTag && event.headers?.['x-death']);
    return rises(letters.map(({ priority }) => Number(priority ?? 0)));
  });
}

function mapEvents(outcome: Outcome, change: (event: Fields, place: string) => Fields): Outcome {
  const changeAt = (place: string) => (event: unknown) =>
    event?.constructor === Object ? change(event as Fields, place) : event;
  return Object.fromEntries(Object.entries(outcome).map(([place, events]) => [place, events.map(changeAt(place))]));
}

/** Each publish has a body of its own, and each death changes `x-death`. */
function wasDelivered(message: Fields, earlier: readonly Outcome[]): boolean {
  const lifeOf = ({ body, headers }: Fields): string => canonical([body, headers?.['x-death']]);
  const events = earlier.flatMap((outcome) => Object.values(outcome).flat());
  return events.some((event) => lifeOf(Object(event)) === lifeOf(message));
}
