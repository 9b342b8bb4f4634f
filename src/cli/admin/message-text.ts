import type { Bytes, Message } from '../../admin/types.ts';
import { printable } from '../../printable.ts';
import { sizeText, timeText } from '../output/amounts.ts';
import { aligned, type Row } from '../output/table.ts';
import { bufferOf } from './message-pages.ts';

const HEX_LINE_BYTES = 16;
const MAX_HEX_LINES = 16;

function inline(bytes: Bytes | null): string {
  if (!bytes) return 'null';
  return bytes.encoding === 'utf8' ? bytes.data : `0x${bufferOf(bytes).toString('hex')}`;
}

function hexLines(bytes: Buffer): string[] {
  return Array.from({ length: Math.ceil(bytes.length / HEX_LINE_BYTES) }, (_, index) => {
    const line = bytes.subarray(index * HEX_LINE_BYTES, (index + 1) * HEX_LINE_BYTES);
    const hex = line
      .toString('hex')
      .replaceAll(/../g, '$& ')
      .padEnd(HEX_LINE_BYTES * 3);
    return `${(index * HEX_LINE_BYTES).toString(16).padStart(4, '0')}  ${hex} ${line.toString('latin1').replaceAll(/[^ -~]/g, '.')}`;
  });
}

function valueLines({ value, valueBytes, isCut }: Message): string[] {
  if (!value) return ['(no value)'];
  const rest = `(${valueBytes} bytes in all; --json gives them)`;
  if (value.encoding === 'utf8') return [...value.data.split(/\r?\n/).map(printable), ...(isCut ? [rest] : [])];
  const shown = bufferOf(value).subarray(0, HEX_LINE_BYTES * MAX_HEX_LINES);
  return [...hexLines(shown), ...(shown.length < valueBytes ? [rest] : [])];
}

/** The value is indented, so that it cannot pass for the start of another message. */
export function messageText(message: Message): string {
  const { id, topic, partition, offset, key, deadLetter, attributes = {} } = message;
  const rows: Row[] = [['id', id + (message.isHeld ? '  (a consumer has it)' : '')]];
  if (topic !== undefined) rows.push(['place', `${topic}, partition ${partition}, offset ${offset}`]);
  rows.push(['time', timeText(message.timestampMs)], ['size', sizeText(message.valueBytes)]);
  if (key) rows.push(['key', inline(key)]);
  if (deadLetter) rows.push(['died', `in ${deadLetter.queue}: ${deadLetter.reason}, count ${deadLetter.count}`]);
  rows.push(...message.headers.map(({ name, value }) => ['header', `${name}: ${inline(value)}`]));
  // Its headers are shown above.
  for (const [name, value] of Object.entries(attributes).filter(([name]) => name !== 'headers'))
    rows.push([name, JSON.stringify(value)]);
  return [aligned(rows), ...valueLines(message).map((line) => `    ${line}`)].join('\n');
}
