import type { LedgerStore } from '../../../storage/ledger/ledger-store.ts';
import type { SimulatedMachine } from '../../../storage/ledger/test-support/simulated-machine.ts';
import type { Log } from '../../../storage/log/log.ts';
import type { MetadataStore } from '../../../storage/metadata/metadata-store.ts';
import { endOffsetOf } from '../../../storage/records/batch.ts';
import type { StoredRecord } from '../../../storage/records/record.ts';
import { readRecords } from '../../../storage/records/record-reader.ts';
import { Storage, type StorageOptions } from '../../../storage/storage.ts';
import type { ManualClock } from '../../../storage/test-support/manual-clock.ts';
import { singleNodeOwnership } from '../../ownership.ts';
import { PrivateQueueRegistry } from '../../queues/private-queue-registry.ts';

export type BrokerOptions = Pick<StorageOptions, 'durability' | 'cacheBytes' | 'transientBytes' | 'awakeLogBytes'>;

/** All of a broker that lies below its protocols. */
export interface SimulatedBroker {
  readonly ledgers: LedgerStore;
  readonly storage: Storage;
  readonly queues: PrivateQueueRegistry;
  readonly clock: ManualClock;
  close(): Promise<void>;
}

export async function startBroker(
  { clock, logger }: SimulatedMachine,
  stores: { ledgers: LedgerStore; metadata: MetadataStore },
  options: BrokerOptions,
): Promise<SimulatedBroker> {
  const inFlight = { reserve() {}, release() {} };
  const storage = await Storage.open(stores, {
    ...options,
    inFlight,
    messageClock: clock,
    livenessClock: clock,
    logger,
  });
  const queues = new PrivateQueueRegistry(storage, singleNodeOwnership('cluster', 1), clock, logger);
  const close = async (): Promise<void> => {
    await queues.close();
    await storage.close();
    await stores.ledgers.close();
  };
  return { ledgers: stores.ledgers, storage, queues, clock, close };
}

export async function batchesOf(log: Log): Promise<Buffer[]> {
  const all: Buffer[] = [];
  for (let next = log.startOffset; next < log.endOffset; ) {
    const batches = await log.read(next, 1 << 20);
    all.push(...batches);
    next = batches.length > 0 ? endOffsetOf(batches.at(-1) as Buffer) : log.endOffset;
  }
  return all;
}

export async function recordsOf(log: Log): Promise<StoredRecord[]> {
  return (await batchesOf(log)).flatMap((batch) => readRecords(batch));
}
