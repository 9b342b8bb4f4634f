import { randomBytes } from 'node:crypto';
import { crc32 } from '@node-rs/crc32';

const HEAD_BYTES = 8;
/** The number in a message that nobody may receive, such as an aborted one. */
const FORBIDDEN = 0xffff_ffff;
const MAX_FAULTS = 5;

function encode(number: number, sizeBytes: number): Buffer {
  const message = randomBytes(Math.max(sizeBytes, HEAD_BYTES));
  message.writeUInt32BE(number, 4);
  message.writeUInt32BE(crc32(message.subarray(4)), 0);
  return message;
}

/** Numbers one stream's messages, and checks that each arrives once, whole and in order. */
export class Tally {
  sentCount = 0;
  receivedCount = 0;
  readonly #faults: string[] = [];

  /** The caller must send it, and fail unless the broker acknowledges it. */
  next(sizeBytes: number): Buffer {
    return encode(this.sentCount++, sizeBytes);
  }

  batch(count: number, sizeBytes: number): Buffer[] {
    return Array.from({ length: count }, () => this.next(sizeBytes));
  }

  forbidden(sizeBytes: number): Buffer {
    return encode(FORBIDDEN, sizeBytes);
  }

  receive(message: Buffer | null): void {
    const isWhole = message && message.length >= HEAD_BYTES && message.readUInt32BE(0) === crc32(message.subarray(4));
    const number = isWhole ? message.readUInt32BE(4) : undefined;
    if (number === undefined) this.#fault('a message was damaged');
    else if (number === FORBIDDEN) this.#fault('an aborted message was delivered');
    else if (number !== this.receivedCount) this.#fault(`message ${number} came in place of ${this.receivedCount}`);
    this.receivedCount++;
  }

  /** Whether there is nothing more to wait for. */
  get isSettled(): boolean {
    return this.receivedCount >= this.sentCount;
  }

  /** Throws unless all that was sent has been received, and nothing else. */
  check(): void {
    const { sentCount, receivedCount } = this;
    const isEven = sentCount > 0 && sentCount === receivedCount;
    const faults = [...this.#faults, ...(isEven ? [] : [`${receivedCount} of ${sentCount} messages arrived`])];
    if (faults.length > 0) throw new Error(faults.join('; '));
  }

  #fault(fault: string): void {
    if (this.#faults.length < MAX_FAULTS) this.#faults.push(fault);
  }
}
