import type { BucketDefinition, BucketHome } from '../../../broker/delay/bucket.ts';
import { DelayIndex } from '../../../broker/delay/delay-index.ts';
import type { Clock } from '../../../storage/clock.ts';
import type { Logger } from '../../../storage/logger.ts';
import type { StoredRecord } from '../../../storage/records/record.ts';
import type { Routable } from '../exchanges/router.ts';
import type { Destination, Publication } from '../queues/destination.ts';
import { contentOf, toRecord } from '../queues/stored-message.ts';
import { Reader } from '../wire/reader.ts';
import { delayMsOf, withDelayNegated } from './delay-header.ts';
import { Release } from './release.ts';

/** Holds the `CC` and `BCC` keys as JSON, since `BCC` is gone from the stored properties. */
const COPY_KEYS_HEADER = 'amqp.k';
const COPY_KEYS_HEADER_BYTES = Buffer.from(COPY_KEYS_HEADER);
/** How much later a message is tried again if one of its queues could not store it. */
const RETRY_DELAY_MS = 30_000;

export interface ExchangeDelayOptions {
  readonly id: string;
  readonly durable: boolean;
  readonly home: BucketHome;
  readonly clock: Clock;
  /** Its lines name the exchange. */
  readonly logger: Logger;
  /** Routes onward from the exchange, with the bindings that it has by then. */
  route(message: Routable): Destination[];
}

function routingKeyOf(address: Buffer): string {
  const reader = new Reader(address);
  reader.skip(reader.uint8());
  return reader.looseShortString();
}

/** The messages that wait at one `x-delayed-message` exchange. */
export class ExchangeDelay {
  readonly index: DelayIndex;
  readonly #options: ExchangeDelayOptions;

  constructor(options: ExchangeDelayOptions, stored?: readonly BucketDefinition[]) {
    this.#options = options;
    this.index = new DelayIndex({ ...options, release: (records) => this.#release(records) }, stored);
  }

  /** Where the message is to wait, or undefined if it is not to. */
  destinationFor({ properties, copyKeys }: Routable): Destination | undefined {
    const delayMs = delayMsOf(properties);
    return delayMs === undefined ? undefined : { accept: (publication) => this.#hold(publication, delayMs, copyKeys) };
  }

  #hold(publication: Publication, delayMs: number, copyKeys: Routable['copyKeys']): void {
    const { record, publisher, sequence, bytes, mustSync } = publication;
    const keys = copyKeys?.length ? [{ name: COPY_KEYS_HEADER, value: Buffer.from(JSON.stringify(copyKeys)) }] : [];
    const timestampMs = this.#options.clock.nowMs() + delayMs;
    const run = { publisher, firstSequence: sequence, count: 1, bytes };
    this.index
      .add({ timestampMs, key: record.key, value: record.value, headers: [...record.headers, ...keys] }, mustSync)
      .then(
        () => publisher.onStored(run, undefined),
        (failure: Error) => publisher.onStored(run, failure),
      );
  }

  async #release(records: readonly StoredRecord[]): Promise<void> {
    const { clock, logger } = this.#options;
    const release = new Release();
    for (const record of records) this.#send(record, release);
    await release.answered();
    const { declinedCount, errors } = release;
    if (declinedCount > 0)
      logger.warn({ count: declinedCount }, 'dropped delayed messages that a full queue or a topic declined');
    if (errors.size === 0) return;
    const failed = records.filter((_record, place) => errors.has(place));
    const [err] = errors.values();
    logger.error({ err, count: failed.length }, 'could not store delayed messages; trying again');
    // They go back to wait, so that one broken queue does not hold up the messages for the others.
    const timestampMs = clock.nowMs() + RETRY_DELAY_MS;
    await Promise.all(
      failed.map((record) =>
        this.index.add({ timestampMs, key: null, value: record.value, headers: record.headers() }, true),
      ),
    );
  }

  #send(record: StoredRecord, release: Release): void {
    const { address, properties: asPublished, body } = contentOf(record);
    const properties = withDelayNegated(asPublished);
    const keys = record.header(COPY_KEYS_HEADER_BYTES);
    const copyKeys = keys ? (JSON.parse(keys.toString()) as string[]) : undefined;
    const destinations = this.#options.route({ routingKey: routingKeyOf(address), properties, copyKeys });
    const plain = toRecord(address, properties, body, this.#options.clock.nowMs());
    // The other headers are what the broker remembers of the message's way, such as that its `x-death` is genuine.
    const remembered = record
      .headers()
      .slice(plain.headers.length)
      .filter(({ name }) => name !== COPY_KEYS_HEADER);
    release.send(destinations, { ...plain, headers: [...plain.headers, ...remembered] });
  }
}
