import type { Test } from 'tap';
import type { LedgerId } from '../../ledger-store.ts';
import type { TestLedger } from '../../test-support/ledgers.ts';
import type { SimulatedBookie } from './simulated-bookie.ts';
import { SimulatedCluster } from './simulated-cluster.ts';

export type Three = [SimulatedBookie, SimulatedBookie, SimulatedBookie];

export function clusterFor(t: Test, bookieCount: number): SimulatedCluster {
  const cluster = new SimulatedCluster(bookieCount);
  t.teardown(() => cluster.time.stop());
  return cluster;
}

export async function appendMany(ledger: TestLedger, count: number, bytes = 100): Promise<void> {
  await Promise.all(Array.from({ length: count }, () => ledger.append(bytes)));
}

/** The fewest copies that any of the ledger's first entries has. */
export function fewestCopies(cluster: SimulatedCluster, id: LedgerId, entryCount: number): number {
  const metadata = cluster.metadataOf(id);
  return Math.min(...Array.from({ length: entryCount }, (_, entry) => cluster.copiesOf(id, entry, metadata).length));
}

/** How long the call takes in the simulation's time. */
export async function simulatedMs({ time }: SimulatedCluster, call: () => Promise<unknown>): Promise<number> {
  const startMs = time.nowMs();
  await call();
  return time.nowMs() - startMs;
}
