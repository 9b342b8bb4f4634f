import { isStorageError, type StorageErrorCode } from '../../../storage/errors.ts';
import type { Durability } from '../../../storage/ledger/ledger-store.ts';
import type { Logger } from '../../../storage/logger.ts';
import type { StateChange, StateLog } from '../../../storage/state/state-log.ts';
import { ErrorCode } from '../error-codes.ts';
import type { GroupEntry } from './group-entry.ts';
import type { GroupsBroker } from './settings.ts';

/** No record has this key. */
const NO_CHANGE: StateChange = { key: '-', value: null };
const MOVED: readonly StorageErrorCode[] = ['FENCED', 'CLOSED', 'NOT_OWNER'];

export interface WriteOptions {
  /** Runs once the changes are durable. */
  readonly apply?: () => void;
  readonly durability?: Durability | undefined;
}

/** The only writer of a bundle's state log. Its promises never reject: a failure is logged, and becomes Kafka's error. */
export class GroupWriter {
  readonly #stateLog: StateLog;
  readonly #logger: Logger;
  readonly #isCluster: boolean;
  #lastWrite: Promise<unknown> | undefined;

  constructor(stateLog: StateLog, { logger, ownership }: GroupsBroker) {
    this.#isCluster = ownership.isCluster;
    this.#stateLog = stateLog;
    this.#logger = logger;
  }

  write(entry: GroupEntry, changes: readonly StateChange[], options: WriteOptions = {}): Promise<ErrorCode> {
    const settle = (outcome: ErrorCode): ErrorCode => {
      if (entry.writing === writing) entry.writing = undefined;
      if (outcome === ErrorCode.None) options.apply?.();
      return outcome;
    };
    const earlier = this.#lastWrite;
    const writing: Promise<ErrorCode> = this.#stateLog.write(changes, options.durability).then(
      () => settle(ErrorCode.None),
      async (err: unknown) => {
        const outcome = this.#failure(err, entry.id);
        // A refusal can overtake earlier writes, and whoever waits for the latest write takes those to be over too.
        await earlier;
        return settle(outcome);
      },
    );
    entry.writing = writing;
    this.#lastWrite = writing;
    return writing;
  }

  /** Puts the writes made so far on disk. In a cluster it takes a write to show that no other broker has the bundle now. */
  sync(groupId: string): Promise<ErrorCode> {
    return (this.#isCluster ? this.#stateLog.write([NO_CHANGE]) : this.#stateLog.sync()).then(
      () => ErrorCode.None,
      (err: unknown) => this.#failure(err, groupId),
    );
  }

  async settled(): Promise<void> {
    await this.#lastWrite;
  }

  /** Clients retry after either answer. */
  #failure(err: unknown, groupId: string): ErrorCode {
    this.#logger.error({ err, groupId }, "could not store a group's state");
    const hasMoved = MOVED.some((code) => isStorageError(err, code));
    return hasMoved ? ErrorCode.NotCoordinator : ErrorCode.CoordinatorNotAvailable;
  }
}
