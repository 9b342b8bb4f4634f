import type { VNode } from 'preact';
import { CreateBacklog } from '../actions/create-backlog.tsx';
import { Publish } from '../actions/publish.tsx';
import { BacklogTable } from '../components/backlog-table.tsx';
import { Opener } from '../components/dialog.tsx';
import { Card, Page, Stats, Tabs } from '../components/layout.tsx';
import { Pager, SearchBox, useListQuery } from '../components/list-controls.tsx';
import { Empty, Gaps, Loaded } from '../components/states.tsx';
import { useBacklogs } from '../state/backlogs.ts';
import { linkWith, useRoute } from '../state/route.ts';
import { capitalized, count, duration, size } from '../text/format.ts';

export function BacklogsPage({ kinds }: { kinds: readonly string[] }): VNode {
  const { kind } = useRoute().query;
  const query = useListQuery('seconds', 'desc');
  const backlogs = useBacklogs({ ...query, kind });
  const page = backlogs.value;
  const tabs = [undefined, ...kinds].map((choice) => ({
    label: choice ? `${capitalized(choice)}s` : 'All',
    link: linkWith({ kind: choice, page: undefined }),
    isCurrent: choice === kind,
  }));
  const actions = (
    <>
      {kinds.includes('queue') && <Opener dialog={() => <Publish />}>Publish to an exchange</Opener>}
      <Opener look="primary" dialog={() => <CreateBacklog kinds={kinds} kind={kind} />}>
        Create
      </Opener>
    </>
  );
  const stats = [
    { label: 'Backlogs', value: page ? count(page.total) : '–' },
    {
      label: 'Waiting',
      value: page ? count(page.totals.messages) : '–',
      note: page && `in ${size(page.totals.bytes)}`,
    },
    { label: 'Oldest', value: page ? duration(page.totals.seconds) : '–' },
    { label: 'Held on disk', value: page ? size(page.totals.heldBytes) : '–' },
  ];

  return (
    <Page title="Backlogs" about="What waits for each group, queue, subscription and forwarder" actions={actions}>
      <Gaps problems={page?.problems ?? []} />
      <Stats stats={stats} />
      <Card>
        <div class="toolbar">
          <SearchBox label="Search backlogs" />
          <Tabs label="Kinds" look="segments" tabs={tabs} />
        </div>
        <Loaded from={backlogs}>
          {({ items, total }) => (
            <>
              {items.length > 0 && <BacklogTable rows={items} sorting={query} />}
              {total === 0 && (query.search || kind) && <Empty icon="search" title="No backlog matches" />}
              {total === 0 && !query.search && !kind && (
                <Empty title="No backlogs yet">Groups, queues and subscriptions appear as clients make them.</Empty>
              )}
              <Pager offset={query.offset} total={total} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
