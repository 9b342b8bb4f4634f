import fc from 'fast-check';
import t from 'tap';
import { MAX_TABLE_DEPTH } from '../limits.ts';
import { AmqpError } from './errors.ts';
import { decodeTable, encodeTable } from './field-table.ts';
import type { FieldTable, FieldValue } from './field-value.ts';
import { checkProperties, readHeaders } from './properties.ts';

const SEEDED = { seed: 91, numRuns: 300 };
const typed = (type: string, value: fc.Arbitrary<unknown>) => value.map((each) => ({ type, value: each }));
const bytes = fc.uint8Array({ maxLength: 12 }).map((array) => Buffer.from(array));
const integer = (min: number, max: number) => fc.integer({ min, max });

const tables = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    typed('t', fc.boolean()),
    typed('b', integer(-128, 127)),
    typed('B', integer(0, 255)),
    typed('s', integer(-32768, 32767)),
    typed('u', integer(0, 65535)),
    typed('I', fc.integer()),
    typed('i', integer(0, 2 ** 32 - 1)),
    typed('l', fc.bigInt(-(2n ** 63n), 2n ** 63n - 1n)),
    typed('T', fc.bigInt(0n, 2n ** 64n - 1n)),
    typed('f', fc.float({ noNaN: true })),
    typed('d', fc.double({ noNaN: true })),
    typed('D', fc.record({ scale: integer(0, 255), digits: fc.nat() }, { noNullPrototype: true })),
    typed('S', bytes),
    typed('x', bytes),
    typed('V', fc.constant(null)),
    typed('A', fc.array(tie('value'), { maxLength: 3 })),
    typed('F', tie('table')),
  ),
  table: fc
    .array(fc.tuple(fc.string({ unit: 'binary', maxLength: 6 }), tie('value')), { maxLength: 5 })
    .map((entries) => new Map(entries)),
})).table as fc.Arbitrary<FieldTable>;

const asProperties = (table: Buffer) => Buffer.concat([Buffer.of(0x20, 0), table]);

function accepts(read: () => unknown) {
  try {
    read();
    return true;
  } catch (error) {
    if (error instanceof AmqpError) return false;
    throw error;
  }
}

t.test('every table keeps its types and values', async (t) => {
  const samples = fc.sample(tables, SEEDED);
  t.strictSame(
    samples.map((table) => decodeTable(encodeTable(table))),
    samples,
  );
});

t.test('the check at publish accepts a damaged table just when decoding does', async (t) => {
  const outcomes = new Set<boolean>();
  const property = fc.property(tables, fc.nat(), integer(0, 255), (table, position, byte) => {
    const properties = asProperties(encodeTable(table.size > 0 ? table : new Map([['a', { type: 'V', value: null }]])));
    properties[6 + (position % (properties.length - 6))] = byte;
    const isAccepted = accepts(() => checkProperties(properties));
    outcomes.add(isAccepted);
    return isAccepted === accepts(() => readHeaders(properties));
  });
  fc.assert(property, SEEDED);
  t.equal(outcomes.size, 2);
});

t.test('nesting is bounded', async (t) => {
  const nested = (depth: number) => {
    let field: FieldValue = { type: 'V', value: null };
    for (let level = 1; level < depth; level++) field = { type: 'A', value: [field] };
    return asProperties(encodeTable(new Map([['a', field]])));
  };
  for (const read of [checkProperties, readHeaders]) {
    t.doesNotThrow(() => read(nested(MAX_TABLE_DEPTH)));
    t.throws(() => read(nested(MAX_TABLE_DEPTH + 1)), /nested more than/);
  }
});
