import { seededRandom } from './random.ts';

/** A message as it was read back. Each stream numbers its messages from 0, in the order in which it sends them. */
export interface Found {
  stream: string;
  number: number;
  intact: boolean;
}

const LABEL = /^([\w -]+)#(\d+)\n/;
const MAX_LABEL_BYTES = 80;

/** A body follows from its label alone, so none has to be kept. One in fifty is larger than an AMQP frame. */
export function messageBody(stream: string, number: number): Buffer {
  const label = `${stream}#${number}\n`;
  const random = seededRandom('size', label);
  const percentile = random(100);
  const fillerBytes = percentile < 2 ? 140_000 + random(100_000) : random(percentile < 12 ? 16_000 : 300);
  return Buffer.alloc(label.length + fillerBytes, label);
}

export function identify(body: Buffer | null): Found {
  const [, stream, number] = LABEL.exec(body?.toString('latin1', 0, MAX_LABEL_BYTES) ?? '') ?? [];
  if (body === null || stream === undefined) return { stream: 'no stream', number: -1, intact: false };
  return { stream, number: Number(number), intact: body.equals(messageBody(stream, Number(number))) };
}
