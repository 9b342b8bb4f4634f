import type { BrokerView } from '../../protocols/handler.ts';
import type { HttpRoutes } from '../../protocols/http.ts';
import type { Latencies } from '../../storage/latencies.ts';
import type { Scraper } from './scraper.ts';

/** `/metrics`. Nothing is loaded or measured for it until the first scrape. */
export function metricsRoutes(broker: BrokerView, syncTimes?: Latencies): HttpRoutes & { stop(): Promise<void> } {
  let loading: Promise<Scraper> | undefined;
  return {
    prefix: '/metrics',
    async handle(request) {
      loading ??= import('./scraper.ts').then(({ Scraper }) => new Scraper(broker, syncTimes));
      return (await loading).handle(request);
    },
    stop: async () => (await loading)?.stop(),
  };
}
