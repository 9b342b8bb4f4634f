import type { RecordHeader } from '../../../storage/records/record.ts';
import { encodeTable } from '../wire/field-table.ts';
import type { FieldTable, FieldValue } from '../wire/field-value.ts';
import { headerValueOf, typedField, typeOf, untypedField } from './field-text.ts';
import { ESCAPE_PREFIX, RESERVED_PREFIX } from './reserved-headers.ts';

/** Says how many headers a delivery lacks, because AMQP has no room for them. */
const OMITTED_HEADERS = 'x-omitted-headers';
const MAX_NAME_BYTES = 0xff;
const TABLE_LENGTH_BYTES = 4;
/** `amqp.types` is this version alone for a message with no table. Otherwise a colon and the types follow. */
export const TYPES_VERSION = '1';
export const TYPES_PREFIX = `${TYPES_VERSION}:`;

export type MutableTable = Map<string, FieldValue>;

export function headersOf(table: FieldTable | undefined): RecordHeader[] {
  return [...(table ?? [])].map(([name, field]) => ({
    name: name.startsWith(RESERVED_PREFIX) ? ESCAPE_PREFIX + name : name,
    value: headerValueOf(field),
  }));
}

/** The value of `amqp.types` that goes with `headersOf`. */
export function typesOf(table: FieldTable | undefined): string {
  return table ? TYPES_PREFIX + [...table.values()].map(typeOf).join() : TYPES_VERSION;
}

const unescaped = (name: string): string =>
  name.startsWith(ESCAPE_PREFIX + RESERVED_PREFIX) ? name.slice(ESCAPE_PREFIX.length) : name;

export const namesTable = (types: string): boolean => types.startsWith(TYPES_PREFIX);

/** A name that is repeated gets an array of its values. Types that do not pair up with the headers are ignored. */
export function tableOf(headers: readonly RecordHeader[], types: string): MutableTable {
  const listed = namesTable(types) ? types.slice(TYPES_PREFIX.length).split(',', headers.length + 1) : [];
  const fields = new Map<string, FieldValue[]>();
  for (const [index, header] of headers.entries()) {
    const name = unescaped(header.name);
    const earlier = fields.get(name) ?? [];
    fields.set(name, earlier);
    earlier.push(typedField(listed.length === headers.length ? (listed[index] as string) : 'S', header.value));
  }
  const table: MutableTable = new Map();
  for (const [name, values] of fields) {
    // Untyped, since one more level could take a table past the deepest that may be decoded.
    const flat = (): FieldValue[] => values.map((field) => untypedField(headerValueOf(field)));
    table.set(name, values.length === 1 ? (values[0] as FieldValue) : { type: 'A', value: flat() });
  }
  return table;
}

export function hasOverlongName(table: FieldTable): boolean {
  for (const name of table.keys()) if (Buffer.byteLength(name) > MAX_NAME_BYTES) return true;
  return false;
}

function entryBytes(name: string, field: FieldValue): number {
  if (Buffer.byteLength(name) > MAX_NAME_BYTES) return Number.POSITIVE_INFINITY;
  return encodeTable(new Map([[name, field]])).length - TABLE_LENGTH_BYTES;
}

/** Leaves out the entries whose names are too long, and then the largest, until the encoded table fits. */
export function shrink(table: MutableTable, maxBytes: number): void {
  const notice = (count: number): FieldValue => ({ type: 'I', value: count });
  let bytesLeft = maxBytes - TABLE_LENGTH_BYTES - entryBytes(OMITTED_HEADERS, notice(0));
  const sizes = [...table].map(([name, field]) => ({ name, bytes: entryBytes(name, field) }));
  let omitted = 0;
  for (const { name, bytes } of sizes.sort((a, b) => a.bytes - b.bytes || 0)) {
    bytesLeft -= bytes;
    if (bytesLeft >= 0) continue;
    table.delete(name);
    omitted++;
  }
  table.set(OMITTED_HEADERS, notice(omitted));
}
