import type { VNode } from 'preact';
import type { Cluster, Overview } from '../../../admin/types.ts';
import { Card, Facts, Page, Protocol } from '../components/layout.tsx';
import { PagedTable } from '../components/list-controls.tsx';
import { Badge, Loaded, Notice, type Tone } from '../components/states.tsx';
import { type Column, Table } from '../components/table.tsx';
import { api } from '../state/api.ts';
import { useResource } from '../state/resource.ts';
import { capitalized, count, duration, sentence, size } from '../text/format.ts';

type Broker = Cluster['brokers'][number];

const TONES: Record<Broker['state'], Tone> = { serving: 'good', leaving: 'warn', failed: 'bad', unreachable: 'bad' };

const MODES: Record<Overview['mode'], string> = {
  memory: 'One broker, in memory',
  single: 'One broker, on its own disk',
  cluster: 'A cluster, on BookKeeper and ZooKeeper',
};

const DURABILITIES: Record<Overview['durability'], string> = {
  fsync: 'On disk',
  os: 'Written to the operating system, so a power cut can lose it',
  none: 'In memory, and lost when the broker stops',
};

const BROKER_COLUMNS: Column<Broker>[] = [
  {
    title: 'Broker',
    cell: ({ id, isSelf }) => (
      <div class="named">
        {id} {isSelf && <small>serves this page</small>}
      </div>
    ),
  },
  {
    title: 'State',
    cell: ({ state, alarms }) => (
      <>
        <Badge tone={TONES[state]}>{capitalized(state)}</Badge>{' '}
        {alarms.map((alarm) => (
          <Badge key={alarm} tone="bad">
            {capitalized(alarm)} alarm
          </Badge>
        ))}
      </>
    ),
  },
  {
    title: 'Endpoints',
    cell: ({ endpoints }) =>
      Object.entries(endpoints).map(([protocol, endpoint]) => (
        <div key={protocol}>
          <Protocol protocol={protocol} /> <code class="muted">{endpoint}</code>
        </div>
      )),
  },
  { title: 'Version', isMinor: true, cell: ({ version }) => version ?? '–' },
  {
    title: 'Up for',
    isNumber: true,
    isMinor: true,
    cell: ({ uptimeMs }) => (uptimeMs === null ? '–' : duration(uptimeMs / 1000)),
  },
  {
    title: 'Bundles',
    isNumber: true,
    isMinor: true,
    hint: 'The shares of the partitions, groups and virtual hosts that it owns',
    cell: ({ bundles }) => count(bundles),
  },
];

const BUNDLE_COLUMNS: Column<Cluster['bundles'][number]>[] = [
  { title: 'Bundle', cell: ({ bundle }) => bundle },
  {
    title: 'Owner',
    cell: ({ brokerId }) => (brokerId === null ? <Badge tone="bad">None</Badge> : `Broker ${brokerId}`),
  },
  { title: 'Epoch', isNumber: true, hint: 'Rises with each new owner', cell: ({ epoch }) => epoch },
];

function Setup({ overview: { mode, durability, clusterId, resources } }: { overview: Overview }): VNode {
  const disk =
    typeof resources?.diskFreeBytes === 'number' &&
    `${size(resources.diskFreeBytes)}; the alarm is raised at ${size(resources.diskFreeLimitBytes)}`;
  return (
    <Card title="Setup">
      <Facts
        facts={[
          ['Shape', MODES[mode]],
          ['Acknowledged means', DURABILITIES[durability]],
          ...(disk ? [['Free disk', disk] as const] : []),
          ['Cluster id', clusterId],
        ]}
      />
    </Card>
  );
}

export function ClusterPage({ overview }: { overview: Overview | undefined }): VNode {
  const cluster = useResource((signal) => api.withSignal(signal).cluster(), null);
  return (
    <Page title="Cluster" about="The brokers, and what each owns">
      <Loaded from={cluster}>
        {({ isCluster, brokers, bundles, problems }) => (
          <>
            {problems.map((problem) => (
              <Notice key={problem} tone="bad">
                {sentence(problem)}
              </Notice>
            ))}
            <Card title="Brokers">
              <Table label="Brokers" columns={BROKER_COLUMNS} rows={brokers} keyOf={({ id }) => id} />
            </Card>
            {overview && <Setup overview={overview} />}
            {isCluster && (
              <Card title="Bundles">
                <PagedTable label="Bundles" columns={BUNDLE_COLUMNS} rows={bundles} keyOf={({ bundle }) => bundle} />
              </Card>
            )}
          </>
        )}
      </Loaded>
    </Page>
  );
}
