import { setImmediate as nextTurn } from 'node:timers/promises';
import type { BrokerView } from '../../../protocols/handler.ts';
import { HttpError } from '../../../protocols/http.ts';
import type { TestControls } from '../../../protocols/interceptor.ts';
import { asHttpError } from '../../admin/errors.ts';
import { quoted } from '../../printable.ts';
import { StartupError } from '../../startup-error.ts';
import { brokerCommands } from './broker-commands.ts';
import { type Command, invalid, suggestion } from './command.ts';
import { faultCommands } from './fault-commands.ts';
import { Faults } from './faults.ts';
import { groupCommands } from './group-commands.ts';
import { queueCommands } from './queue-commands.ts';
import type { Life, TestRig } from './test-rig.ts';
import { topicCommands } from './topic-commands.ts';

export const COMMANDS: ReadonlyMap<string, Command> = new Map(
  Object.entries({ ...brokerCommands, ...topicCommands, ...queueCommands, ...groupCommands, ...faultCommands }),
);

/** The broker's own work yields for a turn of the event loop at most twice between two calls to the stores. */
const QUIET_TURNS = 3;
/** The stores may never fall quiet under a forwarder or a plug-in. */
const MAX_SETTLE_MS = 2000;

function asRefusal(cause: unknown): unknown {
  return cause instanceof StartupError ? new HttpError(503, 'unavailable', cause.message) : asHttpError(cause);
}

/** All that a test can do to a broker, however its commands arrive. */
export class Control {
  readonly rig: TestRig;
  readonly faults: Faults = new Faults();
  readonly #handlers = new WeakMap<Life, Promise<ReadonlyMap<string, TestControls>>>();

  constructor(rig: TestRig) {
    this.rig = rig;
    rig.intercept = (request) => this.faults.intercept(request);
  }

  get view(): BrokerView {
    return this.rig.life.view;
  }

  /** Refuses with an `HttpError`. `body` is JSON, or empty. */
  async run(name: string, body: string): Promise<object> {
    const command = COMMANDS.get(name);
    if (!command) {
      const reason = `there is no command ${quoted(name)}${suggestion(name, [...COMMANDS.keys()])}`;
      throw new HttpError(404, 'not_found', reason);
    }
    this.checkNotStopped();
    return command(this, parseBody(body)).catch((error: unknown) => Promise.reject(asRefusal(error)));
  }

  /** By protocol. */
  handlers(): Promise<ReadonlyMap<string, TestControls>> {
    const { life } = this.rig;
    const loaded = this.#handlers.get(life) ?? controlsOf(life);
    this.#handlers.set(life, loaded);
    return loaded;
  }

  /** Runs work that needs a live broker, after any reset or restart under way. A crash meanwhile is its failure. */
  async attempt<Result>(work: (view: BrokerView) => Promise<Result>): Promise<Result> {
    await this.rig.turns.drained();
    this.checkLive();
    const { life } = this.rig;
    try {
      return await work(life.view);
    } catch (error) {
      this.checkLive(life);
      throw error;
    }
  }

  checkLive(life = this.rig.life): void {
    this.checkNotStopped();
    if (this.rig.isCrashed || life !== this.rig.life) throw new HttpError(409, 'crashed', 'the broker has crashed');
  }

  checkNotStopped(): void {
    if (this.rig.isStopped) throw new HttpError(503, 'stopped', 'the broker has been stopped');
  }

  /** For what one broker cannot do to stores and a clock that it shares with others. */
  checkSingleNode(what: string): void {
    if (!this.view.ownership.isCluster) return;
    throw new HttpError(409, 'unsupported', `a broker of a cluster cannot ${what}; start one without --zookeeper`);
  }

  /** Waits until the handlers are idle and the stores have been left alone for a few turns. False if it gave up. */
  async settle(patienceMs = MAX_SETTLE_MS): Promise<boolean> {
    const { lifeline } = this.rig.life;
    const handlers = [...(await this.handlers()).values()];
    const deadlineMs = performance.now() + patienceMs;
    let callCount: number;
    do {
      callCount = lifeline.callCount;
      await Promise.all([lifeline.drained(), ...handlers.map((handler) => handler.settled?.())]);
      for (let turn = 0; turn < QUIET_TURNS; turn++) await nextTurn();
      this.checkLive();
    } while (callCount !== lifeline.callCount && performance.now() < deadlineMs);
    return callCount === lifeline.callCount;
  }
}

async function controlsOf({ protocols }: Life): Promise<ReadonlyMap<string, TestControls>> {
  const controls = new Map<string, TestControls>();
  for (const [name, running] of protocols) if (running.testControls) controls.set(name, await running.testControls());
  return controls;
}

function parseBody(body: string): unknown {
  try {
    // `trim` also takes a byte-order mark.
    return JSON.parse(body.trim() || '{}');
  } catch (error) {
    throw invalid(`the body is not JSON: ${(error as Error).message}`);
  }
}
