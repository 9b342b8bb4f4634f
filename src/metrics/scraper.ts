import { Readable } from 'node:stream';
import { constants, createGzip } from 'node:zlib';
import type { BrokerView } from '../../protocols/handler.ts';
import { acceptsGzip, HttpError, type HttpRequest, type HttpResponse } from '../../protocols/http.ts';
import type { Latencies } from '../../storage/latencies.ts';
import { EventLoopDelay } from './event-loop-delay.ts';
import { Exposition } from './exposition.ts';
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

interface Rendered {
  readonly texts: readonly string[];
  /** Made when it is first asked for. */
  gzipped?: Promise<Buffer[]>;
}

/** Off the event loop. Series are so alike that the fastest level leaves a tenth. */
const compress = (texts: readonly string[]): Promise<Buffer[]> =>
  Readable.from(texts)
    .pipe(createGzip({ level: constants.Z_BEST_SPEED }))
    .toArray();

/** Answers one broker's scrapes. Those that overlap share one gathering and one text. */
export class Scraper {
  readonly #broker: BrokerView;
  readonly #syncTimes: Latencies | undefined;
  readonly #exposition = new Exposition(FAMILIES);
  readonly #gatherer: Gatherer;
  readonly #eventLoop: EventLoopDelay;
  #rendering: Promise<Rendered> | undefined;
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
    });
    const rendered = await this.#rendering;
    const headers = { 'content-type': this.#exposition.contentType };
    if (!acceptsGzip(request)) return { status: 200, headers, body: this.#send(rendered.texts) };
    rendered.gzipped ??= compress(rendered.texts);
    return {
      status: 200,
      headers: { ...headers, 'content-encoding': 'gzip' },
      body: this.#send(await rendered.gzipped),
    };
  }

  stop(): void {
    this.#eventLoop.stop();
  }

  async *#send<Piece>(pieces: readonly Piece[]): AsyncGenerator<Piece> {
    this.#responseCount++;
    try {
      yield* pieces;
    } finally {
      this.#responseCount--;
    }
  }

  async #render(): Promise<Rendered> {
    const facts: Facts = {
      eventLoopDelays: this.#eventLoop.read(),
      ...(await this.#gatherer.gather()),
      broker: this.#broker,
      memory: process.memoryUsage(),
      syncTimes: this.#syncTimes,
    };
    return { texts: await this.#exposition.render(facts) };
  }
}
