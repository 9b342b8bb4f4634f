import { StorageError } from '../../../../storage/errors.ts';
import { ErrorCode } from '../../error-codes.ts';
import type { TransactionalOffsets } from '../../transaction-seams.ts';
import type { Coordinator } from '../coordinator.ts';
import type { Shard } from '../shard.ts';

/** Its calls reject if the group's state cannot be reached or stored. */
export function transactionalOffsets(coordinator: Coordinator): TransactionalOffsets {
  const onShard = async (groupId: string, serve: (shard: Shard) => Promise<ErrorCode>): Promise<void> => {
    const outcome = await coordinator.withShard(groupId, (error) => error, serve);
    if (outcome === ErrorCode.None) return;
    const code = outcome === ErrorCode.NotCoordinator ? 'CLOSED' : 'WRITE_FAILED';
    throw new StorageError(code, `could not store a transaction's offsets (error ${outcome})`);
  };
  return {
    syncPending: (groupId) => onShard(groupId, (shard) => shard.writer.sync(groupId)),
    complete: (groupId, producerId, committed) =>
      onShard(groupId, (shard) => {
        const entry = shard.get(groupId);
        return entry ? shard.offsets.complete(entry, producerId, committed) : shard.writer.sync(groupId);
      }),
  };
}
