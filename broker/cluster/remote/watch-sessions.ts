import type { Clock, Timer } from '../../../storage/clock.ts';
import type { SegmentedLog } from '../../../storage/log/segmented-log.ts';
import { partitionLogId } from '../../topics/topic-registry.ts';
import { type LogChange, type LogState, type Place, stateOf, WATCH_WAIT_MS, type WatchRequest } from './methods.ts';
import type { OwnedLogs } from './owned-logs.ts';

/** A session whose next step does not come for this long is forgotten. */
const IDLE_SESSION_MS = 10_000;
const REOPEN_DELAY_MS = 500;
/** Saves a reader at the tail a round trip. More is left for whoever wants it to read. */
const MAX_TAIL_BYTES = 16 * 1024;
const MAX_TAILS_PER_ANSWER = 64;

interface Watched {
  log?: SegmentedLog;
  told?: LogState;
  /** Ends the watch on the log, or the wait to open it again. */
  stop?: () => void;
}

/** The logs of one bundle that one caller watches. */
class WatchSession {
  readonly bundle: number;
  nextStep = 0;
  readonly #logs: OwnedLogs;
  readonly #clock: Clock;
  readonly #onEnded: () => void;
  readonly #watched = new Map<string, Watched>();
  readonly #changed = new Set<Watched>();
  #wantsTails = false;
  #waiter: ((changes: LogChange[] | null) => void) | undefined;
  #timer: Timer | undefined;
  #isAnswerDue = false;

  constructor(bundle: number, logs: OwnedLogs, clock: Clock, onEnded: () => void) {
    this.bundle = bundle;
    this.#logs = logs;
    this.#clock = clock;
    this.#onEnded = onEnded;
  }

  step({ added, dropped, wantsTails }: WatchRequest): Promise<LogChange[] | null> {
    this.nextStep++;
    this.#wantsTails = wantsTails;
    this.#waiter?.([]);
    for (const logId of dropped) this.#drop(logId);
    for (const place of added) this.#add(place);
    return new Promise((resolve) => {
      this.#waiter = resolve;
      this.#setTimer(WATCH_WAIT_MS, () => this.#answerAtLast());
      if (this.#watched.size === 0) this.end();
      else this.#answerSoon();
    });
  }

  end(): void {
    this.#timer?.cancel();
    for (const logId of this.#watched.keys()) this.#drop(logId);
    this.#waiter?.(null);
    this.#waiter = undefined;
    this.#onEnded();
  }

  #add(place: Place): void {
    const logId = partitionLogId({ id: place.topicId }, place.partition);
    const watched: Watched = {};
    this.#drop(logId);
    this.#watched.set(logId, watched);
    const isWanted = (): boolean => this.#watched.get(logId) === watched;
    const onChange = (): void => {
      this.#changed.add(watched);
      this.#answerSoon();
    };
    const watch = async (log: SegmentedLog): Promise<void> => {
      if (!isWanted()) return;
      watched.log = log;
      watched.stop = log.watch(onChange);
      onChange();
    };
    this.#logs.use(place, watch).catch(() => {
      // The store has logged why, and whoever reads the log is told.
      if (isWanted()) watched.stop = this.#clock.setTimer(REOPEN_DELAY_MS, () => this.#add(place)).cancel;
    });
  }

  #drop(logId: string): void {
    const watched = this.#watched.get(logId);
    if (!watched) return;
    watched.stop?.();
    this.#watched.delete(logId);
    this.#changed.delete(watched);
  }

  /** The changes of one turn share an answer. */
  #answerSoon(): void {
    if (this.#isAnswerDue || !this.#waiter || this.#changed.size === 0) return;
    this.#isAnswerDue = true;
    setImmediate(() => {
      this.#isAnswerDue = false;
      this.#answer();
    });
  }

  /** A log does not tell its watchers when its start moves. */
  #answerAtLast(): void {
    for (const watched of this.#watched.values()) {
      if (watched.log?.startOffset !== watched.told?.startOffset) this.#changed.add(watched);
    }
    this.#answer();
  }

  #answer(): void {
    if (!this.#waiter) return;
    const changes: LogChange[] = [];
    for (const watched of this.#changed) {
      const { log, told } = watched;
      if (!log || log.closed) continue;
      const state = stateOf(log);
      const hasRoom = this.#wantsTails && changes.length < MAX_TAILS_PER_ANSWER;
      changes.push({ logId: log.id, state, tail: hasRoom && told ? tailOf(log, told, state) : undefined });
      watched.told = state;
    }
    this.#changed.clear();
    this.#waiter(changes);
    this.#waiter = undefined;
    this.#setTimer(IDLE_SESSION_MS, () => this.end());
  }

  #setTimer(delayMs: number, callback: () => void): void {
    this.#timer?.cancel();
    this.#timer = this.#clock.setTimer(delayMs, callback);
  }
}

function tailOf(log: SegmentedLog, before: LogState, now: LogState): LogChange['tail'] {
  if (now.sizeBytes - before.sizeBytes > MAX_TAIL_BYTES) return undefined;
  const batches = log.readCached(before.endOffset, MAX_TAIL_BYTES);
  // Retention can hide the growth, and a first batch is read whatever its size.
  return batches?.[0] && batches[0].length <= MAX_TAIL_BYTES ? { offset: before.endOffset, batches } : undefined;
}

/** Tells those who watch this broker's logs how they change. */
export class WatchSessions {
  readonly #logs: OwnedLogs;
  readonly #clock: Clock;
  readonly #sessions = new Map<string, WatchSession>();

  constructor(logs: OwnedLogs, clock: Clock) {
    this.#logs = logs;
    this.#clock = clock;
  }

  async step(request: WatchRequest): Promise<LogChange[] | null> {
    const { bundle, sessionId, step } = request;
    const known = this.#sessions.get(sessionId);
    if (known?.nextStep === step) return known.step(request);
    known?.end();
    if (step > 0) return null;
    const session = new WatchSession(bundle, this.#logs, this.#clock, () => this.#sessions.delete(sessionId));
    this.#sessions.set(sessionId, session);
    return session.step(request);
  }

  release(bundle: number): void {
    for (const session of this.#sessions.values()) if (session.bundle === bundle) session.end();
  }
}
