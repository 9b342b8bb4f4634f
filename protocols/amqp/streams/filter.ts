import { preconditionFailed } from '../wire/errors.ts';
import { type FieldTable, textOf } from '../wire/field-value.ts';
import { readHeaders } from '../wire/properties.ts';

const FILTER = 'x-stream-filter';
const MATCH_UNFILTERED = 'x-stream-match-unfiltered';
const FILTER_VALUE = 'x-stream-filter-value';

/** Whether a consumer wants the message that has these properties. */
export type MessageFilter = (properties: Buffer) => boolean;

/** Undefined for a consumer that wants everything. As in RabbitMQ, a filter that is no string or array is ignored. */
export function filterOf(consumerArguments: FieldTable, description: string): MessageFilter | undefined {
  const filter = consumerArguments.get(FILTER);
  if (filter?.type !== 'S' && filter?.type !== 'A') return undefined;
  const wanted = new Set((filter.type === 'A' ? filter.value : [filter]).map(textOf));
  if (wanted.size === 0 || wanted.has(undefined)) {
    throw preconditionFailed(`invalid arg '${FILTER}' for ${description}: expected one or more strings`);
  }
  if (consumerArguments.get(MATCH_UNFILTERED)?.value === true) wanted.add(undefined);
  return (properties) => wanted.has(textOf(readHeaders(properties).get(FILTER_VALUE)));
}
