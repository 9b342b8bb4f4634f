import type { ComponentChildren, VNode } from 'preact';
import { useRef } from 'preact/hooks';
import { linkWith } from '../state/route.ts';
import { Icon } from './icon.tsx';

export interface Column<Row> {
  title: string;
  cell(row: Row): ComponentChildren;
  isNumber?: boolean;
  /** Left out in a narrow window. */
  isMinor?: boolean;
  /** The `sort` that a first click asks for. A leading minus means the largest first. */
  sort?: string;
  hint?: string;
}

export interface Sorting {
  sort: string;
  order: 'asc' | 'desc';
}

export interface TableProps<Row> {
  label: string;
  columns: readonly Column<Row>[];
  rows: readonly Row[];
  keyOf(row: Row): string | number;
  sorting?: Sorting;
}

const classOf = ({ isNumber, isMinor }: { isNumber?: boolean; isMinor?: boolean }): string =>
  `${isNumber ? 'number' : ''} ${isMinor ? 'minor' : ''}`;

const reversed = (sort: string): string => (sort.startsWith('-') ? sort.slice(1) : `-${sort}`);

function Heading<Row>({ column, sort }: { column: Column<Row>; sort: string | undefined }): VNode {
  const isSorted = sort !== undefined && (column.sort === sort || column.sort === reversed(sort));
  const isFalling = sort?.startsWith('-');
  const order = isFalling ? 'descending' : 'ascending';
  return (
    <th scope="col" class={classOf(column)} title={column.hint} aria-sort={isSorted ? order : undefined}>
      {column.sort && sort ? (
        <a href={linkWith({ sort: isSorted ? reversed(sort) : column.sort, page: undefined })}>
          {column.title}
          {isSorted && <Icon name={isFalling ? 'down' : 'up'} />}
        </a>
      ) : (
        column.title
      )}
    </th>
  );
}

export function Table<Row>({ label, columns, rows, keyOf, sorting }: TableProps<Row>): VNode {
  const sort = sorting && (sorting.order === 'asc' ? sorting.sort : reversed(sorting.sort));
  const body = useRef<HTMLTableSectionElement>(null);
  const drawn = useRef({ hash: '', places: new Map<string | number, number>(), rows });

  // Rows keep their places under the pointer or the focus, so that a refresh cannot change what is about to be chosen.
  const { hash, places } = drawn.current;
  const isSteady = hash === location.hash && body.current?.matches(':hover, :focus-within');
  const placeOf = (row: Row): number => places.get(keyOf(row)) ?? places.size;
  const ordered = isSteady ? rows.toSorted((a, b) => placeOf(a) - placeOf(b)) : rows;
  if (rows !== drawn.current.rows || places.size === 0) {
    drawn.current = { hash: location.hash, places: new Map(ordered.map((row, place) => [keyOf(row), place])), rows };
  }

  return (
    <div class="scrolls">
      <table aria-label={label}>
        <thead>
          <tr>
            {columns.map((column) => (
              <Heading key={column.title} column={column} sort={sort} />
            ))}
          </tr>
        </thead>
        <tbody ref={body}>
          {ordered.map((row) => (
            <tr key={keyOf(row)}>
              {columns.map((column) => (
                <td key={column.title} class={classOf(column)}>
                  {column.cell(row)}
                </td>
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}

/** Quiet when it is nothing, so that the eye goes to the rows that have something. */
export function Amount({ value, format }: { value: number | null; format(value: number): string }): VNode {
  return value ? <span>{format(value)}</span> : <span class="faint">{value === null ? '–' : '0'}</span>;
}
