import { checkFormatVersion, StorageError } from '../../../storage/errors.ts';
import type { StateChange } from '../../../storage/state/state-log.ts';
import { STATES, type Transaction } from './transaction.ts';

/** The first byte of every value. JSON follows it, and the key is the transactional id. */
const RECORD_VERSION = 1;

interface TransactionJson extends Omit<Transaction, 'partitions' | 'groups' | 'serial'> {
  readonly serial?: number;
  readonly partitions: readonly (readonly [topicId: string, indexes: readonly number[]])[];
  readonly groups: readonly string[];
}

/** Null forgets the transactional id. */
export function recordOf(transactionalId: string, transaction: Transaction | null): StateChange {
  if (!transaction) return { key: transactionalId, value: null };
  const json: TransactionJson = {
    ...transaction,
    partitions: Array.from(transaction.partitions, ([topicId, indexes]) => [topicId, [...indexes]]),
    groups: [...transaction.groups],
  };
  const text = JSON.stringify(json);
  // Not from the shared pool: the state log keeps the value, which would pin a whole slab.
  const value = Buffer.alloc(1 + Buffer.byteLength(text));
  value.writeUInt8(RECORD_VERSION);
  value.write(text, 1);
  return { key: transactionalId, value };
}

/** Fails with `NEWER_FORMAT` or `CORRUPT`. Skipping a record instead could leave its transaction open for ever. */
export function readRecord(transactionalId: string, value: Buffer): Transaction {
  const subject = `the record of the transactional id ${JSON.stringify(transactionalId)}`;
  checkFormatVersion(subject, value[0] ?? 0, RECORD_VERSION);
  try {
    const json = JSON.parse(value.toString('utf8', 1)) as TransactionJson;
    if (!STATES.includes(json.state)) throw new RangeError('it has no known state');
    const partitions = new Map(json.partitions.map(([topicId, indexes]) => [topicId, new Set(indexes)]));
    return { ...json, serial: json.serial ?? 0, partitions, groups: new Set(json.groups) };
  } catch (cause) {
    throw new StorageError('CORRUPT', `${subject} cannot be read`, { cause });
  }
}
