import { valueBytesOf } from '../../../broker/queues/byte-tally.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import type { Content } from '../wire/frames.ts';
import { checkProperties, type PropertySummary } from '../wire/properties.ts';
import { propertiesOf, toRecord } from './stored-message.ts';

/** Where routing can lead a message. */
export interface Destination {
  /** Set if it is a queue. */
  readonly queueName?: string;
  /** Answers through the publication's publisher, once. */
  accept(publication: Publication): void;
}

export interface Publisher {
  /** One destination has stored the run's messages or, with `failure`, may not have. */
  onStored(run: Run, failure: Error | undefined): void;
  /** In place of `onStored`, for messages that have all been stored and need not be consecutive. */
  onAllStored?(sequences: readonly number[], bytes: number): void;
}

/** The failure with which a destination declines a message by its own rules, as a full queue does. Nothing is wrong. */
export class Declined extends Error {
  override readonly name = 'Declined';
}

/** A destination can never take this message. Unlike a full queue, that is logged, and its publisher is always told. */
export class Refused extends Declined {}

/** A queue has declined these records of a batch, and stored the others. */
export class PartlyDeclined extends Declined {
  readonly indexes: ReadonlySet<number>;

  constructor(message: string, indexes: ReadonlySet<number>) {
    super(message);
    this.indexes = indexes;
  }
}

/** A message on its way to one or more destinations, which all get the same object. */
export interface Publication {
  readonly record: NewRecord;
  readonly summary: PropertySummary;
  /** What it takes in memory until it is stored. */
  readonly bytes: number;
  readonly publisher: Publisher;
  /** Its place among the publisher's messages. */
  readonly sequence: number;
  /** Its source forgets it on the answer, so it has to be on disk by then, whatever the broker's durability. */
  readonly mustSync?: boolean;
  /** A client has just published it, so it is a new message whatever its headers say of its past. */
  readonly isFromClient?: boolean;
}

/** Consecutive messages of one publisher, with the sum of their `bytes`. */
export interface Run {
  readonly publisher: Publisher;
  readonly firstSequence: number;
  count: number;
  bytes: number;
}

/**
 * Sends a message of the broker's own, in call order. Resolves once every destination has answered, to their failures.
 * Those that survive a restart have it on disk by then.
 */
export function sendTo(destinations: readonly Destination[], content: Content, nowMs: number): Promise<Error[]> {
  const record = toRecord(content.address, content.properties, content.body, nowMs);
  const answers = sendRecord(destinations, record, true);
  return Promise.all(answers).then((failures) => failures.filter((failure) => failure !== undefined));
}

/** Returns each destination's answer: its failure, or undefined once it has the record. */
export function sendRecord(
  destinations: readonly Destination[],
  record: NewRecord,
  mustSync: boolean,
): Promise<Error | undefined>[] {
  const properties = propertiesOf(record);
  const summary = checkProperties(properties);
  const bytes = properties.length + valueBytesOf(record);
  return destinations.map(
    (destination) =>
      new Promise((resolve) => {
        const publisher: Publisher = { onStored: (_run, failure) => resolve(failure) };
        destination.accept({ record, summary, bytes, publisher, sequence: 0, mustSync });
      }),
  );
}
