import type { ParsedBatch, TopicRecord } from '../../../broker/topics/topic-subscriptions.ts';
import { firstIndexWhere } from '../../../storage/sorted.ts';
import {
  batchContent,
  describeRecord,
  dispatchKeyOf,
  isWholeBatch,
  loneMessageOf,
  type NativeRecord,
  recordContent,
} from '../messages/from-records.ts';
import { MAX_CONTENT_BYTES, splitOversized } from '../messages/oversized.ts';
import { murmur3 } from '../wire/murmur3.ts';

/** What each message adds to a command that has an ack set, rounded up. */
const ACK_SET_BYTES_PER_MESSAGE = 0.2;
/** About what a message's objects cost, with its decoded details. */
const MESSAGE_OVERHEAD_BYTES = 384;

/** One record, with what dispatch needs to know of it. */
export class WireMessage {
  readonly batch: WireBatch;
  readonly native: NativeRecord;
  readonly offset: number;
  #keyHash: number | undefined;
  #contents: readonly Buffer[] | undefined;

  constructor(batch: WireBatch, native: NativeRecord) {
    this.batch = batch;
    this.native = native;
    this.offset = native.record.offset;
  }

  /** Messages without a key are spread by batch, which keeps a batch in one piece. */
  get keyHash(): number {
    const { native } = this;
    this.#keyHash ??= murmur3(
      dispatchKeyOf(native) ?? Buffer.from(native.details?.chunk?.uuid ?? String(this.batch.baseOffset)),
    );
    return this.#keyHash;
  }

  /** The record alone: one MESSAGE, or several if it is too large. */
  get contents(): readonly Buffer[] {
    if (!this.#contents) {
      const content = recordContent(this.native);
      const uuid = `${this.batch.origin}-${this.offset}`;
      this.#contents =
        content.length <= MAX_CONTENT_BYTES ? [content] : splitOversized(loneMessageOf(this.native), uuid);
      for (const { length } of this.#contents) this.batch.charge(length);
    }
    return this.#contents;
  }
}

const converted = new WeakMap<ParsedBatch, WireBatch>();

/** A stored batch in the forms in which it is sent. Each is made on first use, and lives as long as the parsed batch. */
export class WireBatch {
  readonly origin: number;
  readonly baseOffset: number;
  readonly endOffset: number;
  readonly messages: readonly WireMessage[];
  /**
   * Whether it is a batch to clients too, and they would arrive at the right offsets by numbering its messages from 0.
   * A message that came alone goes alone, under the id of its receipt.
   */
  readonly isIntact: boolean;
  /** Counts bytes that are kept with the batch against the memory budget. */
  readonly charge: (bytes: number) => void;
  #whole: readonly Buffer[] | undefined;

  private constructor({ baseOffset, endOffset, records, charge }: ParsedBatch, origin: number) {
    const natives = records.map((record) => describeRecord(record, origin));
    this.charge = charge;
    charge(records.length * MESSAGE_OVERHEAD_BYTES);
    this.origin = origin;
    this.baseOffset = baseOffset;
    this.endOffset = endOffset;
    this.messages = natives.map((native) => new WireMessage(this, native));
    const isForeignBatch = records.length > 1 && natives.every(({ details }) => !details);
    this.isIntact = records.length === endOffset - baseOffset && (isForeignBatch || isWholeBatch(natives));
  }

  /** `origin` comes from `originOf`. */
  static messageOf({ batch: parsed, offset }: TopicRecord, origin: number): WireMessage {
    let batch = converted.get(parsed);
    if (!batch) {
      batch = new WireBatch(parsed, origin);
      converted.set(parsed, batch);
    }
    const { messages } = batch;
    const index = batch.isIntact
      ? offset - batch.baseOffset
      : firstIndexWhere(0, messages.length, (at) => (messages[at] as WireMessage).offset >= offset);
    return messages[index] as WireMessage;
  }

  /** What to send under the batch's id. Nothing if it can only go record by record. */
  get whole(): readonly Buffer[] {
    this.#whole ??= this.#convert();
    return this.#whole;
  }

  #convert(): readonly Buffer[] {
    const { messages } = this;
    if (!this.isIntact) return [];
    const room = MAX_CONTENT_BYTES - messages.length * ACK_SET_BYTES_PER_MESSAGE;
    if (messages.reduce((sum, { native }) => sum + (native.record.value?.length ?? 0), 0) > room) return [];
    const content = batchContent(messages.map(({ native }) => native));
    if (content.length > room) return [];
    this.charge(content.length);
    return [content];
  }
}
