import { denial } from '../../authorization.ts';
import { defineHandler, type RequestHandler } from '../../request-handler.ts';
import { defineApi, int16, int32, int64, string } from '../../wire/schema.ts';
import type { TransactionCoordinator } from '../coordinator.ts';
import { addParticipants, NO_PARTICIPANTS } from '../transaction.ts';
import { errorCodeOf } from './outcome.ts';

export const AddOffsetsToTxn = defineApi({
  name: 'AddOffsetsToTxn',
  key: 25,
  versions: '0-4',
  flexibleVersions: '3+',
  request: {
    transactionalId: string('0+'),
    producerId: int64('0+'),
    producerEpoch: int16('0+'),
    groupId: string('0+'),
  },
  response: { throttleTimeMs: int32('0+'), errorCode: int16('0+') },
});

export function addOffsetsToTxnHandler(coordinator: TransactionCoordinator): RequestHandler {
  return defineHandler(AddOffsetsToTxn, async ({ transactionalId, groupId, ...producer }, context) => {
    const added = { ...NO_PARTICIPANTS, groups: new Set([groupId]) };
    const outcome =
      denial(context, 'write', 'transactional-id', transactionalId) ??
      denial(context, 'read', 'group', groupId) ??
      (await coordinator.change(transactionalId, (current, nowMs) => addParticipants(current, producer, added, nowMs)));
    const errorCode = errorCodeOf(outcome, context, { api: AddOffsetsToTxn.name, transactionalId });
    return { throttleTimeMs: 0, errorCode };
  });
}
