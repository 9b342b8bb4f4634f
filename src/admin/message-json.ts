import { isUtf8 } from 'node:buffer';
import type { z } from 'zod';
import type { MessagePage, MessageQuery, ShownMessage } from '../../broker/operations/messages.ts';
import type { NewMessage } from '../../broker/operations/publish-target.ts';
import { invalid } from './errors.ts';
import { MAX_SHOWN_BYTES } from './limits.ts';
import type * as schemas from './schemas/messages.ts';
import type * as Json from './types.ts';

const CONTROL = /[^\P{Cc}\t\n\r]/u;
const LONGEST_CHARACTER_BYTES = 4;

/** Text that was cut may end in part of a character, and is still text. */
function textOf(bytes: Buffer, isCut: boolean): string | undefined {
  for (let dropped = 0; dropped < (isCut ? Math.min(LONGEST_CHARACTER_BYTES, bytes.length) : 1); dropped++) {
    const whole = bytes.subarray(0, bytes.length - dropped);
    if (isUtf8(whole)) return whole.toString();
  }
  return undefined;
}

function bytesJson(bytes: Buffer | null, isCut = false): Json.Bytes | null {
  if (bytes === null) return null;
  const text = textOf(bytes, isCut);
  if (text !== undefined && !CONTROL.test(text)) return { encoding: 'utf8', data: text };
  return { encoding: 'base64', data: bytes.toString('base64') };
}

function messageJson(message: ShownMessage): Json.Message {
  const isCut = message.value !== null && message.value.length < message.valueBytes;
  const headers = message.headers.map(({ name, value }) => ({ name, value: bytesJson(value) }));
  return { ...message, key: bytesJson(message.key), value: bytesJson(message.value, isCut), isCut, headers };
}

export function messagePageJson({ messages, scanned, next }: MessagePage): Json.MessagePage {
  return { messages: messages.map(messageJson), scanned, next };
}

function bytesOf(given: Json.NewMessage['key']): Buffer | null {
  if (given === null || given === undefined) return null;
  return typeof given === 'string' ? Buffer.from(given) : Buffer.from(given.data, given.encoding);
}

export function newMessageOf({ key, value, headers = [], ...rest }: Json.NewMessage): NewMessage {
  const given = headers.map((header) => ({ name: header.name, value: bytesOf(header.value) }));
  return { ...rest, key: bytesOf(key), value: bytesOf(value), headers: given };
}

export function messageQueryOf({ key, keyBase64, ...rest }: z.output<typeof schemas.MessageQuery>): MessageQuery {
  if (key !== undefined && keyBase64 !== undefined) throw invalid('give key or keyBase64, and not both');
  const limit = Math.min(rest.limit, Math.floor(MAX_SHOWN_BYTES / rest.maxValueBytes));
  const wanted = bytesOf(keyBase64 === undefined ? key : { encoding: 'base64', data: keyBase64 });
  return { ...rest, limit, key: wanted ?? undefined };
}
