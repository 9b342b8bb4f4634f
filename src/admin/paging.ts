import type { Page } from './types.ts';

type Key = string | number | null | undefined;

interface Paging<Item> {
  readonly search?: string | undefined;
  readonly offset: number;
  readonly limit: number;
  readonly sort?: keyof Item;
  readonly order?: 'asc' | 'desc';
}

function compare(left: Key, right: Key): number {
  const [a, b] = [left ?? '', right ?? ''];
  return a < b ? -1 : Number(a > b);
}

/**
 * `names` are the fields that a search looks in. They and then `ties` order equal items, so that pages neither overlap nor leave a gap.
 * `matches` has the items of all pages.
 */
export function paged<Item>(
  items: readonly Item[],
  { search, offset, limit, sort, order }: Paging<NoInfer<Item>>,
  names: readonly (keyof Item)[],
  ties: readonly (keyof Item)[] = [],
): { page: Page<Item>; matches: readonly Item[] } {
  const keyOf = (item: Item, field: keyof Item): Key => item[field] as Key;
  const wanted = search?.toLowerCase();
  const matches = items.filter(
    (item) =>
      !wanted ||
      names.some((field) =>
        String(keyOf(item, field) ?? '')
          .toLowerCase()
          .includes(wanted),
      ),
  );
  const direction = order === 'desc' ? -1 : 1;
  const identity = [...names, ...ties];
  matches.sort((a, b) => {
    let outcome = sort === undefined ? 0 : direction * compare(keyOf(a, sort), keyOf(b, sort));
    for (const field of identity) outcome ||= compare(keyOf(a, field), keyOf(b, field));
    return outcome;
  });
  return { page: { items: matches.slice(offset, offset + limit), total: matches.length }, matches };
}
