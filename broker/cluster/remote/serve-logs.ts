import { StorageError } from '../../../storage/errors.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import type { Peers } from '../../peers.ts';
import { readCommitted } from '../../topics/committed-read.ts';
import type { Topic } from '../../topics/topics.ts';
import {
  APPEND,
  type Append,
  type AppendOutcome,
  FIND_BY_TIME,
  LOOK,
  type LogMethod,
  type PlaceRequest,
  READ,
  READ_COMMITTED,
  stateOf,
} from './methods.ts';
import type { OwnedLogs } from './owned-logs.ts';

function append(log: SegmentedLog, { batch, durability, isChecksumFresh }: Append): Promise<AppendOutcome> {
  return log.append(batch, durability, isChecksumFresh).then(
    (stored) => ({ stored }),
    (error: Error) => ({ code: error instanceof StorageError ? error.code : 'WRITE_FAILED', message: error.message }),
  );
}

/** Answers those who follow this broker's partitions. */
export function serveLogs(
  peers: Peers,
  logs: OwnedLogs,
  isOverLimit: (topic: Topic, partition: number) => Promise<boolean>,
): void {
  function serve<Request extends PlaceRequest, Result>(
    method: LogMethod<Request, Result>,
    work: (log: SegmentedLog, request: Request, topic: Topic) => Promise<Result>,
  ): void {
    peers.serve(method, (request) =>
      logs.use(request.place, async (log, topic) => ({ result: await work(log, request, topic), state: stateOf(log) })),
    );
  }

  serve(LOOK, async (log, _, { settings }) =>
    settings.compacted
      ? log.ledgers.map(({ baseOffset, totals: { recordCount } }) => ({ baseOffset, totals: { recordCount } }))
      : [],
  );
  serve(READ, (log, { offset, maxBytes }) => log.read(offset, maxBytes));
  serve(READ_COMMITTED, (log, { offset, maxBytes }) => readCommitted(log, offset, maxBytes));
  serve(FIND_BY_TIME, (log, { timestampMs }) => log.findByTime(timestampMs));
  // A bundle that is lost after the appends have started must not make this fail, or they would be sent again.
  serve(APPEND, async (log, { place, appends }, topic) =>
    (await isOverLimit(topic, place.partition)) ? 'over-limit' : Promise.all(appends.map((each) => append(log, each))),
  );
}
