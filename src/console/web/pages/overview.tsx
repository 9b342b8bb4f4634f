import type { VNode } from 'preact';
import type { Overview } from '../../../admin/types.ts';
import { BacklogTable } from '../components/backlog-table.tsx';
import { Chart } from '../components/chart.tsx';
import { Card, Page, type Stat, Stats } from '../components/layout.tsx';
import { Empty, Gaps, Loaded } from '../components/states.tsx';
import { hasRole } from '../state/api.ts';
import { useBacklogs, type Watched, type WatchedPage } from '../state/backlogs.ts';
import type { History, Rates } from '../state/rates.ts';
import type { Resource } from '../state/resource.ts';
import { linkTo } from '../state/route.ts';
import { count, duration, latency, PROTOCOL_NAMES, plural, rate, size } from '../text/format.ts';

/** More are watched than shown, so that abandoned backlogs, which are the oldest, cannot hide one that is stuck. */
const WATCHED = 100;
const SHOWN = 6;
const URGENCY = ['stuck', 'behind', 'unread'];

const IDLE: Rates = { messagesIn: 0, messagesOut: 0, bytes: 0, p99Ms: null };

const CHARTS: readonly (readonly [keyof Rates, string, (value: number) => string])[] = [
  ['messagesIn', 'Messages in, per second', rate],
  ['messagesOut', 'Messages out, per second', rate],
  ['bytes', 'Bytes in and out, per second', size],
  ['p99Ms', 'Time to store a batch, 99th percentile', latency],
];

function Charts({ history: { latest, samples } }: { history: History }): VNode {
  // A protocol has no totals until its first client, which is to say no traffic.
  const protocols = [...new Set([...PROTOCOL_NAMES.keys(), ...Object.keys(latest.protocols)])];
  const times = samples.map(({ time }) => time);
  return (
    <div class="charts">
      {CHARTS.map(([measure, title, format]) => {
        const lines = protocols.map((protocol) => ({
          protocol,
          values: samples.map(({ rates }) => rates && (rates.get(protocol) ?? IDLE)[measure]),
        }));
        return <Chart key={measure} title={title} times={times} lines={lines} format={format} />;
      })}
    </div>
  );
}

function Attention({ page }: { page: WatchedPage }): VNode {
  const urgencyOf = ({ health }: Watched): number => URGENCY.indexOf(health.state);
  const rows = page.items.filter((row) => urgencyOf(row) >= 0).sort((a, b) => urgencyOf(a) - urgencyOf(b));
  if (rows.length > 0) return <BacklogTable rows={rows.slice(0, SHOWN)} />;
  if (page.total === 0) {
    return (
      <Empty title="Nothing reads from this broker yet">
        Groups, queues and subscriptions appear as clients make them.
      </Empty>
    );
  }
  return <Empty icon="check" title="No consumer is behind" />;
}

function statsOf(overview: Overview | undefined, page: WatchedPage | undefined): Stat[] {
  const shown = (value: number | null | undefined, format: (value: number) => string): string =>
    typeof value === 'number' ? format(value) : '–';
  return [
    {
      label: 'Waiting',
      value: shown(page?.totals.messages, count),
      note: page && `in ${plural(page.total, 'backlog')}`,
    },
    { label: 'Oldest', value: shown(page?.totals.seconds, duration) },
    { label: 'Topics', value: shown(overview?.topics, count) },
    { label: 'Free disk', value: shown(overview?.resources?.diskFreeBytes, size) },
    { label: 'Memory', value: shown(overview?.resources?.residentBytes, size) },
  ];
}

export function OverviewPage(props: { overview: Overview | undefined; history: Resource<History | undefined> }): VNode {
  const backlogs = useBacklogs({ sort: 'seconds', order: 'desc', limit: WATCHED });
  const problems = new Set([...(backlogs.value?.problems ?? []), ...(props.history.value?.latest.problems ?? [])]);
  return (
    <Page title="Overview">
      <Gaps problems={[...problems]} />
      <Stats stats={statsOf(props.overview, backlogs.value)} />
      <Card title="Needs attention" aside={<a href={linkTo(['backlogs'])}>All backlogs</a>}>
        <Loaded from={backlogs}>{(page) => <Attention page={page} />}</Loaded>
      </Card>
      {hasRole('monitoring') ? (
        <Loaded from={props.history}>{(history) => history && <Charts history={history} />}</Loaded>
      ) : (
        <Card>
          <Empty title="You have no rights to the charts">They need the tag “monitoring”.</Empty>
        </Card>
      )}
    </Page>
  );
}
