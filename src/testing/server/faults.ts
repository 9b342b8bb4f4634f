import { HttpError } from '../../../protocols/http.ts';
import type { Fault, InterceptedRequest, Subject, TestControls } from '../../../protocols/interceptor.ts';
import { monotonicClock } from '../../../storage/clock.ts';
import { deferred } from '../../../storage/deferred.ts';
import { invalid } from './command.ts';
import { MAX_FAULTS, MAX_HOLD_MS } from './limits.ts';

export const SUBJECTS: readonly Subject[] = ['topic', 'queue', 'exchange', 'group'];
const MAX_NEAR_MISSES = 5;

export interface FaultPlan {
  /** The requests that it can fire on, as `typeKey` gives them. */
  readonly types: ReadonlySet<string>;
  /** A request must name each of these. */
  readonly subjects: Readonly<Partial<Record<Subject, string>>>;
  /** Infinite for always. */
  readonly times: number;
  /** Whether a request is carried out as the fault fires, so that a test will look for its effects. */
  readonly carriesOut: boolean;
  /** `cleared` resolves when the fault is cleared. */
  play(request: InterceptedRequest, cleared: Promise<void>): Fault;
}

export const typeKey = (protocol: string, type: string): string => `${protocol} ${type}`;

function namesIn(request: InterceptedRequest, subject: Subject): readonly string[] {
  if (subject === 'topic') return request.topics;
  if (subject === 'queue') return request.queues;
  const name = request[subject];
  return name === undefined ? [] : [name];
}

export class SetFault {
  readonly id: number;
  readonly plan: FaultPlan;
  readonly cleared = deferred();
  /** Requests of the right type that named something else, for a wait that times out. */
  readonly nearMisses = new Set<string>();
  fired = 0;

  constructor(id: number, plan: FaultPlan) {
    this.id = id;
    this.plan = plan;
  }

  matches(request: InterceptedRequest): boolean {
    const { types, subjects } = this.plan;
    if (!types.has(typeKey(request.protocol, request.type))) return false;
    const missed = SUBJECTS.find(
      (each) => subjects[each] !== undefined && !namesIn(request, each).includes(subjects[each]),
    );
    if (missed && this.nearMisses.size < MAX_NEAR_MISSES) {
      this.nearMisses.add(
        `${request.type} named the ${missed}s ${JSON.stringify(namesIn(request, missed).slice(0, 5))}`,
      );
    }
    return missed === undefined;
  }

  /** Whether it will take every request that `later` would. */
  hides(later: FaultPlan): boolean {
    const { types, subjects, times } = this.plan;
    const isWider = SUBJECTS.every((each) => subjects[each] === undefined || subjects[each] === later.subjects[each]);
    return times === Number.POSITIVE_INFINITY && isWider && [...later.types].every((type) => types.has(type));
  }
}

/** The faults that tests have set. A request meets the oldest that matches it, and no other. */
export class Faults {
  readonly #byId = new Map<number, SetFault>();
  readonly #armed = new Set<SetFault>();
  #lastId = 0;
  #hold: ((request: InterceptedRequest) => Fault | undefined) | undefined;

  intercept(request: InterceptedRequest): Fault | undefined {
    for (const fault of this.#armed) {
      if (!fault.matches(request)) continue;
      if (++fault.fired >= fault.plan.times) this.#armed.delete(fault);
      return fault.plan.play(request, fault.cleared.promise);
    }
    return this.#hold?.(request);
  }

  add(plan: FaultPlan): SetFault {
    if (this.#byId.size >= MAX_FAULTS) throw invalid(`${MAX_FAULTS} faults have been set since the last reset`);
    const earlier = [...this.#armed].find((fault) => fault.hides(plan));
    if (earlier)
      throw invalid(`it could never fire, because fault ${earlier.id} always takes those requests; clear that first`);
    const fault = new SetFault(++this.#lastId, plan);
    this.#byId.set(fault.id, fault);
    this.#armed.add(fault);
    return fault;
  }

  get(id: number): SetFault {
    const fault = this.#byId.get(id);
    if (fault) return fault;
    throw new HttpError(
      404,
      'not_found',
      id <= this.#lastId ? `a reset has removed fault ${id}` : `there is no fault ${id}`,
    );
  }

  /** Disarms it, and lets go of what it holds. Its count can still be read. */
  clear(id: number): void {
    if (id <= this.#lastId && !this.#byId.has(id)) return;
    const fault = this.get(id);
    this.#armed.delete(fault);
    fault.cleared.resolve();
  }

  clearAll(): void {
    for (const id of this.#byId.keys()) this.clear(id);
    this.#byId.clear();
  }

  /** Makes clients' requests wait during `work`, so that to them it happens all at once. */
  async holding(handlers: ReadonlyMap<string, TestControls>, work: () => Promise<void>): Promise<void> {
    const ended = deferred();
    const delay: Fault = { kind: 'delay', until: ended.promise };
    const end = (): void => {
      this.#hold = undefined;
      ended.resolve();
    };
    this.#hold = ({ protocol, type }) => {
      const handler = handlers.get(protocol);
      return handler && handler.refusalOf(type, delay) === undefined ? delay : undefined;
    };
    const timer = monotonicClock.setTimer(MAX_HOLD_MS, end);
    try {
      await work();
    } finally {
      timer.cancel();
      end();
    }
  }
}
