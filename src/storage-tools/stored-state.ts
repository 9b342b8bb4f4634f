import { NOTE_VERSION } from '../../protocols/amqp/queues/expiry-note.ts';
import { readRecord as readGroupRecord } from '../../protocols/kafka/groups/records.ts';
import { readRecord as readTransaction } from '../../protocols/kafka/transactions/records.ts';
import type { Transaction } from '../../protocols/kafka/transactions/transaction.ts';
import { decodeCursorRecord } from '../../storage/cursor/cursor-record.ts';
import { StorageError } from '../../storage/errors.ts';
import { NumberReader } from '../../storage/number-list.ts';
import type { StoredRecord } from '../../storage/records/record.ts';

/** An offset that a transaction has committed, and that holds up its group's consumers until the transaction ends. */
export interface PendingCommit {
  readonly logId: string;
  readonly key: string;
  readonly groupId: string;
  readonly producerId: number;
}

/** The last value of each key, from records that come in any order. */
class Latest<T> {
  readonly #byKey = new Map<string, { readonly offset: number; readonly value: T | undefined }>();

  set(key: string, offset: number, value: T | undefined): void {
    if (offset >= (this.#byKey.get(key)?.offset ?? 0)) this.#byKey.set(key, { offset, value });
  }

  values(): T[] {
    return [...this.#byKey.values()].flatMap(({ value }) => value ?? []);
  }
}

function checkJson(value: Buffer, key: string): void {
  try {
    JSON.parse(value.toString());
  } catch (cause) {
    throw new StorageError('CORRUPT', `the producer state ${JSON.stringify(key)} is not JSON`, { cause });
  }
}

/** Reads the state logs' records with their owners' own readers, and keeps what has to agree with the topics. */
export class StoredState {
  readonly transactions = new Latest<Transaction>();
  readonly pendingCommits = new Latest<PendingCommit>();

  /** Fails with `CORRUPT` or `NEWER_FORMAT`. A plug-in's state is not looked into. */
  read(logId: string, { key: keyBytes, value, offset }: Pick<StoredRecord, 'key' | 'value' | 'offset'>): void {
    const key = String(keyBytes);
    const name = logId.replace(/-\d+$/, '');
    if (name === 'state-protocol-transactions') {
      this.transactions.set(key, offset, value ? readTransaction(key, value) : undefined);
    } else if (name === 'state-protocol-groups') {
      const record = value && readGroupRecord(key, value);
      if (!key.startsWith('pending/')) return;
      const pending =
        record?.kind === 'pending' ? { groupId: record.groupId, producerId: record.pending.producerId } : null;
      this.pendingCommits.set(key, offset, pending ? { logId, key, ...pending } : undefined);
    } else if (!value) return;
    else if (name === 'state-cursors') decodeCursorRecord(value, JSON.stringify(key));
    else if (name === 'state-protocol-native-producers') checkJson(value, key);
    else if (name === 'state-protocol-amqp-expiry') {
      const note = new NumberReader(value, `the expiry note ${JSON.stringify(key)}`);
      note.expectVersion(NOTE_VERSION);
      note.next();
    }
  }
}
