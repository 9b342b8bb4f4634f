/** Turns values into payloads and back. A null payload is a message without a value: Kafka's tombstone. */
export interface Codec<T> {
  encode(value: T): Uint8Array | null;
  decode(payload: Buffer | null): T;
}

const bytes: Codec<Buffer> = { encode: (value) => value, decode: (payload) => payload ?? Buffer.alloc(0) };
const text: Codec<string> = { encode: (value) => Buffer.from(value), decode: (payload) => payload?.toString() ?? '' };

/** `check` is given what was parsed, and may throw. Without it the type is taken on trust. */
function json<T>(check: (parsed: unknown) => T = (parsed) => parsed as T): Codec<T> {
  return {
    encode: (value) => Buffer.from(JSON.stringify(value)),
    decode: (payload) => check(JSON.parse(payload?.toString() ?? 'null')),
  };
}

function nullable<T>(codec: Codec<T>): Codec<T | null> {
  return {
    encode: (value) => (value === null ? null : codec.encode(value)),
    decode: (payload) => (payload === null ? null : codec.decode(payload)),
  };
}

export const codecs = { bytes, text, json, nullable };
