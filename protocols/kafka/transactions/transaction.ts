/**
 * The state machine of one transactional id. Each function takes the stored state and gives the next one, the same
 * object if nothing changes, or a refusal. The caller stores a state before it acts on it or answers with it.
 *
 *   Empty, Complete*  --add-->  Ongoing  --end, timeout, new producer-->  Prepare*  --markers written-->  Complete*
 */
import { ErrorCode } from '../error-codes.ts';
import { Refusal } from '../refusal.ts';
import { MAX_GROUPS_PER_TRANSACTION, MAX_PARTITIONS_PER_TRANSACTION, TRANSACTIONAL_ID_EXPIRY_MS } from './limits.ts';

export const STATES = ['Empty', 'Ongoing', 'PrepareCommit', 'PrepareAbort', 'CompleteCommit', 'CompleteAbort'] as const;
export type State = (typeof STATES)[number];

/** The one epoch above it is kept for fencing the producer that has this one. */
export const MAX_PRODUCER_EPOCH = 0x7fff - 1;
export const NOT_STARTED = -1;

export interface Producer {
  readonly producerId: number;
  readonly producerEpoch: number;
}

/** What a transaction may write to. */
export interface Participants {
  /** By topic id, so that a topic that is deleted and created again is no part of it. */
  readonly partitions: ReadonlyMap<string, ReadonlySet<number>>;
  readonly groups: ReadonlySet<string>;
}

export interface Transaction extends Producer, Participants {
  readonly state: State;
  /** Counts the id's transactions. One epoch serves many, and a marker that comes late must not end the next. */
  readonly serial: number;
  /** Who asked for the current epoch in place of its own, and may ask again if the answer was lost (KIP-360). */
  readonly bumpedFrom: Producer | null;
  readonly timeoutMs: number;
  readonly startedAtMs: number;
  readonly updatedAtMs: number;
}

export interface InitRequest {
  readonly timeoutMs: number;
  /** What a running producer has now. Null for one that is starting. */
  readonly from: Producer | null;
  /** An id that has never been used. It is needed only after `NEEDS_PRODUCER_ID`. */
  readonly spareProducerId?: number;
}

export const NO_PARTICIPANTS: Participants = { partitions: new Map(), groups: new Set() };

export const NEEDS_PRODUCER_ID = new Refusal(ErrorCode.CoordinatorNotAvailable, 'a new producer id is needed');
export const STILL_ENDING = new Refusal(ErrorCode.ConcurrentTransactions, 'the previous step has not finished');
const FENCED = new Refusal(
  ErrorCode.ProducerFenced,
  'a newer producer has this transactional id, or the transaction timed out',
);
export const UNKNOWN_PRODUCER = new Refusal(
  ErrorCode.InvalidProducerIdMapping,
  'the transactional id is unknown, has expired, or has another producer id',
);
export const NOT_ADDED = new Refusal(
  ErrorCode.InvalidTxnState,
  'the partition or group is not part of an open transaction',
);
const TOO_LARGE = new Refusal(
  ErrorCode.PolicyViolation,
  `a transaction may have ${MAX_PARTITIONS_PER_TRANSACTION} partitions and ${MAX_GROUPS_PER_TRANSACTION} groups`,
);

function isSame(one: Producer, other: Producer | null): boolean {
  return one.producerId === other?.producerId && one.producerEpoch === other.producerEpoch;
}

function heldBy(current: Transaction | undefined, producer: Producer): Transaction | Refusal {
  if (current?.producerId !== producer.producerId) return UNKNOWN_PRODUCER;
  return isSame(current, producer) && producer.producerEpoch <= MAX_PRODUCER_EPOCH ? current : FENCED;
}

function partitionCountOf({ partitions }: Participants): number {
  return [...partitions.values()].reduce((count, indexes) => count + indexes.size, 0);
}

function union(one: Participants, other: Participants): Participants {
  const partitions = new Map(one.partitions);
  for (const [topicId, indexes] of other.partitions) {
    partitions.set(topicId, new Set([...(partitions.get(topicId) ?? []), ...indexes]));
  }
  return { partitions, groups: new Set([...one.groups, ...other.groups]) };
}

/** Whether the outcome is settled and the markers are still owed. */
export function isDecided({ state }: Transaction): boolean {
  return state === 'PrepareCommit' || state === 'PrepareAbort';
}

export function hasExpired(current: Transaction, nowMs: number): boolean {
  const isAtRest = current.state !== 'Ongoing' && !isDecided(current);
  return isAtRest && nowMs - current.updatedAtMs >= TRANSACTIONAL_ID_EXPIRY_MS;
}

/** Aborts an open transaction under a new epoch, so that its producer can do nothing more. */
export function fence(current: Transaction, nowMs: number, bumpedFrom: Producer | null = null): Transaction {
  const producerEpoch = current.producerEpoch + 1;
  return { ...current, state: 'PrepareAbort', producerEpoch, bumpedFrom, updatedAtMs: nowMs };
}

/** Gives `Empty` with the producer's id and epoch, or first an abort, after which the caller asks again. */
export function initProducer(
  current: Transaction | undefined,
  { timeoutMs, from, spareProducerId }: InitRequest,
  nowMs: number,
): Transaction | Refusal {
  const grant = (producerId: number, producerEpoch: number): Transaction => ({
    ...NO_PARTICIPANTS,
    state: 'Empty',
    serial: current?.serial ?? 0,
    producerId,
    producerEpoch,
    bumpedFrom: from,
    timeoutMs,
    startedAtMs: NOT_STARTED,
    updatedAtMs: nowMs,
  });
  if (current) {
    const isRepeat = from !== null && isSame(from, current.bumpedFrom);
    if (from && !isRepeat && !isSame(from, current)) return FENCED;
    if (isDecided(current)) return STILL_ENDING;
    if (current.state === 'Ongoing') return fence(current, nowMs, from);
    const epoch = current.producerEpoch + (isRepeat ? 0 : 1);
    if (epoch <= MAX_PRODUCER_EPOCH) return grant(current.producerId, epoch);
  }
  return spareProducerId === undefined ? NEEDS_PRODUCER_ID : grant(spareProducerId, 0);
}

/** Opens a transaction if none is open. */
export function addParticipants(
  stored: Transaction | undefined,
  producer: Producer,
  added: Participants,
  nowMs: number,
): Transaction | Refusal {
  const current = heldBy(stored, producer);
  if (current instanceof Refusal) return current;
  if (isDecided(current)) return STILL_ENDING;
  const all = union(current, added);
  const partitionCount = partitionCountOf(all);
  if (partitionCount > MAX_PARTITIONS_PER_TRANSACTION || all.groups.size > MAX_GROUPS_PER_TRANSACTION) return TOO_LARGE;
  const isOpen = current.state === 'Ongoing';
  if (isOpen && partitionCount === partitionCountOf(current) && all.groups.size === current.groups.size) return current;
  const startedAtMs = isOpen ? current.startedAtMs : nowMs;
  const serial = current.serial + (isOpen ? 0 : 1);
  // A producer that uses its epoch has been told of it, so a later request for the same bump is a stale one.
  return { ...current, ...all, state: 'Ongoing', serial, bumpedFrom: null, startedAtMs, updatedAtMs: nowMs };
}

/** Repeating the last outcome succeeds, because the first answer may have been lost. */
export function endTransaction(
  stored: Transaction | undefined,
  producer: Producer,
  committed: boolean,
  nowMs: number,
): Transaction | Refusal {
  const current = heldBy(stored, producer);
  if (current instanceof Refusal) return current;
  const decision = committed ? 'PrepareCommit' : 'PrepareAbort';
  if (current.state === 'Ongoing') return { ...current, state: decision, updatedAtMs: nowMs };
  if (current.state === decision) return STILL_ENDING;
  if (current.state === (committed ? 'CompleteCommit' : 'CompleteAbort')) return current;
  const message = `cannot ${committed ? 'commit' : 'abort'} a transaction whose state is ${current.state}`;
  return new Refusal(ErrorCode.InvalidTxnState, message);
}

/** For a decided transaction whose markers are on disk. */
export function complete(current: Transaction, nowMs: number): Transaction {
  const state = current.state === 'PrepareCommit' ? 'CompleteCommit' : 'CompleteAbort';
  return { ...current, ...NO_PARTICIPANTS, state, updatedAtMs: nowMs };
}

export type WriteTarget = { readonly topicId: string; readonly partition: number } | { readonly groupId: string };

export function checkWrite(
  stored: Transaction | undefined,
  producer: Producer,
  target: WriteTarget,
): Refusal | undefined {
  const current = heldBy(stored, producer);
  if (current instanceof Refusal) return current;
  const isAdded =
    'groupId' in target
      ? current.groups.has(target.groupId)
      : current.partitions.get(target.topicId)?.has(target.partition);
  return current.state === 'Ongoing' && isAdded ? undefined : NOT_ADDED;
}
