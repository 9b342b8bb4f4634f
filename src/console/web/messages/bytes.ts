import type { Bytes, Message } from '../../../admin/types.ts';
import { hexOf } from '../text/hex-dump.ts';

export function bytesOf({ encoding, data }: Bytes): Uint8Array<ArrayBuffer> {
  return encoding === 'utf8'
    ? new TextEncoder().encode(data)
    : Uint8Array.from(atob(data), (byte) => byte.charCodeAt(0));
}

/** Text as it is and anything else in hex, in about `maxLength` characters. */
export function excerptOf(bytes: Bytes, maxLength: number): string {
  if (bytes.encoding === 'utf8')
    return bytes.data.length > maxLength ? `${bytes.data.slice(0, maxLength)}…` : bytes.data;
  const data = bytes.data.slice(0, Math.ceil(maxLength / 9) * 4);
  return hexOf(bytesOf({ encoding: 'base64', data })) + (data === bytes.data ? '' : '…');
}

export function placeOf({ topic, partition, offset }: Message): string {
  return topic === undefined ? `Message ${offset}` : `Offset ${offset} in partition ${partition} of ${topic}`;
}
