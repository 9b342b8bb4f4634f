import type { VNode } from 'preact';
import type { BacklogDetail, Position } from '../../../admin/types.ts';
import { HELD_HINT } from '../components/backlog-table.tsx';
import { PagedTable } from '../components/list-controls.tsx';
import { Badge, Empty } from '../components/states.tsx';
import { Amount, type Column } from '../components/table.tsx';
import type { Watched } from '../state/backlogs.ts';
import { backlogLink, topicLink } from '../state/links.ts';
import { count, duration, size } from '../text/format.ts';

export function Positions({ backlog }: { backlog: Watched<BacklogDetail> }): VNode {
  const stuck = new Set(backlog.health.stuckPositions.map((index) => backlog.positions[index]));
  const waiting = (position: Position): VNode => {
    const { topic, partition, messages } = position;
    if (messages === 0) return <Amount value={0} format={count} />;
    return (
      <>
        {stuck.has(position) && <Badge tone="bad">Looks stuck</Badge>}{' '}
        <a href={backlogLink(backlog, { topic, partition })}>{count(messages)}</a>
      </>
    );
  };
  const columns: Column<Position>[] = [
    { title: 'Topic', cell: ({ namespace, topic }) => <a href={topicLink({ namespace, name: topic })}>{topic}</a> },
    { title: 'Partition', isNumber: true, cell: ({ partition }) => partition },
    {
      title: 'Position',
      isNumber: true,
      hint: 'Everything before it is acknowledged or committed',
      cell: ({ offset }) => offset ?? '–',
    },
    { title: 'End', isNumber: true, isMinor: true, cell: ({ endOffset }) => endOffset },
    { title: 'Waiting', isNumber: true, cell: waiting },
    {
      title: 'Oldest',
      isNumber: true,
      cell: ({ messages, seconds }) => <Amount value={messages > 0 ? seconds : null} format={duration} />,
    },
    {
      title: 'Holds on disk',
      isNumber: true,
      isMinor: true,
      hint: HELD_HINT,
      cell: ({ heldBytes }) => <Amount value={heldBytes} format={size} />,
    },
    { title: 'Consumer', isMinor: true, cell: ({ consumer }) => consumer ?? '–' },
  ];
  return (
    <PagedTable
      label="Partitions"
      columns={columns}
      rows={backlog.positions}
      keyOf={({ topic, partition }) => `${partition} ${topic}`}
    />
  );
}

const CONSUMER_COLUMNS: Column<BacklogDetail['members'][number]>[] = [
  { title: 'Client', cell: ({ client }) => client },
  { title: 'Address', cell: ({ address }) => address },
  { title: 'Id', isMinor: true, cell: ({ id }) => id },
  {
    title: 'Unacknowledged',
    isNumber: true,
    cell: ({ unacknowledged }) => <Amount value={unacknowledged} format={count} />,
  },
];

export function Consumers({ backlog: { members } }: { backlog: BacklogDetail }): VNode {
  if (members.length === 0) return <Empty title="No consumer is connected" />;
  return (
    <PagedTable
      label="Consumers"
      columns={CONSUMER_COLUMNS}
      rows={members}
      keyOf={({ id, address }) => `${address} ${id}`}
    />
  );
}
