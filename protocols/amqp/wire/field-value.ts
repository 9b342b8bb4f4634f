/** A value of a field table with its type tag, which are RabbitMQ's where they differ from the specification's. */
export type FieldValue =
  | { readonly type: 't'; readonly value: boolean }
  | { readonly type: 'b' | 'B' | 's' | 'u' | 'I' | 'i' | 'f' | 'd'; readonly value: number }
  | { readonly type: 'l' | 'T'; readonly value: bigint }
  | { readonly type: 'D'; readonly value: { readonly scale: number; readonly digits: number } }
  | { readonly type: 'S' | 'x'; readonly value: Buffer }
  | { readonly type: 'A'; readonly value: readonly FieldValue[] }
  | { readonly type: 'F'; readonly value: FieldTable }
  | { readonly type: 'V'; readonly value: null };

export type FieldTable = ReadonlyMap<string, FieldValue>;

export const EMPTY_TABLE: FieldTable = new Map();

/** As RabbitMQ's reply texts name the types. */
export const TYPE_NAMES: Readonly<Record<FieldValue['type'], string>> = {
  t: 'bool',
  b: 'byte',
  B: 'unsignedbyte',
  s: 'short',
  u: 'unsignedshort',
  I: 'signedint',
  i: 'unsignedint',
  l: 'long',
  f: 'float',
  d: 'double',
  D: 'decimal',
  S: 'longstr',
  x: 'binary',
  A: 'array',
  T: 'timestamp',
  F: 'table',
  V: 'void',
};

const INTEGER_TYPES: ReadonlySet<string> = new Set('bBsuIil');

export function textField(text: string): FieldValue {
  return { type: 'S', value: Buffer.from(text) };
}

export function textOf(field: FieldValue | undefined): string | undefined {
  return field?.type === 'S' ? field.value.toString() : undefined;
}

export function integerOf(field: FieldValue): number | undefined {
  return INTEGER_TYPES.has(field.type) ? Number(field.value) : undefined;
}

/** How many there are, with all that is nested in them. */
export function countValues(fields: Iterable<FieldValue>): number {
  let count = 0;
  for (const { type, value } of fields) count += type === 'A' || type === 'F' ? 1 + countValues(value.values()) : 1;
  return count;
}

export function sortedTable(table: FieldTable): FieldTable {
  return new Map([...table].sort(([a], [b]) => (a < b ? -1 : 1)));
}

/** Equal for two values just when they mean the same: integers match across widths, and never a float or a string. */
export function comparable(field: FieldValue): string {
  switch (field.type) {
    case 'S':
    case 'x':
      return `S${field.value.length}:${field.value.toString('latin1')}`;
    case 'f':
    case 'd':
      return `d${field.value}`;
    case 'D':
      return `D${field.value.digits}e${field.value.scale}`;
    case 'A':
      return `[${field.value.map(comparable).join()}]`;
    case 'F':
      return `{${[...sortedTable(field.value)].map(([key, each]) => JSON.stringify(key) + comparable(each)).join()}}`;
    default:
      return String(field.value);
  }
}

/** For reply texts. */
export function display(field: FieldValue): string {
  const isCompound = field.type === 'A' || field.type === 'F' || field.type === 'D';
  return isCompound ? comparable(field) : String(field.value);
}
