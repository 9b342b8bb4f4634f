import { StorageError } from '../../errors.ts';
import { ZooKeeperError } from '../../zookeeper/zookeeper.ts';

export function noSession(): StorageError {
  return new StorageError('UNAVAILABLE', 'this broker has no ZooKeeper session for now');
}

/** For a failure that is known to have written nothing. */
export function asStorageFailure(error: unknown): unknown {
  return error instanceof ZooKeeperError ? new StorageError('UNAVAILABLE', error.message, { cause: error }) : error;
}
