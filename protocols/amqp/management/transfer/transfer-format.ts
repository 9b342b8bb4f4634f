import { MAX_FRAME_BYTES } from '../../limits.ts';
import { CONTENT_HEAD_BYTES, type Content, FRAME_OVERHEAD_BYTES } from '../../wire/frames.ts';
import { checkProperties } from '../../wire/properties.ts';
import { Reader } from '../../wire/reader.ts';
import { Writer } from '../../wire/writer.ts';
import { badRequest } from '../errors.ts';
import { MAX_TRANSFER_MESSAGES } from '../limits.ts';

// What a drain and the broker say to each other. Messages travel as the bytes that the source sent, since JSON has no
// field types: each is its address, its properties and its body, as three long strings.

const MAX_PROPERTY_BYTES = MAX_FRAME_BYTES - FRAME_OVERHEAD_BYTES - CONTENT_HEAD_BYTES;
const LENGTHS_BYTES = 12;

/**
 * For the last batch that a queue took. A drain spends it before it acknowledges that batch, and it can be spent once. So
 * each acknowledgement has a stored copy of its own, although messages have no identity but their bytes.
 */
export interface Receipt {
  readonly count: number;
  /** The drain's own, by which it knows the batch again. Null if only a part was stored, which leaves nothing to spend. */
  readonly fingerprint: string | null;
  readonly isSpent: boolean;
}

/** A queue, as the target of a drain. */
export interface TransferState {
  readonly type: string;
  readonly survivesRestart: boolean;
  /** Ready and unacknowledged. */
  readonly messages: number;
  readonly consumers: number;
  /** How many more fit under its length limit. Null without one. */
  readonly room: number | null;
  readonly maxBodyBytes: number;
  readonly hasTtl: boolean;
  readonly deliveryLimit: number | null;
  /** These three count since the broker opened the virtual host. */
  readonly deliveries: number;
  readonly transferred: number;
  readonly receipt: Receipt | null;
}

export interface TransferOutcome extends TransferState {
  /** The places in the batch of the messages that are on disk. */
  readonly stored: readonly number[];
}

export const transferBytesOf = ({ address, properties, body }: Content): number =>
  LENGTHS_BYTES + address.length + properties.length + body.length;

export function encodeTransfer(messages: readonly Content[]): Buffer {
  const writer = new Writer();
  for (const { address, properties, body } of messages) {
    for (const part of [address, properties, body]) writer.longString(part);
  }
  return writer.finish();
}

/** Checks all that a publish would be checked for by its form. */
export function decodeTransfer(bytes: Buffer): Content[] {
  const reader = new Reader(bytes);
  const messages: Content[] = [];
  while (!reader.isAtEnd) {
    if (messages.length === MAX_TRANSFER_MESSAGES) {
      throw badRequest(`a batch may have at most ${MAX_TRANSFER_MESSAGES} messages`);
    }
    const [address, properties, body] = [reader.longString(), reader.longString(), reader.longString()];
    const names = new Reader(address);
    names.skip(names.uint8());
    names.skip(names.uint8());
    names.expectEnd();
    if (properties.length > MAX_PROPERTY_BYTES) throw badRequest("a message's properties do not fit in a frame");
    checkProperties(properties);
    messages.push({ address, properties, body });
  }
  return messages;
}
