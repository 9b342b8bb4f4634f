import type { NewRecord } from '../../../storage/records/record.ts';
import type { Content } from '../wire/frames.ts';
import { checkProperties, type PropertySummary } from '../wire/properties.ts';
import { toRecord } from './stored-message.ts';

/** Where routing can lead a message. */
export interface Destination {
  /** Answers through the publication's publisher, once. */
  accept(publication: Publication): void;
}

export interface Publisher {
  /** One destination has stored the run's messages or, with `failure`, may not have. */
  onStored(run: Run, failure: Error | undefined): void;
}

/** The failure with which a destination declines a message by its own rules, as a full queue does. Nothing is wrong. */
export class Declined extends Error {
  override readonly name = 'Declined';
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
 */
export function sendTo(destinations: readonly Destination[], content: Content, nowMs: number): Promise<Error[]> {
  const { address, properties, body } = content;
  const failures: Error[] = [];
  return new Promise((resolve) => {
    let unanswered = destinations.length;
    const onStored = (_run: Run, failure: Error | undefined): void => {
      if (failure) failures.push(failure);
      if (--unanswered === 0) resolve(failures);
    };
    const publication: Publication = {
      record: toRecord(address, properties, body, nowMs),
      summary: checkProperties(properties),
      bytes: address.length + properties.length + body.length,
      publisher: { onStored },
      sequence: 0,
    };
    if (unanswered === 0) resolve(failures);
    for (const destination of destinations) destination.accept(publication);
  });
}
