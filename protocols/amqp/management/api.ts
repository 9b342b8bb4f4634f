import { checkSameSite } from '../../browsers.ts';
import type { HttpRequest, HttpResponse } from '../../http.ts';
import type { Caller } from '../../http-login.ts';
import type { JsonObject } from '../../json.ts';
import type { Server } from '../connection/session.ts';
import { Call, type Management } from './call.ts';
import { asUnavailable, outcomeOf } from './cluster/crossing.ts';
import { Delegation } from './cluster/delegation.ts';
import { Deputy } from './cluster/deputy.ts';
import type { Errand, Outcome } from './cluster/methods.ts';
import type { ClusterName } from './cluster-name.ts';
import { asHttpError } from './errors.ts';
import { checkRole, logIn } from './login.ts';
import { Rates } from './rates.ts';
import { nodeJson } from './resources/nodes.ts';
import { findRoute, type Match } from './router.ts';
import { ROUTES } from './routes.ts';

/**
 * Calls `end` once the body has been sent, or has failed. The first piece is made before the status is given, so that all
 * but a long answer can still fail with a status of its own.
 */
async function endingWith(response: HttpResponse, end: () => void): Promise<HttpResponse> {
  const { body } = response;
  if (body === undefined || typeof body === 'string' || body instanceof Uint8Array) {
    end();
    return response;
  }
  const source = body[Symbol.asyncIterator]();
  const first = await source.next();
  async function* pieces(): AsyncGenerator<string | Uint8Array> {
    try {
      for (let piece = first; !piece.done; piece = await source.next()) yield piece.value;
    } finally {
      end();
    }
  }
  return { ...response, body: pieces() };
}

/** RabbitMQ's management API. */
export class ManagementApi {
  readonly #management: Management;
  readonly #deputy: Deputy;

  constructor(server: Server, clusterName: ClusterName, startedAtMs: number) {
    this.#management = {
      server,
      clusterName,
      startedAtMs,
      rates: new Rates(server.broker.livenessClock, server.history),
    };
    this.#deputy = new Deputy(this.#management);
  }

  /** `path` is what follows `/api`. */
  async handle(request: HttpRequest, path: string): Promise<HttpResponse> {
    const { broker, history } = this.#management.server;
    checkSameSite(request);
    const match = findRoute(ROUTES, request.method, path);
    const { route } = match;
    const caller = await logIn(broker, request);
    checkRole(caller, route.role);
    history.wake();
    try {
      const response = await (broker.ownership.isCluster
        ? this.#handleInCluster(request, path, caller, match)
        : route.handle(new Call(this.#management, request, caller, match)));
      if (route.method === 'PUT' || route.method === 'DELETE') {
        request.logger.info({ user: caller.principal.name, method: route.method, path }, 'changed through the API');
      }
      return response;
    } catch (error) {
      throw asHttpError(error);
    }
  }

  run(errand: Errand): Promise<Outcome<unknown>> {
    return this.#deputy.run(errand);
  }

  fetch(heldId: number, indexes: readonly number[] = []): Promise<Outcome<unknown>> {
    return outcomeOf(() => this.#deputy.shelf.fetch(heldId, indexes));
  }

  drop(heldId: number): void {
    this.#deputy.shelf.drop(heldId);
  }

  describeNode(): JsonObject {
    return nodeJson(this.#management);
  }

  stop(): void {
    this.#deputy.shelf.close();
  }

  /** A request on one virtual host goes to its owner. Any other is answered here, from what the owners give. */
  async #handleInCluster(request: HttpRequest, path: string, caller: Caller, match: Match): Promise<HttpResponse> {
    const { server } = this.#management;
    const { route, parameters } = match;
    const delegation = new Delegation(server, request, path, caller.principal);
    const host = route.needsNoOwner ? undefined : parameters.get('vhost');
    const call = new Call(this.#management, request, caller, match, host === undefined ? { delegation } : {});
    try {
      const isForOwner = host !== undefined && server.virtualHosts.catalog.has(host);
      const hasBody = route.method === 'PUT' || route.method === 'POST';
      const response = isForOwner
        ? await delegation.answer(host, hasBody ? await call.bytes() : undefined)
        : await route.handle(call);
      return await endingWith(response, () => delegation.end());
    } catch (error) {
      delegation.end();
      throw asUnavailable(error);
    }
  }
}
