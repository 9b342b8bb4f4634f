import { type BrokerNode, NO_BROKER, type Ownership } from '../../broker/ownership.ts';
import type { BrokerView } from '../../protocols/handler.ts';
import { unlessUnavailable } from './errors.ts';
import { PEER_TIMEOUT_MS } from './limits.ts';
import { type BrokerReport, REPORT } from './peer-methods.ts';

export function reportOf(broker: BrokerView, startedAtMs: number): BrokerReport {
  const traffic = [...broker.operations.traffic].map(([protocol, totals]) => {
    const { messagesIn, bytesIn, messagesOut, bytesOut, latencySumMs, latencyCounts } = totals;
    return [protocol, { messagesIn, bytesIn, messagesOut, bytesOut, latencySumMs, latencyCounts: [...latencyCounts] }];
  });
  return {
    version: broker.version,
    startedAtMs,
    uptimeMs: Math.round(broker.livenessClock.nowMs() - startedAtMs),
    alarms: [...broker.alarms.raised],
    hasStoreFailed: broker.hasStoreFailed(),
    traffic: Object.fromEntries(traffic),
  };
}

export interface Reported {
  readonly node: BrokerNode;
  /** Undefined if the broker did not answer. */
  readonly report: BrokerReport | undefined;
}

export function reportsOfAll({ ownership, peers }: BrokerView): Promise<Reported[]> {
  const ask = async (node: BrokerNode): Promise<Reported> => {
    const report = await peers.call(node, REPORT, null, { timeoutMs: PEER_TIMEOUT_MS }).catch(unlessUnavailable);
    return { node, report };
  };
  return Promise.all(ownership.brokers().map(ask));
}

/** As a problem, if there are any. */
export function unownedBundles(ownership: Ownership): string[] {
  const owners = Array.from({ length: ownership.bundleCount }, (_, bundle) => ownership.ownerOf(bundle));
  const count = owners.filter(({ id }) => id === NO_BROKER.id).length;
  return count > 0 ? [`Bundles with no owner: ${count} of ${owners.length}.`] : [];
}

export const silenceOf = ({ id }: BrokerNode): string => `Broker ${id} does not answer.`;

export function silencesIn(reports: readonly Reported[]): string[] {
  return reports.filter(({ report }) => !report).map(({ node }) => silenceOf(node));
}
