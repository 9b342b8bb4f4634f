import { MAX_TABLE_DEPTH } from '../../../protocols/amqp/limits.ts';
import { AmqpError } from '../../../protocols/amqp/wire/errors.ts';
import { decodeTable, encodeTable } from '../../../protocols/amqp/wire/field-table.ts';
import { comparable, type FieldTable } from '../../../protocols/amqp/wire/field-value.ts';
import { mutateSized } from '../mutate.ts';
import { sampleTable } from '../samples/amqp.ts';
import type { OpenTarget } from '../target.ts';

const meaningOf = (table: FieldTable): string => comparable({ type: 'F', value: table });

function nested(depth: number): FieldTable {
  return new Map(depth === 1 ? [] : [['k', { type: 'F', value: nested(depth - 1) }]]);
}

/** Arguments are stored encoded, so a table must also come back as it was read. */
export const open: OpenTarget = (dice) => ({
  samples: [nested(MAX_TABLE_DEPTH), ...dice.list(500, 500, () => sampleTable(dice))].map(encodeTable),
  mutate: mutateSized,
  parse(input) {
    const table = decodeTable(input);
    if (meaningOf(decodeTable(encodeTable(table))) !== meaningOf(table)) throw new Error('the table has changed');
  },
  isRefusal: (error) => error instanceof AmqpError,
});
