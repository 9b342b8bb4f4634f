import { isUtf8 } from 'node:buffer';

/** The first header of a record that a native producer wrote: a protobuf message, of which two fields have an AMQP slot. */
export const NATIVE_DETAILS = 'native.metadata';

const PRODUCER_NAME_TAG = (2 << 3) | 2;
const EVENT_TIME_TAG = 6 << 3;
const MAX_VARINT_BYTES = 10;

export interface NativeDetails {
  producerName?: string;
  eventTimeMs?: number;
}

/** Any client can write the header, so this reads what it can. The protocols share no code, and this needs no library. */
export function readNativeDetails(bytes: Buffer): NativeDetails {
  const details: NativeDetails = {};
  let position = 0;
  const varint = (): number => {
    let value = 0;
    for (let index = 0; index < MAX_VARINT_BYTES && position < bytes.length; index++) {
      const byte = bytes[position++] as number;
      value += (byte & 0x7f) * 2 ** (7 * index);
      if (byte < 0x80) return value;
    }
    position = Number.POSITIVE_INFINITY;
    return 0;
  };
  while (position < bytes.length) {
    const tag = varint();
    const wireType = tag % 8;
    if (wireType === 0) {
      const value = varint();
      if (tag === EVENT_TIME_TAG && value > 0) details.eventTimeMs = value;
    } else if (wireType === 2) {
      const length = varint();
      const value = bytes.subarray(position, position + length);
      position += length;
      if (tag === PRODUCER_NAME_TAG && value.length <= 0xff && isUtf8(value)) details.producerName = value.toString();
    } else if (wireType === 5) {
      position += 4;
    } else {
      return {};
    }
  }
  return position === bytes.length ? details : {};
}
