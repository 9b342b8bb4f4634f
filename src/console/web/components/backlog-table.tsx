import type { VNode } from 'preact';
import type { Backlog } from '../../../admin/types.ts';
import type { Watched } from '../state/backlogs.ts';
import { backlogLink, DEFAULT_NAMESPACE } from '../state/links.ts';
import type { Health } from '../state/progress.ts';
import { count, duration, protocolName, shownName, size } from '../text/format.ts';
import { Protocol } from './layout.tsx';
import { Badge, type Tone } from './states.tsx';
import { Amount, type Column, type Sorting, Table } from './table.tsx';

const NAMED_TOPICS = 3;

const HEALTH: Record<Health['state'], readonly [Tone, string]> = {
  stuck: ['bad', 'Looks stuck'],
  unread: ['warn', 'No consumers'],
  behind: ['warn', 'Behind'],
  flowing: ['good', 'Keeping up'],
  empty: ['plain', 'Caught up'],
  stream: ['plain', 'Stream'],
};

export function HealthBadge({ health }: { health: Health }): VNode {
  const [tone, label] = HEALTH[health.state];
  return <Badge tone={tone}>{label}</Badge>;
}

export function Kind({ backlog: { protocol, kind } }: { backlog: Backlog }): VNode {
  return (
    <Protocol protocol={protocol}>
      {protocolName(protocol)} {kind}
    </Protocol>
  );
}

function whereabouts({ scope, topics }: Backlog): string {
  const more = topics.length > NAMED_TOPICS ? ` and ${count(topics.length - NAMED_TOPICS)} more` : '';
  const reads = topics.length > 0 ? `reads ${topics.slice(0, NAMED_TOPICS).join(', ')}${more}` : '';
  return scope === '/' || scope === DEFAULT_NAMESPACE ? reads : `${reads} in ${scope}`;
}

export const HELD_HINT =
  "What would be deleted but for this reader: a queue's own messages, or a topic's past retention";

function columnsOf(mostHeld: number): Column<Watched>[] {
  const name = (backlog: Watched): VNode => (
    <div class="named">
      <a href={backlogLink(backlog)}>{shownName(backlog.name)}</a> <small>{whereabouts(backlog)}</small>
    </div>
  );
  const held = ({ heldBytes }: Watched): VNode => (
    <span class="metered">
      <Amount value={heldBytes} format={size} />
      <meter value={heldBytes} max={mostHeld || 1} aria-hidden="true" />
    </span>
  );
  return [
    { title: 'Name', sort: 'name', cell: name },
    { title: 'Kind', sort: 'kind', isMinor: true, cell: (backlog) => <Kind backlog={backlog} /> },
    { title: 'Status', cell: ({ health }) => <HealthBadge health={health} /> },
    {
      title: 'Waiting',
      sort: '-messages',
      isNumber: true,
      hint: 'Messages that are not yet acknowledged or committed',
      cell: ({ messages }) => <Amount value={messages} format={count} />,
    },
    {
      title: 'Oldest',
      sort: '-seconds',
      isNumber: true,
      hint: 'The age of the oldest of them',
      cell: ({ messages, seconds }) => (
        <Amount value={messages > 0 && seconds > 0 ? seconds : null} format={duration} />
      ),
    },
    {
      title: 'Consumers',
      sort: '-consumers',
      isNumber: true,
      isMinor: true,
      cell: ({ consumers }) => <Amount value={consumers} format={count} />,
    },
    { title: 'Holds on disk', sort: '-heldBytes', isNumber: true, isMinor: true, hint: HELD_HINT, cell: held },
  ];
}

export function BacklogTable({ rows, sorting }: { rows: readonly Watched[]; sorting?: Sorting }): VNode {
  const columns = columnsOf(Math.max(...rows.map(({ heldBytes }) => heldBytes)));
  return <Table label="Backlogs" columns={columns} rows={rows} keyOf={backlogLink} sorting={sorting} />;
}
