import { setTimeout as delay } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { withCluster } from '../crash/kafka-clients.ts';
import { type Random, seededRandom } from '../crash/random.ts';
import { type CampaignOptions, type Outcome, playRounds } from '../crash/rounds.ts';
import type { Durability } from '../crash/victim.ts';
import { eventually } from '../support/eventually.ts';
import type { HeadraceProcess } from '../support/headrace-process.ts';
import { ServerProcess } from '../support/server-process.ts';
import { type BrokersUnderTest, brokersUnderTest } from './brokers.ts';
import { differences } from './checker.ts';
import { ABORTED, committedOffsets, inputValue, OUTPUTS, PARTITIONS, transform } from './pipeline.ts';
import { closeOutputs, createTopics, feed, readOutputs } from './topics.ts';

const APPLICATION = fileURLToPath(new URL('./application.ts', import.meta.url));
const MAX_MS_BEFORE_KILL = 150;
/** More records in each partition than the application gets through between two kills. */
const BACKLOG = 300;
const FEED_BATCH_RECORDS = 100;
const PROGRESS_TIMEOUT_MS = 60_000;
const SHOWN_OUTPUT_CHARACTERS = 2000;

const sum = (numbers: number[]): number => numbers.reduce((total, number) => total + number, 0);

class Campaign {
  readonly #brokers: BrokersUnderTest;
  readonly #address: string;
  readonly #random: Random;
  #broker: HeadraceProcess | undefined;
  #application: ServerProcess | undefined;
  /** How many records each partition of the input has. */
  #fed = 0;

  constructor(brokers: BrokersUnderTest, seed: number) {
    this.#brokers = brokers;
    this.#address = brokers.address;
    this.#random = seededRandom(seed, 'kills');
  }

  /** Kills each process once: one after the other has recovered, or both at the same moment. */
  async round(number: number): Promise<string> {
    const durability: Durability = number % 2 === 1 ? 'fsync' : 'os';
    const [killBroker, killApplication] = [() => this.#killBroker(), () => this.#killApplication()];
    if (this.#random(2) === 0) {
      await this.#runForAWhile(durability);
      await Promise.all([killBroker(), killApplication()]);
      return `${this.#brokers.describe(durability)}, killed both at once`;
    }
    for (const kill of [killApplication, killBroker]) {
      await this.#runForAWhile(durability);
      await kill();
    }
    return `${this.#brokers.describe(durability)}, killed the application and then the broker`;
  }

  async *verify(): AsyncGenerator<Outcome> {
    await this.#startWhatIsDown('fsync');
    await this.#untilProcessed(this.#fed * PARTITIONS.length);
    await this.#killApplication();
    await closeOutputs(this.#address);
    const [committed, all] = await Promise.all([readOutputs(this.#address, false), readOutputs(this.#address, true)]);
    for (const [topic, partitions] of committed) {
      const faults = partitions.flatMap((found, partition) => {
        const inputs = Array.from({ length: this.#fed }, (_, offset) => inputValue(partition, offset));
        const expected = inputs.map((value) => transform(topic, value));
        return differences(found, expected);
      });
      yield { name: `${topic} has each of ${this.#fed * PARTITIONS.length} results once, in order`, faults };
    }
    const written = [...all.values()].flat(2).filter((value) => value !== ABORTED);
    const interrupted = written.length - this.#fed * PARTITIONS.length * OUTPUTS.length;
    yield {
      name: `read_uncommitted sees ${interrupted} more, from transactions that a kill interrupted`,
      faults: interrupted > 0 ? [] : ['no kill interrupted a transaction, so nothing was put to the test'],
    };
  }

  faultsOf(error: unknown): string[] {
    const outputs = { broker: this.#broker?.output(), application: this.#application?.output };
    const shown = Object.entries(outputs).flatMap(([name, output]) =>
      output ? [`the ${name}'s last output:\n${output.slice(-SHOWN_OUTPUT_CHARACTERS)}`] : [],
    );
    return [String(error), ...shown];
  }

  async close(): Promise<void> {
    await Promise.all([this.#brokers.close(), this.#application?.kill()]);
  }

  async #startWhatIsDown(durability: Durability): Promise<void> {
    const startApplication = (): void => {
      const args = ['--import', import.meta.resolve('tsx'), APPLICATION, this.#address, `${this.#random(2 ** 31)}`];
      this.#application ??= new ServerProcess('The application', process.execPath, args);
    };
    // Once the topics exist, the two start side by side.
    if (this.#fed > 0) startApplication();
    this.#broker ??= await this.#brokers.startWhatIsDown(durability);
    if (this.#fed > 0) return;
    await createTopics(this.#address);
    startApplication();
  }

  async #runForAWhile(durability: Durability): Promise<void> {
    await this.#startWhatIsDown(durability);
    const offsets = await withCluster(this.#address, committedOffsets);
    for (; this.#fed < Math.max(...offsets) + BACKLOG; this.#fed += FEED_BATCH_RECORDS) {
      await feed(this.#address, this.#fed, FEED_BATCH_RECORDS);
    }
    // Recovery alone may commit one more transaction, so this waits for two.
    await this.#untilProcessed(sum(offsets) + 1);
    await this.#untilProcessed(sum(await withCluster(this.#address, committedOffsets)) + 1);
    await delay(this.#random(MAX_MS_BEFORE_KILL));
  }

  async #untilProcessed(count: number): Promise<void> {
    const target = Math.min(count, this.#fed * PARTITIONS.length);
    await withCluster(this.#address, (cluster) => {
      const isReached = async (): Promise<boolean> => sum(await committedOffsets(cluster)) >= target;
      return eventually(isReached, `${target} records to be processed`, { timeoutMs: PROGRESS_TIMEOUT_MS });
    });
  }

  async #killBroker(): Promise<void> {
    const exit = await this.#broker?.kill();
    if (exit?.signal !== 'SIGKILL') throw new Error(`Headrace ended by itself with ${exit?.signal ?? exit?.code}`);
    this.#broker = undefined;
  }

  async #killApplication(): Promise<void> {
    const exit = await this.#application?.kill();
    if (exit?.signal !== 'SIGKILL') throw new Error(`The application ended by itself with ${exit?.code}`);
    this.#application = undefined;
  }
}

/** Kills the broker and the application in each round, then checks the output. */
export async function* runCampaign(options: CampaignOptions): AsyncGenerator<Outcome> {
  const brokers = await brokersUnderTest(options, seededRandom(options.seed, 'victims'));
  yield* playRounds(new Campaign(brokers, options.seed), options);
}
