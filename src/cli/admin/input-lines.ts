import { usageFailure } from './flag-values.ts';

/** In base64, a longer one would not fit a request. */
const MAX_LINE_BYTES = 23 * 1024 * 1024;
const [NEWLINE, RETURN] = [0x0a, 0x0d];

const withoutReturn = (line: Buffer): Buffer => (line.at(-1) === RETURN ? line.subarray(0, -1) : line);

/** The whole lines of each chunk, as soon as it arrives. They stay bytes, which `readline` would not leave them. */
export async function* linesOf(input: AsyncIterable<Buffer>): AsyncGenerator<Buffer[]> {
  let parts: Buffer[] = [];
  for await (const chunk of input) {
    const lines: Buffer[] = [];
    let start = 0;
    for (let end = chunk.indexOf(NEWLINE); end >= 0; end = chunk.indexOf(NEWLINE, start)) {
      lines.push(withoutReturn(Buffer.concat([...parts, chunk.subarray(start, end)])));
      parts = [];
      start = end + 1;
    }
    if (start < chunk.length) parts.push(chunk.subarray(start));
    yield lines;
    if (parts.reduce((sum, part) => sum + part.length, 0) > MAX_LINE_BYTES) {
      throw usageFailure(`a line is longer than ${MAX_LINE_BYTES} bytes`);
    }
  }
  if (parts.length > 0) yield [Buffer.concat(parts)];
}
