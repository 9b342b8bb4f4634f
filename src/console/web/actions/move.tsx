import type { VNode } from 'preact';
import type { BacklogDetail, Move, Moved } from '../../../admin/types.ts';
import { Dialog } from '../components/dialog.tsx';
import { type Choice, ChoiceField, TextField, useForm } from '../components/fields.tsx';
import { Loading, Notice } from '../components/states.tsx';
import { Amount, type Column, Table } from '../components/table.tsx';
import { api } from '../state/api.ts';
import { useResource } from '../state/resource.ts';
import { count, plural, shownName } from '../text/format.ts';
import { forcing, RejoinNotice } from './rejoin.tsx';

const PREVIEW_ROWS = 100;

const TARGETS: Choice[] = [
  ['earliest', 'The start'],
  ['latest', 'The end'],
  ['time', 'A time'],
  ['offset', 'An offset'],
  ['by', 'Forwards or back'],
];

const COLUMNS: Column<Moved>[] = [
  { title: 'Topic', cell: ({ topic }) => topic },
  { title: 'Partition', isNumber: true, cell: ({ partition }) => partition },
  { title: 'From', isNumber: true, cell: ({ from }) => from ?? '–' },
  { title: 'To', isNumber: true, cell: ({ to }) => to },
  { title: 'Again', isNumber: true, cell: ({ repeated }) => <Amount value={repeated} format={count} /> },
  { title: 'Skipped', isNumber: true, cell: ({ skipped }) => <Amount value={skipped} format={count} /> },
];

function targetOf({ to, time, offset, by }: Record<'to' | 'time' | 'offset' | 'by', string>): Move['to'] | undefined {
  if (to === 'earliest' || to === 'latest') return to;
  if (to === 'time') return time ? { timeMs: new Date(time).getTime() } : undefined;
  if (to === 'offset') return offset ? { offset: Number(offset) } : undefined;
  return by ? { by: Number(by) } : undefined;
}

const totalOf = (moved: readonly Moved[], measure: 'repeated' | 'skipped'): number =>
  moved.reduce((sum, partition) => sum + partition[measure], 0);

const effectOf = (moved: readonly Moved[]): string =>
  `${plural(totalOf(moved, 'repeated'), 'message')} to be delivered again, and ${count(totalOf(moved, 'skipped'))} skipped.`;

export function MoveCursor({ backlog }: { backlog: BacklogDetail }): VNode {
  const [values, bind] = useForm({ to: 'earliest', time: '', offset: '', by: '', topic: '', partition: '' });
  const to = targetOf(values);
  const moves = to && [
    { to, topic: values.topic || undefined, partition: values.partition ? Number(values.partition) : undefined },
  ];
  const preview = useResource(
    async (signal) =>
      moves && (await api.withSignal(signal).seek(backlog, moves, { ...forcing(backlog), dryRun: true })).moved,
    moves ?? null,
  );
  const moved = preview.isOutdated || preview.problem ? undefined : preview.value;
  const act = async (): Promise<string> =>
    `Moved, with ${effectOf((await api.seek(backlog, moves ?? [], forcing(backlog))).moved)}`;

  return (
    <Dialog
      title={`Move ${shownName(backlog.name)}`}
      verb="Move"
      isDestructive={moved && totalOf(moved, 'skipped') > 0}
      isReady={moved !== undefined}
      act={act}
    >
      <div class="row">
        <ChoiceField label="To" choices={TARGETS} {...bind('to')} />
        {values.to === 'time' && <TextField label="Time" type="datetime-local" required {...bind('time')} />}
        {values.to === 'offset' && <TextField label="Offset" type="number" min={0} required {...bind('offset')} />}
        {values.to === 'by' && (
          <TextField label="By" type="number" placeholder="-10 goes back" required {...bind('by')} />
        )}
      </div>
      <div class="row">
        <ChoiceField
          label="Topic"
          choices={[['', 'All'], ...backlog.topics.map((name): Choice => [name, name])]}
          {...bind('topic')}
        />
        <TextField label="Partition" type="number" min={0} placeholder="All" {...bind('partition')} />
      </div>
      <section class="preview" aria-label="Preview">
        {preview.problem && <Notice tone="bad">{preview.problem.reason}</Notice>}
        {!moves && <p class="muted">Say where to, and what would happen is shown here.</p>}
        {moves && preview.isOutdated && <Loading />}
        {moved && (
          <>
            <Notice tone={totalOf(moved, 'skipped') > 0 ? 'warn' : 'plain'}>This leaves {effectOf(moved)}</Notice>
            <Table
              label="Moves"
              columns={COLUMNS}
              rows={moved.slice(0, PREVIEW_ROWS)}
              keyOf={({ topic, partition }) => `${partition} ${topic}`}
            />
            {moved.length > PREVIEW_ROWS && <small>and {plural(moved.length - PREVIEW_ROWS, 'more partition')}</small>}
          </>
        )}
      </section>
      <RejoinNotice backlog={backlog} />
    </Dialog>
  );
}
