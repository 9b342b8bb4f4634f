import type { StorageErrorCode } from '../../../storage/errors.ts';
import type { Durability } from '../../../storage/ledger/ledger-store.ts';
import type { AppendResult, Log, TimedOffset } from '../../../storage/log/log.ts';
import type { PeerMethod } from '../../peers.ts';
import type { Stretch } from '../../topics/committed-read.ts';
import type { LedgerOutline } from '../../topics/reached-log.ts';
import { topicKey } from '../../topics/topic-table.ts';
import type { Topic } from '../../topics/topics.ts';

export interface Place {
  readonly topicId: string;
  /** Where an owner that has yet to hear of the topic finds it. */
  readonly topicKey: string;
  readonly partition: number;
}

export function placeOf({ id, namespace, name }: Topic, partition: number): Place {
  return { topicId: id, topicKey: topicKey(namespace, name), partition };
}

export type LogState = Pick<Log, 'epoch' | 'startOffset' | 'endOffset' | 'stableOffset' | 'sizeBytes'>;

export function stateOf({ epoch, startOffset, endOffset, stableOffset, sizeBytes }: LogState): LogState {
  return { epoch, startOffset, endOffset, stableOffset, sizeBytes };
}

export interface PlaceRequest {
  readonly place: Place;
}

interface ReadRequest extends PlaceRequest {
  readonly offset: number;
  readonly maxBytes: number;
}

/** The state is taken after the work, so it covers every offset in the result. */
export interface LogReply<Result> {
  readonly state: LogState;
  readonly result: Result;
}

export type LogMethod<Request extends PlaceRequest, Result> = PeerMethod<Request, LogReply<Result>>;

export interface Append {
  readonly batch: Buffer;
  readonly durability: Durability | undefined;
  readonly isChecksumFresh: boolean | undefined;
}

export type AppendOutcome =
  { readonly stored: AppendResult } | { readonly code: StorageErrorCode; readonly message: string };

export const LOOK: LogMethod<PlaceRequest, LedgerOutline[]> = { name: 'logs.look', isRepeatable: true };
export const READ: LogMethod<ReadRequest, Buffer[]> = { name: 'logs.read', isRepeatable: true };
export const READ_COMMITTED: LogMethod<ReadRequest, Stretch> = { name: 'logs.read-committed', isRepeatable: true };
export const FIND_BY_TIME: LogMethod<PlaceRequest & { readonly timestampMs: number }, TimedOffset | undefined> = {
  name: 'logs.find-by-time',
  isRepeatable: true,
};
export const APPEND: LogMethod<PlaceRequest & { readonly appends: readonly Append[] }, AppendOutcome[] | 'over-limit'> =
  {
    name: 'logs.append',
  };

/** The owner answers a `WATCH` after this long, even if nothing has changed. */
export const WATCH_WAIT_MS = 5000;

/** One step of a session, in which the owner remembers what is watched, so that an idle log costs a step nothing. */
export interface WatchRequest {
  readonly bundle: number;
  readonly sessionId: string;
  /** Counts from 0, which starts the session. A step ends the wait of the one before. */
  readonly step: number;
  readonly added: readonly Place[];
  /** By log id. */
  readonly dropped: readonly string[];
  readonly wantsTails: boolean;
}

/** Consecutive batches, as `Log.read` gives them for `offset`. */
export interface Tail {
  readonly offset: number;
  readonly batches: readonly Buffer[];
}

export interface LogChange {
  readonly logId: string;
  readonly state: LogState;
  /** What is new, if that is little. */
  readonly tail: Tail | undefined;
}

/** Null if the owner has no such session, or a step has gone missing. */
export const WATCH: PeerMethod<WatchRequest, LogChange[] | null> = { name: 'logs.watch', isRepeatable: true };
