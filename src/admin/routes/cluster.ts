import { type BrokerRecord, brokerKey } from '../../../broker/cluster/records.ts';
import { NO_BROKER } from '../../../broker/ownership.ts';
import { parseJson } from '../../../storage/metadata/json.ts';
import { endpointsOf } from '../endpoints.ts';
import { type Reported, reportsOfAll, silencesIn, unownedBundles } from '../reports.ts';
import { type Call, type Route, route } from '../route.ts';
import { Cluster } from '../schemas/broker.ts';
import type * as Json from '../types.ts';

type Broker = Json.Cluster['brokers'][number];

async function stateOf({ broker }: Call, { node, report }: Reported): Promise<Broker['state']> {
  if (!report) return 'unreachable';
  if (report.hasStoreFailed) return 'failed';
  const entry = broker.ownership.isCluster ? await broker.metadata.get(brokerKey(node.id)) : undefined;
  return entry && parseJson<BrokerRecord>(entry).isLeaving ? 'leaving' : 'serving';
}

function problemsOf({ id, state, alarms }: Broker): string[] {
  const failure = state === 'failed' ? [`Broker ${id} takes no writes until it is restarted.`] : [];
  return [...failure, ...alarms.map((alarm) => `Broker ${id} is short of ${alarm}, and holds producers back.`)];
}

async function cluster(call: Call): Promise<Json.Cluster> {
  const { ownership } = call.broker;
  const reports = await reportsOfAll(call.broker);
  const bundles = Array.from({ length: ownership.bundleCount }, (_, bundle) => {
    const { id } = ownership.ownerOf(bundle);
    return { bundle, brokerId: id === NO_BROKER.id ? null : id, epoch: ownership.epochOf(bundle) };
  });
  const ownedBy = (id: number): number => bundles.filter(({ brokerId }) => brokerId === id).length;
  const describe = async ({ node, report }: Reported): Promise<Broker> => ({
    id: node.id,
    isSelf: node.id === ownership.self.id,
    state: await stateOf(call, { node, report }),
    version: report?.version ?? null,
    uptimeMs: report?.uptimeMs ?? null,
    endpoints: endpointsOf(call, node),
    alarms: report?.alarms ?? [],
    bundles: ownedBy(node.id),
  });
  const brokers = await Promise.all(reports.map(describe));
  const problems = [...silencesIn(reports), ...brokers.flatMap(problemsOf), ...unownedBundles(ownership)];
  return { clusterId: ownership.clusterId, isCluster: ownership.isCluster, brokers, bundles, problems };
}

export const clusterRoutes: readonly Route[] = [
  route(
    'GET /cluster',
    { id: 'cluster', role: 'monitoring', summary: 'The brokers, and which bundles they own', answer: Cluster },
    cluster,
  ),
];
