import type { VNode } from 'preact';
import type { Topic } from '../../../admin/types.ts';
import { CreateTopic } from '../actions/create-topic.tsx';
import { Opener } from '../components/dialog.tsx';
import { Card, Page } from '../components/layout.tsx';
import { Pager, SearchBox, useListQuery } from '../components/list-controls.tsx';
import { Empty, Loaded } from '../components/states.tsx';
import { Amount, type Column, Table } from '../components/table.tsx';
import { api } from '../state/api.ts';
import { topicLink } from '../state/links.ts';
import { useResource } from '../state/resource.ts';
import { count, plural, size } from '../text/format.ts';

const COLUMNS: Column<Topic>[] = [
  {
    title: 'Name',
    sort: 'name',
    cell: (topic) => (
      <div class="named">
        <a href={topicLink(topic)}>{topic.name}</a>
      </div>
    ),
  },
  {
    title: 'Namespace',
    sort: 'namespace',
    isMinor: true,
    cell: ({ namespace }) => <span class="muted">{namespace}</span>,
  },
  { title: 'Partitions', sort: '-partitionCount', isNumber: true, cell: ({ partitionCount }) => count(partitionCount) },
  {
    title: 'Messages',
    isNumber: true,
    hint: 'Offsets in use, with transaction markers and the gaps that compaction leaves',
    cell: ({ messages }) => <Amount value={messages} format={count} />,
  },
  { title: 'Size', isNumber: true, cell: ({ bytes }) => <Amount value={bytes} format={size} /> },
];

export function TopicsPage(): VNode {
  const query = useListQuery('name');
  const topics = useResource((signal) => api.withSignal(signal).topics(query), query);
  const create = (
    <Opener look="primary" dialog={() => <CreateTopic />}>
      Create topic
    </Opener>
  );
  return (
    <Page title="Topics" about="Every protocol reads and writes the same ones" actions={create}>
      <Card>
        <div class="toolbar">
          <SearchBox label="Search topics" />
          <small>{topics.value && plural(topics.value.total, 'topic')}</small>
        </div>
        <Loaded from={topics}>
          {({ items, total }) => (
            <>
              {items.length > 0 && (
                <Table label="Topics" columns={COLUMNS} rows={items} keyOf={topicLink} sorting={query} />
              )}
              {total === 0 && query.search && <Empty icon="search" title="No topic matches" />}
              {total === 0 && !query.search && (
                <Empty title="No topics yet">Create one here, or produce to a new name.</Empty>
              )}
              <Pager offset={query.offset} total={total} />
            </>
          )}
        </Loaded>
      </Card>
    </Page>
  );
}
