import { setTimeout as delay } from 'node:timers/promises';
import { eventually } from '../support/eventually.ts';
import type { HeadraceProcess } from '../support/headrace-process.ts';
import { CommitLoad } from './commit-load.ts';
import { DeclareLoad } from './declare-load.ts';
import type { Load } from './load.ts';
import { ProduceLoad } from './produce-load.ts';
import { QueueLoad } from './queue-load.ts';
import { type Random, seededRandom } from './random.ts';
import { type CampaignOptions, type Outcome, playRounds } from './rounds.ts';
import { type Durability, Victim } from './victim.ts';

const MAX_LOAD_MS = 400;
/** Logs are recovered when they are first used, which is in a round's first moments. */
const MAX_RECOVERY_MS = 200;
const MAX_START_UP_MS = 60;
const MAX_MS_AFTER_LOST_REPLY = 30;
const STEP_TIMEOUT_MS = 120_000;
const SHOWN_OUTPUT_CHARACTERS = 4000;

async function inTime<T>(work: Promise<T>, description: string): Promise<T> {
  let ended = false;
  const watched = work.finally(() => {
    ended = true;
  });
  const [result] = await Promise.all([watched, eventually(() => ended, description, { timeoutMs: STEP_TIMEOUT_MS })]);
  return result;
}

class Campaign {
  readonly #victim: Victim;
  readonly #random: Random;
  /** The producer that loses a reply before each kill under load. The other one is left to chance. */
  readonly #unlucky: ProduceLoad;
  readonly #loads: Load[];
  #process: HeadraceProcess | undefined;
  #lostReplies = 0;

  constructor(victim: Victim, seed: number) {
    const { kafka, amqp: url } = victim.endpoints;
    this.#victim = victim;
    this.#random = seededRandom(seed, 'kills');
    this.#unlucky = new ProduceLoad('lost-replies', kafka, seededRandom(seed, 'lost-replies'));
    this.#loads = [
      this.#unlucky,
      new ProduceLoad('produced', kafka, seededRandom(seed, 'produced')),
      new CommitLoad(kafka),
      new QueueLoad({ url, queue: 'one-by-one', window: 1 }),
      new QueueLoad({ url, queue: 'pipelined', window: 32 }),
      new QueueLoad({ url, queue: 'consumed', window: 16, consumerRandom: seededRandom(seed, 'consumed') }),
      new DeclareLoad(victim.endpoints, seededRandom(seed, 'declarations')),
    ];
  }

  /** Of every five rounds, one kills during recovery and two have an extra kill during start-up. */
  async round(number: number): Promise<string> {
    const durability: Durability = number % 2 === 1 ? 'fsync' : 'os';
    const kills: string[] = [];
    this.#process = undefined;
    if (number % 5 === 1 || number % 5 === 3) {
      const early = await this.#victim.killWhileStarting(durability, this.#random(MAX_START_UP_MS));
      kills.push(early ? 'during start-up' : 'just after start-up');
    }
    const broker = await this.#start(durability);
    if (number === 1) for (const load of this.#loads) await inTime(Promise.resolve(load.prepare?.()), load.name);
    const recovering = number % 5 === 2;
    kills.push(recovering ? 'during recovery' : 'under load');
    await this.#killUnderLoad(broker, recovering);
    return `${durability}, killed ${kills.join(' and ')}`;
  }

  async *verify(): AsyncGenerator<Outcome> {
    const broker = await this.#start('fsync');
    for (const load of this.#loads) {
      const faults = await inTime(load.verify(), load.name).catch((error) => this.faultsOf(error));
      yield { name: `${load.name}: ${load.summary()}`, faults };
    }
    const repeated = this.#unlucky.repeatsOfStoredBatches >= this.#lostReplies;
    yield {
      name: `each of the ${this.#lostReplies} lost replies made the producer repeat a stored batch`,
      faults: repeated ? [] : ['too few were repeated, so idempotence was not put to the test'],
    };
    const { code, signal } = await broker.stop();
    yield { name: 'a clean stop', faults: code === 0 ? [] : this.faultsOf(`it ended with ${signal ?? code}`) };
  }

  faultsOf(error: unknown): string[] {
    const output = this.#process?.output().slice(-SHOWN_OUTPUT_CHARACTERS);
    return output ? [String(error), `the broker's last output:\n${output}`] : [String(error)];
  }

  async close(): Promise<void> {
    await this.#process?.kill();
    await Promise.allSettled(this.#loads.map((load) => load.close?.()));
  }

  async #start(durability: Durability): Promise<HeadraceProcess> {
    this.#process = await this.#victim.start(durability);
    return this.#process;
  }

  async #killUnderLoad(broker: HeadraceProcess, recovering: boolean): Promise<void> {
    const before = this.#loads.map(({ progress }) => progress);
    const failures: string[] = [];
    const running = this.#loads.map((load) => load.run().catch((error) => failures.push(`${load.name}: ${error}`)));
    const until = (condition: () => boolean, description: string): Promise<unknown> =>
      eventually(() => failures.length > 0 || condition(), description, { intervalMs: 2 });
    if (recovering) {
      await delay(this.#random(MAX_RECOVERY_MS));
    } else {
      for (const [index, load] of this.#loads.entries()) {
        await until(() => load.progress > before[index], `an acknowledgement for ${load.name}`);
      }
      await delay(this.#random(MAX_LOAD_MS));
      await until(this.#unlucky.loseReplies(), 'a reply to lose');
      this.#lostReplies++;
      await delay(this.#random(MAX_MS_AFTER_LOST_REPLY));
    }
    if (failures.length > 0) throw new Error(`a client failed before the kill\n${failures.join('\n')}`);
    const { code, signal } = await broker.kill();
    if (signal !== 'SIGKILL') throw new Error(`Headrace ended by itself with ${signal ?? code}`);
    await inTime(Promise.all(running), 'the clients to notice the kill');
  }
}

/** Kills a broker under mixed load in each round, then checks every promise that it made. */
export async function* runCampaign(options: CampaignOptions): AsyncGenerator<Outcome> {
  yield* playRounds(new Campaign(await Victim.create(options.dataDir, options.entry), options.seed), options);
}
