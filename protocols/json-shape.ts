import { badRequest } from './http.ts';

/** In one body. A definition takes about ten. */
export const MAX_JSON_VALUES = 2_000_000;
/** Leaves room around a field table that is nested as deep as AMQP allows. */
export const MAX_JSON_DEPTH = 128;
const BACKSLASH = 0x5c;

/** The position of the quote that closes the string which opens at `start`, or the end of the text. */
function endOfString(text: string, start: number): number {
  for (let end = text.indexOf('"', start + 1); end >= 0; end = text.indexOf('"', end + 1)) {
    let backslashes = 0;
    while (text.charCodeAt(end - backslashes - 1) === BACKSLASH) backslashes++;
    if (backslashes % 2 === 0) return end;
  }
  return text.length;
}

/** Three bytes of JSON can become an object of sixty, so values are counted before any is built. */
export function checkJsonShape(text: string, maxValues = MAX_JSON_VALUES): void {
  let values = 0;
  let depth = 0;
  for (let position = 0; position < text.length; position++) {
    const character = text[position];
    if (character === '"') position = endOfString(text, position);
    else if (character === ']' || character === '}') depth--;
    else if (character === '[' || character === '{' || character === ',') {
      if (character !== ',' && ++depth > MAX_JSON_DEPTH) {
        throw badRequest(`the body nests objects and lists deeper than the limit of ${MAX_JSON_DEPTH}`);
      }
      if (++values > maxValues) throw badRequest(`the body has more values than the limit of ${maxValues}`);
    }
  }
}
