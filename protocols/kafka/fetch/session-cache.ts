import { randomInt } from 'node:crypto';
import type { Clock } from '../../../storage/clock.ts';
import { ErrorCode } from '../error-codes.ts';
import { FETCH_SESSION_EVICTION_MS, MAX_FETCH_SESSION_BYTES, MAX_FETCH_SESSIONS } from '../limits.ts';
import { Refusal } from '../refusal.ts';
import {
  type FetchRequest,
  type FetchScope,
  FIRST_VERSION_WITH_TOPIC_IDS,
  listedIn,
  NO_SESSION,
  type Wanted,
} from './fetch-scope.ts';
import { FetchSession } from './session.ts';

/** A request with one of these two epochs lists all of its partitions, and ends the session that it names. */
const NEW_SESSION_EPOCH = 0;
const SESSIONLESS_EPOCH = -1;

const NOT_FOUND = new Refusal(ErrorCode.FetchSessionIdNotFound, 'there is no such fetch session');
const OUTGROWN = new Refusal(ErrorCode.FetchSessionIdNotFound, 'the fetch session has outgrown the cache');
const WRONG_EPOCH = new Refusal(ErrorCode.InvalidFetchSessionEpoch, 'the fetch session is in another epoch');
const MIXED_KEYS = new Refusal(ErrorCode.FetchSessionTopicIdError, 'a fetch session cannot mix topic names and ids');

export interface SessionLimits {
  readonly maxSessions: number;
  readonly maxBytes: number;
}

const DEFAULT_LIMITS: SessionLimits = { maxSessions: MAX_FETCH_SESSIONS, maxBytes: MAX_FETCH_SESSION_BYTES };

function withoutSession(wanted: FetchScope['wanted']): FetchScope {
  return { sessionId: NO_SESSION, wanted, settle: (answers) => answers };
}

/** One broker's fetch sessions (KIP-227). A client that is declined one, or loses it, goes on with full requests. */
export class SessionCache {
  readonly #clock: Clock;
  readonly #limits: SessionLimits;
  /** The least recently used comes first. */
  readonly #sessions = new Map<number, FetchSession>();
  #sizeBytes = 0;

  constructor(clock: Clock, limits = DEFAULT_LIMITS) {
    this.#clock = clock;
    this.#limits = limits;
  }

  scopeOf(request: FetchRequest, version: number, principal: string): FetchScope | Refusal {
    const usesTopicIds = version >= FIRST_VERSION_WITH_TOPIC_IDS;
    const named = this.#sessions.get(request.sessionId);
    const session = named?.owner === principal ? named : undefined;
    if (request.sessionEpoch === NEW_SESSION_EPOCH || request.sessionEpoch === SESSIONLESS_EPOCH) {
      if (session) this.#remove(session);
      if (request.sessionEpoch === SESSIONLESS_EPOCH) return withoutSession(listedIn(request));
      return this.#begin(new FetchSession(this.#unusedId(), principal, usesTopicIds), request);
    }
    if (!session) return NOT_FOUND;
    if (session.epoch !== request.sessionEpoch) return WRONG_EPOCH;
    return session.usesTopicIds === usesTopicIds ? this.#resume(session, request) : MIXED_KEYS;
  }

  /** The partitions that `scopeOf` would give, without moving any session on. */
  preview(request: FetchRequest): Wanted[] {
    const session = request.sessionEpoch > NEW_SESSION_EPOCH ? this.#sessions.get(request.sessionId) : undefined;
    return session?.preview(request) ?? listedIn(request);
  }

  #begin(session: FetchSession, request: FetchRequest): FetchScope {
    session.advance({ ...request, forgottenTopicsData: [] });
    return this.#admit(session) ? this.#scopeIn(session) : withoutSession(session.wanted());
  }

  #resume(session: FetchSession, request: FetchRequest): FetchScope | Refusal {
    this.#remove(session);
    session.advance(request);
    if (session.isEmpty) return withoutSession([]);
    return this.#admit(session) ? this.#scopeIn(session) : OUTGROWN;
  }

  #scopeIn(session: FetchSession): FetchScope {
    const { epoch } = session;
    return {
      sessionId: session.id,
      wanted: session.wanted(),
      // A request on another connection may have moved the session on while this one waited.
      settle: (answers) => (session.epoch === epoch ? session.newsIn(answers) : WRONG_EPOCH),
    };
  }

  #admit(session: FetchSession): boolean {
    const { maxSessions, maxBytes } = this.#limits;
    if (session.sizeBytes > maxBytes) return false;
    session.lastUsedMs = this.#clock.nowMs();
    while (this.#sessions.size >= maxSessions || this.#sizeBytes + session.sizeBytes > maxBytes) {
      const [oldest] = this.#sessions.values();
      if (!oldest || session.lastUsedMs - oldest.lastUsedMs < FETCH_SESSION_EVICTION_MS) return false;
      this.#remove(oldest);
    }
    this.#sessions.set(session.id, session);
    this.#sizeBytes += session.sizeBytes;
    return true;
  }

  #remove(session: FetchSession): void {
    this.#sessions.delete(session.id);
    this.#sizeBytes -= session.sizeBytes;
  }

  /** Random, so that an id from before a restart is unlikely to name somebody else's session. */
  #unusedId(): number {
    let id: number;
    do id = randomInt(1, 2 ** 31);
    while (this.#sessions.has(id));
    return id;
  }
}
