import { setTimeout as delay } from 'node:timers/promises';
import { type Random, seededRandom } from '../../crash/random.ts';
import { addressesOf } from './broker-slot.ts';
import { openHistoryFile, type Recorder } from './history.ts';
import { FAULTS, type Fault, type FaultName, pickMs, shuffled, type Targets } from './nemesis.ts';
import { Progress } from './progress.ts';
import { Stage } from './stage.ts';
import { createTopics, startWorkloads, type WorkloadName } from './workloads/all.ts';
import type { Workload } from './workloads/workload.ts';

/** Far more than any failover should take, since this tells a stall from a busy machine. The benchmark times them. */
const PROGRESS_TIMEOUT_MS = 45_000;
const PREFETCH = 500;
const FINISH_TIMEOUT_MS = 120_000;

export interface CampaignOptions {
  plan: readonly FaultName[];
  workloadNames: readonly WorkloadName[];
  /** Fixes targets and lengths. What the cluster is doing at each moment still varies. */
  seed: number;
  historyFile: string;
  logDir: string;
  /** The CLI's file. By default, the source. */
  entry: string | undefined;
  signal: AbortSignal;
}

/** Runs the workloads through the faults, and leaves the judging of their history to the caller. */
export class Campaign {
  /** Whether the workloads got to read everything back, without which any write would look lost. */
  isHistoryComplete = false;
  readonly #options: CampaignOptions;
  readonly #stage = new Stage();
  readonly #progress: Progress;
  readonly #random: Random;
  readonly #history: ReturnType<typeof openHistoryFile>;
  #workloads: Workload | undefined;

  constructor(options: CampaignOptions) {
    this.#options = options;
    this.#progress = new Progress(options.workloadNames);
    this.#random = seededRandom(options.seed, 'nemesis');
    this.#history = openHistoryFile(options.historyFile);
  }

  /** Yields a line for each fault. Throws if a workload stalls or gives up, or a broker ends by itself. */
  async *run(): AsyncGenerator<string> {
    const { plan, workloadNames, seed, logDir, entry } = this.#options;
    try {
      await this.#stage.start(logDir, entry);
      const addresses = addressesOf(this.#stage.brokers);
      await createTopics(addresses.kafka, workloadNames);
      const workloads = await startWorkloads(workloadNames, {
        ...addresses,
        start: 'earliest',
        prefetch: PREFETCH,
        seed,
        record: this.#record,
      });
      this.#workloads = workloads;
      await this.#demandProgress();
      for (const [index, name] of plan.entries()) yield `${index + 1} ${await this.#inflict(FAULTS[name])}`;
      const tooLate = delay(FINISH_TIMEOUT_MS, undefined, { ref: false, signal: this.#options.signal }).then(() => {
        throw new Error(`The last reads took over ${FINISH_TIMEOUT_MS / 1000} s`);
      });
      await this.#unlessBroken(Promise.race([workloads.finish(), tooLate]));
      this.isHistoryComplete = true;
    } finally {
      this.#history.close();
      await this.#workloads?.abandon();
      await this.#stage.close();
    }
  }

  readonly #record: Recorder = (operation) => {
    this.#history.record(operation);
    this.#progress.observe(operation);
  };

  async #inflict({ blows, apartMs, lastsMs, isMasked }: Fault): Promise<string> {
    const [stage, random] = [this.#stage, this.#random];
    const [brokers, bookies] = [shuffled(stage.brokers, random), shuffled(stage.bookies, random)];
    const aimed = blows.map((blow, index) => {
      const targets = { stage, broker: brokers[index], bookie: bookies[index] } as Targets;
      return { blow, targets, text: blow.describe(targets) };
    });
    const title = aimed.map(({ text }) => text).join(', then ');
    const startMs = performance.now();
    try {
      for (const [index, { blow, targets, text }] of aimed.entries()) {
        if (index > 0) await delay(pickMs(random, apartMs));
        this.#record({ f: 'fault', type: 'invoke', process: 'nemesis', text });
        await blow.strike(targets);
      }
      await delay(pickMs(random, lastsMs));
      if (isMasked) await this.#demandProgress();
      this.#record({ f: 'fault', type: 'ok', process: 'nemesis', text: `healing ${title}` });
      await Promise.all(aimed.map(({ blow, targets }) => blow.heal(targets)));
      const healedMs = performance.now();
      await this.#demandProgress();
      const [lasted, resumed] = [healedMs - startMs, performance.now() - healedMs].map((ms) => (ms / 1000).toFixed(1));
      return `${title}: healed after ${lasted} s, and all workloads moved ${resumed} s later`;
    } catch (error) {
      throw new Error(`${title}: ${error instanceof Error ? error.message : error}`);
    }
  }

  #demandProgress(): Promise<void> {
    return this.#unlessBroken(this.#progress.demand(PROGRESS_TIMEOUT_MS, this.#options.signal));
  }

  #unlessBroken(work: Promise<void>): Promise<void> {
    const failures = [
      ...this.#stage.brokers.map(({ crashed }) => crashed),
      ...(this.#workloads ? [this.#workloads.failed] : []),
    ];
    return Promise.race([work, ...failures]);
  }
}
