import type { VNode } from 'preact';
import { useEffect, useRef } from 'preact/hooks';
import { linkWith, replaceWith, useRoute } from '../state/route.ts';
import { count } from '../text/format.ts';
import { Icon } from './icon.tsx';
import { Table, type TableProps } from './table.tsx';

export const PAGE_ROWS = 50;
const TYPING_PAUSE_MS = 150;

export interface ListQuery<Key> {
  search: string | undefined;
  sort: Key;
  order: 'asc' | 'desc';
  offset: number;
  limit: number;
}

/** From the link. The broker is the judge of `sort`, and explains one that it does not know. */
export function useListQuery<Key extends string>(key: Key, order: 'asc' | 'desc' = 'asc'): ListQuery<Key> {
  const { search, sort = order === 'asc' ? key : `-${key}`, page = '' } = useRoute().query;
  const offset = /^[1-9]\d{0,6}$/.test(page) ? (Number(page) - 1) * PAGE_ROWS : 0;
  const sorting = { sort: sort.replace(/^-/, '') as Key, order: sort.startsWith('-') ? 'desc' : 'asc' } as const;
  return { search, ...sorting, offset, limit: PAGE_ROWS };
}

export function SearchBox({ label }: { label: string }): VNode {
  const { search = '' } = useRoute().query;
  const input = useRef<HTMLInputElement>(null);
  const timer = useRef<number | undefined>(undefined);

  useEffect(() => {
    if (input.current && timer.current === undefined) input.current.value = search;
  }, [search]);
  useEffect(() => () => clearTimeout(timer.current), []);

  const onInput = (): void => {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => {
      timer.current = undefined;
      replaceWith(linkWith({ search: input.current?.value, page: undefined }));
    }, TYPING_PAUSE_MS);
  };
  return (
    <label class="search">
      <Icon name="search" />
      <input ref={input} type="search" aria-label={label} placeholder={label} spellcheck={false} onInput={onInput} />
      <kbd>/</kbd>
    </label>
  );
}

export function Pager({ offset, total }: { offset: number; total: number }): VNode | null {
  if (offset === 0 && total <= PAGE_ROWS) return null;
  const page = offset / PAGE_ROWS + 1;
  const lastPage = Math.max(1, Math.ceil(total / PAGE_ROWS));
  // A link that leads nowhere stays a link, or it would lose the focus on the last page.
  const step = (label: string, wanted: number): VNode => {
    const to = Math.min(Math.max(wanted, 1), lastPage);
    return (
      <a class="button" href={linkWith({ page: to === 1 ? undefined : to })} aria-disabled={to === page}>
        {label}
      </a>
    );
  };
  return (
    <nav class="pager" aria-label="Pages">
      <span>
        {offset < total ? `${count(offset + 1)}–${count(Math.min(offset + PAGE_ROWS, total))}` : 'None'} of{' '}
        {count(total)}
      </span>
      {step('Previous', page - 1)}
      {step('Next', page + 1)}
    </nav>
  );
}

/** For rows that came in one answer, which may be thousands. */
export function PagedTable<Row>(props: TableProps<Row>): VNode {
  const { offset, limit } = useListQuery('');
  return (
    <>
      <Table {...props} rows={props.rows.slice(offset, offset + limit)} />
      <Pager offset={offset} total={props.rows.length} />
    </>
  );
}
