import { valueBytesOf } from '../../../broker/queues/byte-tally.ts';
import type { Durability } from '../../../storage/ledger/ledger-store.ts';
import type { NewRecord } from '../../../storage/records/record.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import { expirationMsOf, flagsExpiration } from '../wire/property-edits.ts';
import { PartlyDeclined } from './destination.ts';
import type { PrivateLanes } from './private-lanes.ts';
import type { QueueContext } from './queue-context.ts';
import { hasLengthLimit, UNLIMITED } from './queue-settings.ts';
import type { ReadyLine } from './ready-line.ts';
import { propertiesOf, propertyFlagsOf, withTtl } from './stored-message.ts';

/** The consumers, as a way to make room. */
export interface Outlet {
  hasWaitingConsumer(): boolean;
  catchUp(): Promise<void>;
}

interface Admission {
  readonly writes: Promise<unknown>[];
  readonly declined: Set<number>;
}

/** Lets messages into a queue's logs, in order: gives each its time to live, and declines those that do not fit. */
export class Intake {
  readonly #queue: QueueContext;
  readonly #lanes: PrivateLanes;
  readonly #line: ReadyLine;
  readonly #outlet: Outlet;
  readonly #admissions = new SerialQueue();
  #lastWrite: Promise<unknown> | undefined;

  constructor(queue: QueueContext, lanes: PrivateLanes, line: ReadyLine, outlet: Outlet) {
    this.#queue = queue;
    this.#lanes = lanes;
    this.#line = line;
    this.#outlet = outlet;
  }

  append(records: readonly NewRecord[], durability: Durability | undefined): Promise<unknown> {
    const isPlain = !this.declines && this.#admissions.isIdle && this.#lanes.isPreparedFor(records);
    return isPlain ? this.#write(records, durability) : this.#appendInTurn(records, durability);
  }

  get declines(): boolean {
    const { settings } = this.#queue;
    return settings.overflow !== 'drop-head' && hasLengthLimit(settings);
  }

  /** Whether a message fits, once consumers and expiry have had their chance to make room. */
  async hasRoom(bytes: number): Promise<boolean> {
    await this.#outlet.catchUp();
    while (this.fits(0, 0, bytes) === undefined) await this.#line.measure();
    return this.fits(0, 0, bytes) === true;
  }

  async onDeclined(records: readonly NewRecord[]): Promise<void> {
    if (this.#queue.settings.overflow === 'reject-publish-dlx') await this.#line.deadLetters.sendDeclined(records);
  }

  async #appendInTurn(records: readonly NewRecord[], durability: Durability | undefined): Promise<void> {
    const { writes, declined } = await this.#admissions.run(() => this.#admit(records, durability));
    if (declined.size > 0) writes.push(this.onDeclined(records.filter((_, index) => declined.has(index))));
    await Promise.all(writes);
    if (declined.size > 0) throw new PartlyDeclined(`${this.#queue.description} is full`, declined);
  }

  async #admit(records: readonly NewRecord[], durability: Durability | undefined): Promise<Admission> {
    await this.#lanes.prepare(records);
    const admission: Admission = { writes: [], declined: new Set() };
    let accepted: NewRecord[] = [];
    let acceptedBytes = 0;
    const writeAccepted = (): void => {
      if (accepted.length === 0) return;
      const write = this.#write(accepted, durability);
      // Its failure is reported once the whole batch has been through.
      write.catch(() => undefined);
      admission.writes.push(write);
      [accepted, acceptedBytes] = [[], 0];
    };
    for (const [index, record] of records.entries()) {
      const bytes = valueBytesOf(record);
      while (this.fits(accepted.length, acceptedBytes, bytes) === undefined) await this.#line.measure();
      if (!this.fits(accepted.length, acceptedBytes, bytes)) {
        writeAccepted();
        // Only messages that have to wait count against a limit, not those that a consumer takes or that expire at once.
        if (this.#outlet.hasWaitingConsumer() || this.#line.expiry.isNeeded) {
          await Promise.allSettled([this.#lastWrite]);
          await this.#outlet.catchUp();
        }
      }
      while (this.fits(accepted.length, acceptedBytes, bytes) === undefined) await this.#line.measure();
      if (this.fits(accepted.length, acceptedBytes, bytes)) {
        accepted.push(record);
        acceptedBytes += bytes;
      } else {
        admission.declined.add(index);
      }
    }
    writeAccepted();
    return admission;
  }

  /** Whether a message fits behind those accepted and not yet written. Undefined if the queue has to be measured. */
  fits(acceptedCount: number, acceptedBytes: number, bytes: number): boolean | undefined {
    if (!this.declines) return true;
    const { maxLength, maxBytes, isQuorum, deadLetter } = this.#queue.settings;
    const readyBytes = maxBytes === UNLIMITED ? 0 : this.#line.readyBytes;
    if (readyBytes === undefined) return undefined;
    const kept = deadLetter?.isInsistent ? this.#line.deadLetters : undefined;
    const count = this.#line.readyCount + this.#lanes.incomingCount + acceptedCount + (kept?.count ?? 0);
    const totalBytes = readyBytes + this.#lanes.incomingBytes + acceptedBytes + (kept?.bytes ?? 0);
    // RabbitMQ's quorum queues decline only once they are over the limit, so they take one message more.
    return isQuorum
      ? count <= maxLength && totalBytes <= maxBytes
      : count < maxLength && totalBytes + bytes <= maxBytes;
  }

  /** As in RabbitMQ, a message keeps the time to live that applied when it came, whatever policy follows. */
  #write(records: readonly NewRecord[], durability: Durability | undefined): Promise<unknown> {
    this.#queue.checkExists();
    const { messageTtlMs } = this.#queue.settings;
    let timed: NewRecord[] | undefined;
    for (let index = 0; index < records.length; index++) {
      const record = records[index] as NewRecord;
      const ownTtlMs = flagsExpiration(propertyFlagsOf(record)) ? expirationMsOf(propertiesOf(record)) : undefined;
      const ttlMs = Math.min(messageTtlMs, ownTtlMs ?? UNLIMITED);
      if (ttlMs === UNLIMITED) continue;
      timed ??= [...records];
      timed[index] = withTtl(record, ttlMs);
    }
    const write = this.#lanes.append(timed ?? records, durability);
    this.#lastWrite = timed ? Promise.all([write, this.#line.expiry.expect()]) : write;
    return this.#lastWrite;
  }
}
