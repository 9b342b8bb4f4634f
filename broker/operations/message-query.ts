import type { MessageQuery, ShownMessage } from './messages.ts';

/** What one page may look at, and what it may show. It always gets as far as one message. */
const MAX_SCANNED_MESSAGES = 50_000;
const MAX_SCANNED_BYTES = 16 * 1024 * 1024;
const MAX_SHOWN_BYTES = 16 * 1024 * 1024;

type Searched = Pick<ShownMessage, 'timestampMs' | 'key' | 'value' | 'headers'>;

/** Tests a message, whose value must be whole, for the query's time, key and text. */
export function matcherOf({ timeMs, key, text }: MessageQuery): (message: Searched) => boolean {
  const needle = Buffer.from(text ?? '');
  const holds = (bytes: Buffer | null): boolean => bytes?.includes(needle) === true;
  return (message) => {
    if (timeMs !== undefined && message.timestampMs < timeMs) return false;
    if (key && !message.key?.equals(key)) return false;
    if (!text || holds(message.key) || holds(message.value)) return true;
    return message.headers.some(({ name, value }) => name.includes(text) || holds(value));
  };
}

/** The message with its value cut, and with buffers of its own, so that it holds on to no batch. */
export function cutValue(message: ShownMessage, maxValueBytes: number): ShownMessage {
  const copy = (bytes: Buffer | null): Buffer | null => bytes && Buffer.from(bytes);
  return {
    ...message,
    key: copy(message.key),
    value: copy(message.value?.subarray(0, maxValueBytes) ?? null),
    headers: message.headers.map(({ name, value }) => ({ name, value: copy(value) })),
  };
}

/** What a page has used, as plain data that can go from broker to broker. */
export interface PageUse {
  scanned: number;
  scannedBytes: number;
  shown: number;
  shownBytes: number;
}

/** Says when a page must end. */
export class PageBudget {
  readonly use: PageUse;
  readonly #limit: number;

  constructor(limit: number, use: PageUse = { scanned: 0, scannedBytes: 0, shown: 0, shownBytes: 0 }) {
    this.#limit = limit;
    this.use = { ...use };
  }

  get isSpent(): boolean {
    const { scanned, scannedBytes, shown, shownBytes } = this.use;
    const hasScannedEnough = scanned >= MAX_SCANNED_MESSAGES || scannedBytes >= MAX_SCANNED_BYTES;
    return hasScannedEnough || shown >= this.#limit || shownBytes >= MAX_SHOWN_BYTES;
  }

  noteScanned(messages: number, bytes: number): void {
    this.use.scanned += messages;
    this.use.scannedBytes += bytes;
  }

  noteShown({ key, value, headers }: ShownMessage): void {
    this.use.shown++;
    this.use.shownBytes += (key?.length ?? 0) + (value?.length ?? 0);
    for (const header of headers) this.use.shownBytes += header.name.length + (header.value?.length ?? 0);
  }
}

export interface TopicMessagePlace {
  readonly topic: string;
  readonly partition: number;
  readonly offset: number;
}

export const topicMessageId = ({ topic, partition, offset }: TopicMessagePlace): string =>
  `${topic}:${partition}:${offset}`;

/** Undefined for what `topicMessageId` did not make. */
export function parseTopicMessageId(id: string): TopicMessagePlace | undefined {
  const [, topic, partition, offset] = /^([^:]+):(\d{1,9}):(\d{1,15})$/.exec(id) ?? [];
  return topic === undefined ? undefined : { topic, partition: Number(partition), offset: Number(offset) };
}
