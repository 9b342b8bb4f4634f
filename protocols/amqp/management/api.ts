import type { HttpRequest, HttpResponse } from '../../http.ts';
import type { Server } from '../connection/session.ts';
import { Call, type Management } from './call.ts';
import type { ClusterName } from './cluster-name.ts';
import { asHttpError } from './errors.ts';
import { checkRole, checkSameSite, logIn } from './login.ts';
import { Rates } from './rates.ts';
import { findRoute } from './router.ts';
import { ROUTES } from './routes.ts';

/** RabbitMQ's management API. */
export class ManagementApi {
  readonly #management: Management;

  constructor(server: Server, clusterName: ClusterName, startedAtMs: number) {
    this.#management = {
      server,
      clusterName,
      startedAtMs,
      rates: new Rates(server.broker.livenessClock, server.history),
    };
  }

  /** `path` is what follows `/api`. */
  async handle(request: HttpRequest, path: string): Promise<HttpResponse> {
    checkSameSite(request);
    const match = findRoute(ROUTES, request.method, path);
    const { route } = match;
    const caller = await logIn(this.#management.server.broker, request);
    checkRole(caller, route.role);
    this.#management.server.history.wake();
    try {
      const response = await route.handle(new Call(this.#management, request, caller, match));
      if (route.method === 'PUT' || route.method === 'DELETE') {
        request.logger.info({ user: caller.principal.name, method: route.method, path }, 'changed through the API');
      }
      return response;
    } catch (error) {
      throw asHttpError(error);
    }
  }
}
