import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import type { Socket } from 'node:net';
import { HttpError, type HttpResponse, type HttpRoutes } from '../../protocols/http.ts';
import type { Logger } from '../../storage/logger.ts';
import { StartupError } from '../startup-error.ts';
import { type BodyBudget, HttpExchange, jsonResponse } from './http-exchange.ts';
import { checkPipelining, explainUnparsedRequests, SERVER_OPTIONS, STALLED_MS } from './http-limits.ts';
import { type ListenOptions, listen } from './listen.ts';
import { securityOf } from './socket-security.ts';
import type { Tls } from './tls/tls.ts';
import type { TlsGate } from './tls/tls-gate.ts';

/**
 * `failed` means that the store takes no more writes, which only a restart mends. `disconnected` means that a broker of a
 * cluster has no session with ZooKeeper. Only a test makes a broker `crashed`.
 */
export type BrokerStatus = 'starting' | 'ready' | 'disconnected' | 'stopping' | 'failed' | 'crashed';

/** Its dot keeps it from every protocol, so that no plug-in can have taken it. */
export const TEST_PREFIX = '/.test';

/** How long the requests under way have to finish at shutdown. */
const DRAIN_MS = 1000;

const PROBES = new Map<string, (status: BrokerStatus) => boolean>([
  ['/healthz', (status) => status !== 'failed' && status !== 'crashed'],
  ['/readyz', (status) => status === 'ready'],
]);

/** The HTTP port. It answers from the moment that it is bound, so that a long recovery is not taken for a hang. */
export class HttpServer {
  readonly #status: () => BrokerStatus;
  readonly #logger: Logger;
  readonly #server: Server = createServer(SERVER_OPTIONS, (request, response) => this.#track(request, response));
  readonly #mounted = new Map<string, { protocol: string; routes: HttpRoutes }>();
  readonly #underWay = new Set<Promise<void>>();
  readonly #budget: BodyBudget = { heldBytes: 0 };
  readonly #tls: Tls | undefined;
  readonly #gate: TlsGate | undefined;
  #answerTest: HttpRoutes['handle'] = refuseTest;

  constructor(status: () => BrokerStatus, logger: Logger, tls?: Tls) {
    this.#status = status;
    this.#logger = logger;
    this.#server.timeout = STALLED_MS;
    explainUnparsedRequests(this.#server, logger);
    this.#tls = tls;
    this.#gate = tls && this.#putBehindGate(tls);
  }

  /** Resolves to the port. */
  bind(options: Omit<ListenOptions, 'name'>): Promise<number> {
    return listen(this.#server, { ...options, name: 'http' });
  }

  mount(protocol: string, routes: HttpRoutes): void {
    const { prefix } = routes;
    const wish = `the protocol ${protocol} wants the HTTP prefix ${JSON.stringify(prefix)}`;
    if (!/^\/[\w-]+$/.test(prefix)) throw new StartupError(`${wish}; a prefix is one segment, such as /${protocol}`);
    const owner = PROBES.has(prefix) ? 'the broker' : this.#mounted.get(prefix)?.protocol;
    if (owner) throw new StartupError(`${wish}, which ${owner} has`);
    this.#mounted.set(prefix, { protocol, routes });
  }

  /** Call it after the protocols have mounted theirs. A plug-in that was written before the broker had the prefix keeps it. */
  mountOwn(routes: HttpRoutes): void {
    const { prefix } = routes;
    const protocol = this.#mounted.get(prefix)?.protocol;
    if (protocol)
      this.#logger.warn({ protocol, prefix }, "a plug-in's HTTP prefix hides the broker's own routes there");
    else this.#mounted.set(prefix, { protocol: 'http', routes });
  }

  unmountAll(): void {
    this.#mounted.clear();
  }

  /** These requests are served in every status, since one of them restarts a crashed broker. */
  serveTests(handle: HttpRoutes['handle']): void {
    this.#answerTest = handle;
  }

  /** Waits, for a moment at most, for the requests that handlers are working on. */
  async drain(): Promise<void> {
    let deadline: NodeJS.Timeout | undefined;
    const late = new Promise((resolve) => {
      deadline = setTimeout(resolve, DRAIN_MS);
    });
    await Promise.race([Promise.all(this.#underWay), late]);
    clearTimeout(deadline);
  }

  async stop(): Promise<void> {
    const closed = new Promise((resolve) => this.#server.close(resolve));
    this.#gate?.close();
    this.#server.closeAllConnections();
    await closed;
  }

  /** Kubernetes' probes show no certificate, and by default speak plaintext. So the gate lets both in, for `#checkTls`. */
  #putBehindGate(tls: Tls): TlsGate {
    const server = this.#server;
    const [serve] = server.listeners('connection') as [(socket: Socket) => void];
    const gate = tls.gate({
      protocol: 'http',
      clientCertificates: tls.clientCertificates === 'ignored' ? 'ignored' : 'optional',
      onSecure: (socket) => serve.call(server, socket),
      onPlaintext: (socket) => serve.call(server, socket.resume()),
    });
    server.off('connection', serve).on('connection', (socket) => gate.accept(socket));
    return gate;
  }

  #checkTls(socket: Socket): void {
    if (!this.#tls) return;
    const security = securityOf(socket);
    const last = { connection: 'close' };
    if (!security) throw new HttpError(400, 'bad_request', 'this port needs TLS; use https://', last);
    if (this.#tls.clientCertificates === 'required' && !security.isCertified) {
      throw new HttpError(403, 'forbidden', 'this port needs a client certificate', last);
    }
  }

  #track(request: IncomingMessage, response: ServerResponse): void {
    const exchange = new HttpExchange(request, response, this.#budget, this.#logger);
    const answered = this.#answer(exchange, request.socket, response)
      .catch((error) => failureResponse(error, exchange))
      .then((answer) => exchange.send(answer))
      .catch((err: NodeJS.ErrnoException) => {
        const level = err.code === 'ERR_STREAM_PREMATURE_CLOSE' ? 'debug' : 'error';
        exchange.logger[level]({ err, path: exchange.path }, 'could not send an HTTP response');
        response.destroy();
      })
      .finally(() => {
        exchange.release();
        this.#underWay.delete(answered);
      });
    this.#underWay.add(answered);
  }

  async #answer(exchange: HttpExchange, socket: Socket, response: ServerResponse): Promise<HttpResponse> {
    checkPipelining(socket, response);
    const status = this.#status();
    const passes = PROBES.get(exchange.path);
    if (passes) {
      const isRead = exchange.method === 'GET' || exchange.method === 'HEAD';
      if (!isRead) return jsonResponse(405, { error: 'method not allowed' }, { allow: 'GET, HEAD' });
      return jsonResponse(passes(status) ? 200 : 503, { status });
    }
    this.#checkTls(socket);
    const prefix = exchange.path.split('/', 2).join('/');
    if (prefix === TEST_PREFIX) return this.#answerTest(exchange);
    if (status !== 'ready' && status !== 'failed') {
      const body = { error: 'service_unavailable', reason: `the broker is ${status}` };
      return jsonResponse(503, body, { 'retry-after': '1' });
    }
    const mounted = this.#mounted.get(prefix);
    if (!mounted) return jsonResponse(404, { error: 'not found', routes: [...PROBES.keys(), ...this.#mounted.keys()] });
    exchange.logger = exchange.logger.child({ protocol: mounted.protocol });
    return mounted.routes.handle(exchange);
  }
}

async function refuseTest(): Promise<never> {
  throw new HttpError(
    404,
    'not_found',
    'only a broker that was started with --profile test can be controlled by tests',
  );
}

function failureResponse(error: unknown, { method, path, logger }: HttpExchange): HttpResponse {
  if (!(error instanceof HttpError)) {
    logger.error({ err: error, method, path }, 'an HTTP request failed');
    return jsonResponse(500, { error: 'internal_server_error', reason: "see the broker's log" });
  }
  const { status, code, message: reason, headers } = error;
  // Tools ask for what is missing to learn whether it exists.
  logger[status === 404 ? 'debug' : 'warn']({ method, path, status, reason }, 'refused an HTTP request');
  return jsonResponse(status, { error: code, reason }, headers);
}
