import type { VNode } from 'preact';
import type { Partition, TopicDetail, TopicId } from '../../../admin/types.ts';
import { ConfigureTopic } from '../actions/configure.tsx';
import { DeleteTopic, PurgeTopic } from '../actions/destroy.tsx';
import { Publish } from '../actions/publish.tsx';
import { BacklogTable } from '../components/backlog-table.tsx';
import { Opener } from '../components/dialog.tsx';
import { Card, type Fact, Facts, Page, Stats, Tabs, useTabs } from '../components/layout.tsx';
import { PagedTable, Pager, useListQuery } from '../components/list-controls.tsx';
import { Badge, Empty, Gaps, Loaded } from '../components/states.tsx';
import { Amount, type Column } from '../components/table.tsx';
import { MessageBrowser } from '../messages/browser.tsx';
import { api } from '../state/api.ts';
import { useBacklogs } from '../state/backlogs.ts';
import { topicLink } from '../state/links.ts';
import { useResource } from '../state/resource.ts';
import { linkTo } from '../state/route.ts';
import { count, size } from '../text/format.ts';

function Actions({ topic }: { topic: TopicDetail }): VNode {
  const may = (action: TopicDetail['actions'][number]): boolean => topic.actions.includes(action);
  const target = { kind: 'topic', scope: topic.namespace, name: topic.name };
  return (
    <>
      {may('publish') && <Opener dialog={() => <Publish target={target} />}>Publish</Opener>}
      {(may('configure') || may('grow')) && <Opener dialog={() => <ConfigureTopic topic={topic} />}>Configure</Opener>}
      {may('purge') && (
        <Opener look="danger" dialog={() => <PurgeTopic topic={topic} />}>
          Purge
        </Opener>
      )}
      {may('delete') && (
        <Opener look="danger" dialog={() => <DeleteTopic topic={topic} />}>
          Delete
        </Opener>
      )}
    </>
  );
}

function Partitions({ topic }: { topic: TopicDetail }): VNode {
  const columns: Column<Partition>[] = [
    {
      title: 'Partition',
      cell: ({ partition }) => <a href={topicLink(topic, { partition })}>Partition {partition}</a>,
    },
    { title: 'First offset', isNumber: true, cell: ({ startOffset }) => startOffset },
    { title: 'Next offset', isNumber: true, cell: ({ endOffset }) => endOffset },
    { title: 'Size', isNumber: true, cell: ({ bytes }) => <Amount value={bytes} format={size} /> },
    { title: 'Broker', isNumber: true, isMinor: true, cell: ({ brokerId }) => brokerId ?? '–' },
  ];
  return (
    <PagedTable label="Partitions" columns={columns} rows={topic.partitions} keyOf={({ partition }) => partition} />
  );
}

function Readers({ topic }: { topic: TopicDetail }): VNode {
  const query = useListQuery('seconds', 'desc');
  return (
    <Loaded from={useBacklogs({ ...query, topic: topic.name, namespace: topic.namespace })}>
      {({ items, total, problems }) => (
        <>
          <Gaps problems={problems} />
          {total === 0 ? (
            <Empty title="No group, queue or subscription reads this topic" />
          ) : (
            <BacklogTable rows={items} sorting={query} />
          )}
          <Pager offset={query.offset} total={total} />
        </>
      )}
    </Loaded>
  );
}

function settingsOf({ config, defaultConfig }: TopicDetail): Fact[] {
  const own = Object.entries(config).map(
    ([name, value]): Fact => [
      name,
      <>
        {value} <Badge tone="good">Set here</Badge>
      </>,
    ],
  );
  return [...own, ...Object.entries(defaultConfig).filter(([name]) => !Object.hasOwn(config, name))];
}

function Details({ topic }: { topic: TopicDetail }): VNode {
  const [tab, tabs] = useTabs({
    Messages: undefined,
    Readers: undefined,
    Partitions: topic.partitionCount,
    Settings: undefined,
  });
  const stats = [
    { label: 'Messages', value: topic.messages === null ? '–' : count(topic.messages) },
    { label: 'Size', value: topic.bytes === null ? '–' : size(topic.bytes) },
    { label: 'Partitions', value: count(topic.partitionCount) },
  ];
  return (
    <>
      <Stats stats={stats} />
      <Card>
        <Tabs label="Views" tabs={tabs} />
        {tab === 'Messages' && (
          <MessageBrowser
            version={topic.messages !== 0}
            load={({ topic: _, ...query }, signal) => api.withSignal(signal).topicMessages(topic, query)}
            topics={[]}
            hasPartitions
            startsAtNewest
            emptyTitle="This topic has no messages"
          />
        )}
        {tab === 'Readers' && <Readers topic={topic} />}
        {tab === 'Partitions' && <Partitions topic={topic} />}
        {tab === 'Settings' && <Facts facts={settingsOf(topic)} />}
      </Card>
    </>
  );
}

export function TopicPage({ id }: { id: TopicId }): VNode {
  const resource = useResource((signal) => api.withSignal(signal).topic(id), id);
  const topic = resource.problem?.mayPass === false ? undefined : resource.value;
  return (
    <Page
      title={id.name}
      parent={{ label: 'Topics', link: linkTo(['topics']) }}
      about={`Topic in ${id.namespace}`}
      actions={topic && <Actions topic={topic} />}
    >
      <Loaded from={resource}>{(loaded) => <Details topic={loaded} />}</Loaded>
    </Page>
  );
}
