import { denial } from '../../authorization.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { bool, defineApi, int16, int32, int64, string } from '../../wire/schema.ts';
import type { TransactionCoordinator } from '../coordinator.ts';
import { endTransaction } from '../transaction.ts';
import { errorCodeOf } from './outcome.ts';

export const EndTxn = defineApi({
  name: 'EndTxn',
  key: 26,
  // Version 5 belongs to `transaction.version` 2, in which every transaction gets a new epoch.
  versions: '0-4',
  flexibleVersions: '3+',
  request: {
    transactionalId: string('0+'),
    producerId: int64('0+'),
    producerEpoch: int16('0+'),
    committed: bool('0+'),
  },
  response: { throttleTimeMs: int32('0+'), errorCode: int16('0+') },
});

export function endTxnHandler(coordinator: TransactionCoordinator): RequestHandler {
  return defineHandler(EndTxn, async ({ transactionalId, committed, ...producer }, context) => {
    const outcome =
      denial(context, 'write', 'transactional-id', transactionalId) ??
      (await coordinator.change(transactionalId, (current, nowMs) =>
        endTransaction(current, producer, committed, nowMs),
      ));
    return { throttleTimeMs: 0, errorCode: errorCodeOf(outcome, context, { api: EndTxn.name, transactionalId }) };
  });
}
