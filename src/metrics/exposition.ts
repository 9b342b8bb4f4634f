import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Metric, Registry } from 'prom-client';
import type { Family, Sample } from './family.ts';

/** Clients get a turn after this many series. */
const SAMPLES_PER_TURN = 1000;
/** prom-client caches by this object, and would otherwise make and cache one for each series. */
const NO_SHARED_LABELS = {};
const HELP_AND_TYPE = /^.*\n.*\n/;

/** Puts one broker's series in Prometheus's text format. One rendering must end before the next starts. */
export class Exposition<Facts> {
  readonly #families: readonly Family<Facts>[];
  readonly #registry = new Registry();
  /** What the registry is given next. */
  #slice: Sample[] = [];

  constructor(families: readonly Family<Facts>[]) {
    this.#families = families;
    for (const { name, help, type } of families) {
      // Not a Gauge, which keeps every series between scrapes, and takes two for one if a comma in a name falls right.
      const metric = { name, get: async () => ({ name, help, type, values: this.#takeSlice() }) };
      this.#registry.registerMetric(metric as unknown as Metric);
    }
  }

  get contentType(): string {
    return this.#registry.contentType;
  }

  /** The text, in pieces. */
  async render(facts: Facts): Promise<string[]> {
    const texts: string[] = [];
    let count = 0;
    this.#slice = [];
    for (const { name, samples } of this.#families) {
      const firstIndex = texts.length;
      const flush = async (): Promise<void> => {
        const text = `${await this.#registry.getSingleMetricAsString(name)}\n`;
        texts.push(texts.length === firstIndex ? text : text.replace(HELP_AND_TYPE, ''));
      };
      for (const sample of samples(facts)) {
        this.#slice.push(sample);
        if (++count % SAMPLES_PER_TURN > 0) continue;
        await flush();
        await nextTurn();
      }
      if (this.#slice.length > 0) await flush();
    }
    return texts;
  }

  #takeSlice(): object[] {
    return this.#slice
      .splice(0)
      .map(({ labels, value, metricName }) => ({ labels, value, metricName, sharedLabels: NO_SHARED_LABELS }));
  }
}
