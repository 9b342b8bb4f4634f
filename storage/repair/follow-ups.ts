import { dirname } from 'node:path';
import { monotonicClock, wallClock } from '../clock.ts';
import type { SurveyPaths } from '../inspect/survey.ts';
import { openLocalLedgerStore } from '../ledger/local/local-ledger-store.ts';
import type { Logger } from '../logger.ts';
import { openLmdbMetadataStore } from '../metadata/lmdb/lmdb-metadata-store.ts';
import { buildMarker } from '../records/marker.ts';
import { CompactedStateLog } from '../state/compacted-state-log.ts';
import { Storage } from '../storage.ts';
import { Teardown } from '../teardown.ts';
import type { FollowUp } from './plan.ts';

const BUFFER_BYTES = 16 * 1024 * 1024;
/** The repair itself may have left little room. A broker makes the reserve whole. */
const RESERVE_BYTES = 16 * 1024;
const LOG_OPTIONS = { ledgerBytes: BUFFER_BYTES, uncached: true, usesReserve: true };

async function carryOut(storage: Storage, followUp: FollowUp): Promise<void> {
  if (followUp.kind === 'delete-state') {
    const state = await CompactedStateLog.open(storage.logs, followUp.logId, storage.logger);
    return state.write([{ key: followUp.key, value: null }], 'fsync');
  }
  const log = await storage.logs.open(followUp.logId, LOG_OPTIONS);
  if (followUp.kind === 'end-transaction') {
    const { producerId, committed } = followUp;
    const producer = log.producers().find(({ id }) => id === producerId);
    if (producer?.transactionOffset === undefined) return;
    await log.append(buildMarker({ producerId, producerEpoch: producer.epoch, committed, timestampMs: Date.now() }));
    return;
  }
  const cursor = (await storage.cursors(followUp.bundle)).open(log, followUp.cursor);
  if (followUp.onlyIfStored && !cursor.isStored) return;
  for (const [start, end] of followUp.ranges) cursor.acknowledge(start, end);
  await cursor.sync();
}

/** Opens the repaired store as a broker would, which also deletes the ledgers and files that were replaced. */
export async function carryOutAll(paths: SurveyPaths, followUps: readonly FollowUp[], logger: Logger): Promise<void> {
  const teardown = new Teardown();
  try {
    const metadata = await openLmdbMetadataStore(dirname(paths.metadataFile));
    teardown.add(() => metadata.close());
    const ledgers = await openLocalLedgerStore({
      ledgerDirectory: paths.ledgers,
      journalDirectory: paths.journal,
      bufferBytes: BUFFER_BYTES,
      reserveBytes: RESERVE_BYTES,
      clock: monotonicClock,
      logger,
    });
    teardown.add(() => ledgers.close());
    const storage = await Storage.open(
      { ledgers, metadata },
      {
        durability: 'fsync',
        inFlight: { reserve: () => {}, release: () => {} },
        messageClock: wallClock,
        livenessClock: monotonicClock,
        cacheBytes: 0,
        transientBytes: 0,
        logger,
      },
    );
    teardown.add(() => storage.close());
    for (const followUp of followUps) await carryOut(storage, followUp);
  } catch (error) {
    return teardown.abort(error);
  }
  await teardown.run();
}
