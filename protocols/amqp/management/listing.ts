import { inTurns, mapInTurns } from '../../../broker/in-turns.ts';
import { filterByName } from '../../../broker/matching-time.ts';
import { compileNameMatcher } from '../../../broker/name-matcher.ts';
import { HttpError, type HttpResponse } from '../../http.ts';
import { type JsonObject, stringify } from '../../json.ts';
import type { Call } from './call.ts';
import { type FieldPath, fieldPaths, pick, valueAt } from './columns.ts';
import { badRequest } from './errors.ts';
import { DEFAULT_PAGE_SIZE, MAX_PAGE_SIZE } from './limits.ts';
import { JSON_TYPE, json } from './route.ts';

/** An item of a listing, which is described only if it is sent or sorted by its fields. */
export interface Row {
  readonly vhost?: string;
  readonly name: string;
  /** Undefined if the item has gone meanwhile. */
  describe(): JsonObject | undefined | Promise<JsonObject | undefined>;
}

/** A JSON list, in pieces. Items that are undefined are left out. */
export async function* jsonList(turns: AsyncIterable<readonly unknown[]>): AsyncGenerator<string> {
  let separator = '[';
  for await (const some of turns) {
    const items = some.filter((item) => item !== undefined);
    if (items.length === 0) continue;
    yield separator + stringify(items).slice(1, -1);
    separator = ',';
  }
  yield separator === '[' ? '[]' : ']';
}

/** A missing value comes before any other. */
function compare(a: unknown, b: unknown): number {
  if (a === b) return 0;
  if (a === undefined || b === undefined) return a === undefined ? -1 : 1;
  if (typeof a === 'number' && typeof b === 'number') return a - b;
  const [left, right] = typeof a === 'string' && typeof b === 'string' ? [a, b] : [stringify(a), stringify(b)];
  return left < right ? -1 : Number(left > right);
}

async function sorted(rows: readonly Row[], paths: readonly FieldPath[]): Promise<Row[]> {
  const byName = rows.toSorted((a, b) => compare(a.vhost, b.vhost) || compare(a.name, b.name));
  if (paths.length === 0) return byName;
  const keyed = await mapInTurns(byName, async (row) => {
    const item = await row.describe();
    return { row: { ...row, describe: () => item }, keys: paths.map((path) => valueAt(item, path)) };
  });
  keyed.sort((a, b) => a.keys.reduce<number>((order, key, index) => order || compare(key, b.keys[index]), 0));
  return keyed.map(({ row }) => row);
}

/** Both kinds of filter ignore case, as RabbitMQ's do. */
async function filtered(rows: readonly Row[], query: URLSearchParams): Promise<readonly Row[]> {
  const name = query.get('name');
  if (!name) return rows;
  if (query.get('use_regex') !== 'true')
    return rows.filter((row) => row.name.toLowerCase().includes(name.toLowerCase()));
  const matches = compileNameMatcher(name, { ignoresCase: true });
  const refusal = (reason: string): HttpError => badRequest(`name cannot be used as a regular expression: ${reason}`);
  if (typeof matches === 'string') throw refusal(matches);
  return filterByName(rows, (row) => row.name, matches, refusal);
}

function pagingOf(query: URLSearchParams): { page: number; size: number } | undefined {
  if (!query.has('page')) return undefined;
  const [page, size] = [Number(query.get('page')), Number(query.get('page_size') ?? DEFAULT_PAGE_SIZE)];
  if ([page, size].every((each) => Number.isInteger(each) && each > 0) && size <= MAX_PAGE_SIZE) return { page, size };
  const reason = `Invalid pagination parameters: page number ${page}, page size ${query.get('page_size') ?? undefined}`;
  throw new HttpError(400, 'invalid_pagination_parameters', reason);
}

/** Answers with a list, as `sort`, `sort_reverse`, `columns` and, with `page`, `page_size`, `name` and `use_regex` ask. */
export async function listing({ query }: Call, all: readonly Row[]): Promise<HttpResponse> {
  const paging = pagingOf(query);
  const columns = fieldPaths(query, 'columns');
  const rows = await sorted(paging ? await filtered(all, query) : all, fieldPaths(query, 'sort'));
  if (query.get('sort_reverse') === 'true') rows.reverse();
  const describe = async (row: Row): Promise<unknown> => pick(await row.describe(), columns);
  if (!paging) return { status: 200, headers: JSON_TYPE, body: jsonList(inTurns(rows, describe)) };

  const { page, size } = paging;
  const pageCount = Math.ceil(rows.length / size);
  if (page > Math.max(pageCount, 1)) {
    const reason = `Page out of range, page: ${page} page size: ${size}, len: ${rows.length}`;
    throw new HttpError(400, 'page_out_of_range', reason);
  }
  const described = await mapInTurns(rows.slice((page - 1) * size, page * size), describe);
  const items = described.filter((item) => item !== undefined);
  return json({
    filtered_count: rows.length,
    item_count: items.length,
    items,
    page,
    page_count: pageCount,
    page_size: size,
    total_count: all.length,
  });
}

/** Answers with one object, as `columns` asks. */
export function single({ query }: Call, item: JsonObject): HttpResponse {
  return json(pick(item, fieldPaths(query, 'columns')));
}
