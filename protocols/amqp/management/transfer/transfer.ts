import type { NewRecord } from '../../../../storage/records/record.ts';
import { SerialQueue } from '../../../../storage/serial-queue.ts';
import { HttpError } from '../../../http.ts';
import { Declined, type Destination, sendRecord } from '../../queues/destination.ts';
import type { Queue } from '../../queues/queue.ts';
import type { QueueContents } from '../../queues/queue-contents.ts';
import { UNLIMITED } from '../../queues/queue-settings.ts';
import { asDeadLetter, toRecord } from '../../queues/stored-message.ts';
import { textOf } from '../../wire/field-value.ts';
import type { Content } from '../../wire/frames.ts';
import { readHeaders } from '../../wire/properties.ts';
import { Reader } from '../../wire/reader.ts';
import type { Receipt, TransferOutcome, TransferState } from './transfer-format.ts';

export interface Batch {
  readonly messages: readonly Content[];
  /** What `transferred` must be. A batch that was sent by a drain which has since been replaced is refused. */
  readonly after: number;
  readonly fingerprint: string | null;
}

/** The source broker wrote its `x-death`, so its next death here counts on from that. */
function recordOf({ address, properties, body }: Content, nowMs: number): NewRecord {
  const record = toRecord(address, properties, body, nowMs);
  const deaths = properties.includes('x-death') ? readHeaders(properties).get('x-death') : undefined;
  const last = deaths?.type === 'A' ? deaths.value[0] : undefined;
  if (last?.type !== 'F') return record;
  const keys = last.value.get('routing-keys');
  const names = new Reader(address);
  names.looseShortString();
  // If a dead-letter routing key has replaced its own, its `CC` header no longer routes it.
  return asDeadLetter(record, keys?.type === 'A' && textOf(keys.value[0]) === names.looseShortString());
}

const limitOrNull = (limit: number): number | null => (limit === UNLIMITED ? null : limit);

/** Takes another broker's backlog into one queue. Nothing of this is stored but the messages. */
export class Transfer {
  static readonly #all = new WeakMap<Queue, Transfer>();
  readonly #queue: Queue;
  readonly #maxBodyBytes: number;
  readonly #turns = new SerialQueue();
  #transferred = 0;
  #receipt: Receipt | null = null;

  private constructor(queue: Queue, maxBodyBytes: number) {
    this.#queue = queue;
    this.#maxBodyBytes = maxBodyBytes;
  }

  static into(queue: Queue, maxBodyBytes: number): Transfer {
    const transfer = Transfer.#all.get(queue) ?? new Transfer(queue, maxBodyBytes);
    Transfer.#all.set(queue, transfer);
    return transfer;
  }

  /** Waits for a batch that is being stored, whose sender may have died. */
  state(): Promise<TransferState> {
    return this.#turns.run(async () => this.#stateOf(await this.#queue.openCaughtUp()));
  }

  /** Resolves once the messages that fit are synced, whatever their delivery mode and the broker's durability. */
  store({ messages, after, fingerprint }: Batch): Promise<TransferOutcome> {
    return this.#turns.run(async () => {
      const queue = this.#queue;
      if (after !== this.#transferred) throw this.#overtaken();
      const contents = await queue.openCaughtUp();
      queue.touch();
      const stored = await this.#append(messages.slice(0, await this.#countFitting(messages, contents)));
      this.#transferred += stored.length;
      if (stored.length > 0) {
        const isWhole = stored.length === messages.length;
        this.#receipt = { count: stored.length, fingerprint: isWhole ? fingerprint : null, isSpent: false };
      }
      return { ...this.#stateOf(contents), stored };
    });
  }

  spendReceipt(fingerprint: string): Promise<Receipt> {
    return this.#turns.run(async () => {
      if (this.#receipt?.fingerprint !== fingerprint || this.#receipt.isSpent) throw this.#overtaken();
      this.#receipt = { ...this.#receipt, isSpent: true };
      return this.#receipt;
    });
  }

  #overtaken(): HttpError {
    return new HttpError(
      409,
      'conflict',
      `${this.#queue.description} has been reopened, or another drain writes to it`,
    );
  }

  /** A full queue would drop its head or dead-letter the newcomer, where the source can keep it. */
  async #countFitting(messages: readonly Content[], contents: QueueContents): Promise<number> {
    const { maxBytes } = this.#queue.settings;
    let roomBytes = maxBytes === UNLIMITED ? maxBytes : maxBytes - (await contents.sizes()).readyBytes;
    const room = this.#roomIn(contents);
    const firstOver = messages.findIndex(({ body }, index) => {
      roomBytes -= body.length;
      return index >= room || roomBytes < 0;
    });
    return firstOver < 0 ? messages.length : firstOver;
  }

  async #append(messages: readonly Content[]): Promise<number[]> {
    const queue = this.#queue;
    const nowMs = queue.home.broker.messageClock.nowMs();
    // A backlog is one queue's own. In a topic that the queue has joined, every other reader would get it too.
    const ownLog: Destination = { accept: (publication) => queue.writer.add(publication) };
    const failures = await Promise.all(messages.flatMap((each) => sendRecord([ownLog], recordOf(each, nowMs), true)));
    // The writer takes a deletion for success.
    queue.checkExists();
    const fault = failures.find((failure) => failure && !(failure instanceof Declined));
    if (fault) throw fault;
    const stored = failures.flatMap((failure, index) => (failure ? [] : index));
    queue.counters.published += stored.length;
    return stored;
  }

  #roomIn({ readyCount }: QueueContents): number {
    const { maxLength, isQuorum, overflow } = this.#queue.settings;
    // A quorum queue declines only once it is over its limit, so its source may hold one more.
    return Math.max(0, maxLength + Number(isQuorum && overflow === 'reject-publish') - readyCount);
  }

  #stateOf(contents: QueueContents): TransferState {
    const { type, survivesRestart, consumers, settings, counters } = this.#queue;
    return {
      type,
      survivesRestart,
      messages: contents.readyCount + contents.unacknowledgedCount,
      consumers: consumers.size,
      room: limitOrNull(this.#roomIn(contents)),
      maxBodyBytes: this.#maxBodyBytes,
      hasTtl: settings.messageTtlMs !== UNLIMITED,
      deliveryLimit: limitOrNull(settings.deliveryLimit),
      deliveries: counters.delivered + counters.deliveredNoAck + counters.got + counters.gotNoAck,
      transferred: this.#transferred,
      receipt: this.#receipt,
    };
  }
}
