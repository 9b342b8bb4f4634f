import assert from 'node:assert/strict';
import type { StateLog } from '../../../../storage/state/state-log.ts';
import type { SimulatedBroker } from '../simulated-broker.ts';
import { codeOf, numberedValue, numberIn, PromisedEnd, type Workload, type WorkloadOptions } from './workload.ts';

const LOG_ID = 'state-test-0';

/** Undefined deletes the key. */
type Write = Map<string, number | undefined>;

const textOf = (table: Write): string => JSON.stringify([...table].filter(([, value]) => value !== undefined).sort());

/** A state log must hold the effect of some whole number of its writes, the acknowledged ones among them. */
export class StateWorkload implements Workload {
  readonly #options: WorkloadOptions;
  #state!: StateLog;
  #found: Write = new Map();
  /** Since the last start. */
  #writes: Write[] = [];
  #count = new PromisedEnd();
  #lastValue = 0;
  #startOffset = 0;

  constructor(options: WorkloadOptions) {
    this.#options = options;
  }

  async resume({ storage }: SimulatedBroker): Promise<void> {
    this.#state = await storage.stateLog('test', 0);
    const found = new Map([...this.#state.entries()].map(([key, value]) => [key, numberIn(value)]));
    const table = new Map(this.#found);
    const allowed = [new Map(), ...this.#writes].flatMap((write, count) => {
      for (const [key, value] of write) table.set(key, value);
      return count >= this.#count.value ? [textOf(table)] : [];
    });
    assert.ok(allowed.includes(textOf(found)), `the state is ${textOf(found)}, not ${allowed[0]} or a later one`);
    [this.#found, this.#writes, this.#count] = [found, [], new PromisedEnd()];
    const { startOffset } = await storage.logs.inspect(LOG_ID);
    if (startOffset > this.#startOffset) this.#options.tally.add('state log compaction');
    this.#startOffset = startOffset;
  }

  async step(): Promise<void> {
    if (this.#options.dice.chance(0.9)) return this.write();
    const count = this.#count.value;
    await this.#state.sync();
    this.#count.raise(count, true);
  }

  async write(): Promise<void> {
    const { dice, valueBytes, isSynced } = this.#options;
    const write: Write = new Map();
    // A few keys change often and are large, so that compaction is due soon and has the others to carry over.
    const changes = [dice.between(0, 2), dice.between(3, 40)].map((index) => {
      const [key, number] = [`key ${index}`, dice.chance(0.2) ? undefined : ++this.#lastValue];
      write.set(key, number);
      return { key, value: number === undefined ? null : numberedValue(number, index < 3 ? 4 * valueBytes : 0) };
    });
    const count = this.#writes.push(write);
    await this.#state.write(changes).catch((error: unknown) => {
      if (codeOf(error) !== 'WRITE_FAILED') write.clear();
      throw error;
    });
    this.#count.raise(count, isSynced);
  }

  afterPowerCut(): void {
    this.#count.afterPowerCut();
  }

  erase({ storage }: SimulatedBroker): Promise<void> {
    return storage.logs.delete(LOG_ID);
  }
}
