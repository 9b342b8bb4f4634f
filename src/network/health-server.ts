import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { type ListenOptions, listen } from './listen.ts';

/** `failed` means that the store takes no more writes, which only a restart mends. */
export type BrokerStatus = 'starting' | 'ready' | 'stopping' | 'failed';

const PROBES = new Map<string, (status: BrokerStatus) => boolean>([
  ['/healthz', (status) => status !== 'failed'],
  ['/readyz', (status) => status === 'ready'],
]);

function send(response: ServerResponse, code: number, body: object): void {
  response.writeHead(code, { 'content-type': 'application/json', 'cache-control': 'no-store' });
  response.end(`${JSON.stringify(body)}\n`);
}

/** The HTTP port. It answers from the moment that it is bound, so that a long recovery is not taken for a hang. */
export class HealthServer {
  readonly #status: () => BrokerStatus;
  readonly #server: Server = createServer((request, response) => this.#answer(request, response));

  constructor(status: () => BrokerStatus) {
    this.#status = status;
  }

  /** Resolves to the port. */
  bind(options: Omit<ListenOptions, 'name'>): Promise<number> {
    return listen(this.#server, { ...options, name: 'http' });
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#server.closeAllConnections();
    await closed;
  }

  #answer(request: IncomingMessage, response: ServerResponse): void {
    const passes = PROBES.get(request.url?.split('?', 1)[0] ?? '');
    if (!passes) {
      send(response, 404, { error: 'not found', routes: [...PROBES.keys()] });
    } else if (request.method !== 'GET' && request.method !== 'HEAD') {
      send(response.setHeader('allow', 'GET, HEAD'), 405, { error: 'method not allowed' });
    } else {
      const status = this.#status();
      send(response, passes(status) ? 200 : 503, { status });
    }
  }
}
