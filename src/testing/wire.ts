/** Bytes in JSON: as text where they are UTF-8. */
export type WireBytes = string | null | { readonly encoding: 'base64'; readonly data: string };

/** What messages of topics and of queues have in common. */
export interface WireMessage {
  readonly value: WireBytes;
  readonly timestampMs: number;
}

/** A command's outcome as HTTP has it, however it travels. */
export interface Answer {
  readonly status: number;
  /** JSON. A refusal's is `{ error, reason }`. */
  readonly body: string;
}
