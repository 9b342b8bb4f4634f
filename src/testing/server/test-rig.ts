import { HttpError } from '../../../protocols/http.ts';
import type { Interceptor } from '../../../protocols/interceptor.ts';
import type { Backend } from '../../../storage/backend.ts';
import type { Logger } from '../../../storage/logger.ts';
import { SerialQueue } from '../../../storage/serial-queue.ts';
import { BrokerRun, type Endpoints, type Started } from '../../startup/broker-run.ts';
import type { Premises } from '../../startup/premises.ts';
import { type BackendOpener, openBackend } from '../../startup/site.ts';
import type { Control } from './control.ts';
import { Lifeline } from './lifeline.ts';
import { TestClock } from './test-clock.ts';

export interface Life extends Started {
  readonly run: BrokerRun;
  readonly lifeline: Lifeline;
}

/** A broker under the test profile: its clock, its stores, and the runs that follow each other on them. */
export class TestRig {
  readonly clock = new TestClock();
  /** For what changes the whole broker: a reset, an advance, a crash, a restart and the stop. */
  readonly turns = new SerialQueue();
  intercept: Interceptor | undefined;
  readonly #premises: Premises;
  #backend: Backend | undefined;
  #life: Life | undefined;
  /** Set from a crash until the restart. It resolves once the crashed run's ports are closed. */
  #burial: Promise<void> | undefined;
  #control: Promise<Control> | undefined;
  #isStopped = false;

  private constructor(premises: Premises) {
    this.#premises = premises;
  }

  static async start(premises: Premises): Promise<TestRig> {
    const rig = new TestRig(premises);
    const { teardown, http } = premises;
    teardown.add(async () => {
      rig.clock.cancelAll();
      await rig.#backend?.close();
    });
    http.serveTests(async (request) => {
      if (!rig.#life) throw new HttpError(503, 'service_unavailable', 'the broker is starting', { 'retry-after': '1' });
      return (await import('./routes.ts')).answerOverHttp(rig, request);
    });
    await rig.#startRun().catch((error: unknown) => teardown.abort(error));
    teardown.add(() => rig.#stopRun());
    return rig;
  }

  /** The latest, even if it has crashed. */
  get life(): Life {
    return this.#life as Life;
  }

  get endpoints(): Endpoints {
    return this.life.endpoints;
  }

  get logger(): Logger {
    return this.#premises.logger;
  }

  get isCrashed(): boolean {
    return this.#burial !== undefined;
  }

  get isStopped(): boolean {
    return this.#isStopped;
  }

  /** It loads on first use, since most brokers under the test profile only serve clients. */
  control(): Promise<Control> {
    this.#control ??= import('./control.ts').then(({ Control }) => new Control(this));
    return this.#control;
  }

  /** Takes effect before it returns, so that a request can be the cause. */
  crash(): Promise<void> {
    if (this.#burial) return this.#burial;
    const { run, lifeline } = this.life;
    this.logger.info({}, 'a test has crashed the broker');
    lifeline.cut();
    run.cutOff();
    this.clock.cancelAll();
    this.#premises.http.unmountAll();
    // What the run fails to store as it stops is what a crash loses.
    this.#burial = run.stop().catch(() => undefined);
    return this.#burial;
  }

  async restart(): Promise<void> {
    await this.crash();
    await this.#startRun();
    this.#burial = undefined;
  }

  readonly stop = (): Promise<void> => this.#premises.teardown.run();

  async #stopRun(): Promise<void> {
    this.#isStopped = true;
    (await this.#control)?.faults.clearAll();
    await this.turns.drained();
    await (this.#burial ?? this.life.run.stop());
  }

  async #startRun(): Promise<void> {
    const lifeline = new Lifeline();
    const { clock, logger } = this;
    const openOnce: BackendOpener = async (settings, memory) => {
      this.#backend ??= await openBackend(settings, memory, logger);
      return lifeline.backendOver(this.#backend);
    };
    const run = new BrokerRun(this.#premises, {
      logger: lifeline.loggerOver(logger),
      instruments: {
        messageClock: clock,
        interceptor: (request) => this.intercept?.(request),
      },
      openBackend: openOnce,
      listeners: this.#life?.view.listeners,
    });
    try {
      this.#life = { ...(await run.start()), run, lifeline };
    } catch (error) {
      run.cutOff();
      this.#premises.http.unmountAll();
      throw error;
    }
  }
}
