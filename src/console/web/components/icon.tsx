import type { VNode } from 'preact';

const PATHS = {
  overview: 'M1.5 8.5h3l2-5.5 3 10 2-4.5h3',
  backlogs: 'M2 3.5h12M2 8h8M2 12.5h4',
  topics: 'M8 2 14 5 8 8 2 5ZM2 8l6 3 6-3M2 11l6 3 6-3',
  connections: 'M2 5h11l-2.5-2.5M14 11H3l2.5 2.5',
  cluster: 'M2.5 2.5h11v4h-11ZM2.5 9.5h11v4h-11ZM5 4.5h.01M5 11.5h.01',
  search: 'M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9ZM10.5 10.5 14 14',
  warning: 'M8 2 14.5 13.5h-13ZM8 6.5v3M8 11.5h.01',
  check: 'M3 8.5 6.5 12 13 4.5',
  up: 'M8 13V3M4 7l4-4 4 4',
  down: 'M8 3v10M4 9l4 4 4-4',
  empty: 'M2 9l2-6h8l2 6v4H2ZM2 9h3.5l1 1.5h3l1-1.5H14',
};

export type IconName = keyof typeof PATHS;

export function Icon({ name }: { name: IconName }): VNode {
  return (
    <svg class="icon" viewBox="0 0 16 16" aria-hidden="true">
      <path d={PATHS[name]} />
    </svg>
  );
}
