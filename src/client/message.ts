import type { MessageIdData } from '../../protocols/native/wire/structures.ts';

export interface MessageId {
  readonly partition: number;
  /** The offset that Kafka clients see too. */
  readonly offset: number;
}

export interface Message<T> {
  readonly id: MessageId;
  /** Decoded on first use, so a payload that the codec refuses throws here and the message can still be acknowledged. */
  readonly value: T;
  readonly payload: Buffer | null;
  /** A buffer if it was sent as bytes. */
  readonly key: string | Buffer | undefined;
  readonly orderingKey: Buffer | undefined;
  readonly properties: Readonly<Record<string, string>>;
  readonly publishTimeMs: number;
  readonly eventTimeMs: number | undefined;
  readonly producerName: string;
  readonly sequenceId: bigint;
  /** How often a shared or key-shared subscription was asked to send it again. */
  readonly redeliveryCount: number;
}

/** The offset of the message that an id names, or of the first of its batch. -1 for no message. */
export const offsetOf = ({ entryId }: MessageIdData): number => Math.floor(entryId / 2);
