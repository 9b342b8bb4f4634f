import type { BrokerView } from '../../protocols/handler.ts';
import type { Latencies } from '../../storage/latencies.ts';
import type { Gathered } from './gatherer.ts';

/** All that one scrape's series are made from. */
export interface Facts extends Gathered {
  readonly broker: BrokerView;
  readonly memory: NodeJS.MemoryUsage;
  readonly eventLoopDelays: Latencies;
  /** Only on a local disk. */
  readonly syncTimes: Latencies | undefined;
}

/** Undefined in a cluster, whose brokers have no disks of their own. */
export function diskOf({
  broker: { alarms, ownership },
}: Facts): { freeBytes: number; limitBytes: number } | undefined {
  return ownership.isCluster ? undefined : { freeBytes: alarms.diskFreeBytes, limitBytes: alarms.diskFreeLimitBytes };
}
