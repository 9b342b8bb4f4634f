import { setImmediate as nextTurn } from 'node:timers/promises';
import { type Metric, Registry } from 'prom-client';
import type { BrokerView } from '../../protocols/handler.ts';
import { HttpError, type HttpRequest, type HttpResponse } from '../../protocols/http.ts';
import type { Latencies } from '../../storage/latencies.ts';
import { EventLoopDelay } from './event-loop-delay.ts';
import type { Facts } from './facts.ts';
import { BACKLOG_FAMILIES } from './families/backlogs.ts';
import { BROKER_FAMILIES } from './families/broker.ts';
import { KAFKA_FAMILIES } from './families/kafka.ts';
import { PULSAR_FAMILIES } from './families/pulsar.ts';
import { RABBITMQ_FAMILIES } from './families/rabbitmq.ts';
import { Gatherer } from './gatherer.ts';
import { checkMayScrape } from './login.ts';

export const FAMILIES = [
  ...BROKER_FAMILIES,
  ...BACKLOG_FAMILIES,
  ...KAFKA_FAMILIES,
  ...RABBITMQ_FAMILIES,
  ...PULSAR_FAMILIES,
];

/** Each that is still being read may hold a text of its own. */
export const MAX_RESPONSES = 8;
/** Clients get a turn after about this much text. */
const CHARACTERS_PER_TURN = 64 * 1024;

/** Answers one broker's scrapes. Those that overlap share one gathering and one text. */
export class Scraper {
  readonly #broker: BrokerView;
  readonly #syncTimes: Latencies | undefined;
  readonly #registry = new Registry();
  readonly #gatherer: Gatherer;
  readonly #eventLoop: EventLoopDelay;
  #rendering: Promise<string[]> | undefined;
  #responseCount = 0;

  constructor(broker: BrokerView, syncTimes: Latencies | undefined) {
    this.#broker = broker;
    this.#syncTimes = syncTimes;
    this.#gatherer = new Gatherer(broker);
    this.#eventLoop = new EventLoopDelay(broker.livenessClock);
  }

  async handle(request: HttpRequest): Promise<HttpResponse> {
    if (request.path !== '/metrics') throw new HttpError(404, 'not_found', 'all metrics are at /metrics');
    if (request.method !== 'GET' && request.method !== 'HEAD') {
      throw new HttpError(405, 'method_not_allowed', 'metrics can only be read', { allow: 'GET, HEAD' });
    }
    await checkMayScrape(this.#broker, request);
    if (this.#responseCount >= MAX_RESPONSES) {
      const reason = `${MAX_RESPONSES} earlier scrapes are still being read`;
      throw new HttpError(503, 'service_unavailable', reason, { 'retry-after': '1' });
    }
    this.#rendering ??= this.#render().finally(() => {
      this.#rendering = undefined;
      this.#registry.clear();
    });
    const body = this.#send(await this.#rendering);
    return { status: 200, headers: { 'content-type': this.#registry.contentType }, body };
  }

  stop(): void {
    this.#eventLoop.stop();
  }

  async *#send(texts: readonly string[]): AsyncGenerator<string> {
    this.#responseCount++;
    try {
      yield* texts;
    } finally {
      this.#responseCount--;
    }
  }

  async #render(): Promise<string[]> {
    const facts: Facts = {
      eventLoopDelays: this.#eventLoop.read(),
      ...(await this.#gatherer.gather()),
      broker: this.#broker,
      memory: process.memoryUsage(),
      syncTimes: this.#syncTimes,
    };
    const texts = [''];
    for (const { name, help, type, samples } of FAMILIES) {
      // Not a Gauge, which would keep every series between scrapes, and takes two for one if a comma in a name falls right.
      const metric = { name, get: async () => ({ name, help, type, values: samples(facts) }) };
      this.#registry.registerMetric(metric as unknown as Metric);
      const text = `${texts.pop()}${await this.#registry.getSingleMetricAsString(name)}\n`;
      texts.push(text);
      if (text.length < CHARACTERS_PER_TURN) continue;
      texts.push('');
      await nextTurn();
    }
    return texts;
  }
}
