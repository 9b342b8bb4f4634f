import { z } from 'zod';
import { checkSameSite } from '../../protocols/browsers.ts';
import { HttpError, type HttpRequest, type HttpResponse } from '../../protocols/http.ts';
import { checkHostName, type Role } from '../../protocols/http-login.ts';
import { matchRoute, type RouteMatch } from '../../protocols/http-router.ts';
import { isObject, parseObject, stringify } from '../../protocols/json.ts';
import { asHttpError, notFound } from './errors.ts';
import type { AdminHost } from './host.ts';
import { checkBody, checkQuery } from './input.ts';
import { MAX_BODY_BYTES, MAX_BODY_VALUES } from './limits.ts';
import { checkRole, logIn } from './login.ts';
import { type Admin, type Call, type Route, statusOf, type Visit } from './route.ts';
import { ROUTES } from './routes/index.ts';
import { SearchQueue } from './search-queue.ts';
import { nameIn } from './segments.ts';
import { Sessions } from './sessions.ts';

const NO_QUERY = z.strictObject({});

/** The API under `/v1`. */
export class AdminApi {
  readonly sessions: Sessions;
  readonly #admin: Admin;

  constructor(host: AdminHost, startedAtMs: number) {
    this.sessions = new Sessions(host.broker.users, host.broker.livenessClock);
    this.#admin = { ...host, startedAtMs, sessions: this.sessions, searches: new SearchQueue() };
  }

  /** `path` is what follows `/v1`. */
  async handle(request: HttpRequest, path: string): Promise<HttpResponse> {
    try {
      return await this.#answer(request, path);
    } catch (error) {
      throw asHttpError(error);
    }
  }

  async #answer(request: HttpRequest, path: string): Promise<HttpResponse> {
    checkSameSite(request);
    checkHostName(this.#admin.broker, request);
    const match = matchRoute(ROUTES, request.method, path);
    if (!match) throw notFound('there is no such route; /v1/openapi.json lists them');
    const { route } = match;
    const headers: Record<string, string> = {};
    const visit = (): Promise<Visit> => this.#read(request, match, headers);
    const answer = await (route.role === 'anyone' ? route.handle(await visit()) : this.#call(request, route, visit));
    const status = statusOf(route);
    if (!route.answer) return { status, headers };
    return { status, headers: { ...headers, 'content-type': 'application/json' }, body: `${stringify(answer)}\n` };
  }

  async #call(request: HttpRequest, route: Route & { role: Role }, read: () => Promise<Visit>): Promise<unknown> {
    const caller = await logIn(this.#admin.broker, request);
    checkRole(caller, route.role);
    const visit = await read();
    // A client can take its time over a body, and the user may have been deleted or demoted by the end of it.
    checkRole(caller, route.role);
    const { principal } = caller;
    const change = { user: principal.name, method: route.method, path: request.path };
    const call: Call = { ...visit, caller, principal, note: (fields) => Object.assign(change, fields) };
    const isDryRun = isObject(visit.body) && visit.body.dryRun === true;
    if (route.method === 'GET' || isDryRun) return route.handle(call);
    try {
      const answer = await route.handle(call);
      request.logger.info(change, 'changed through the API');
      return answer;
    } catch (thrown) {
      const error = asHttpError(thrown);
      const isRefusal = error instanceof HttpError && error.status < 500;
      if (!isRefusal) request.logger.warn(change, 'a change through the API failed, and may have been made in part');
      throw error;
    }
  }

  async #read(
    request: HttpRequest,
    { route, parameters }: RouteMatch<Route>,
    headers: Visit['headers'],
  ): Promise<Visit> {
    const query = checkQuery(route.query ?? NO_QUERY, request.query);
    const bytes = route.body && (await request.body(route.maxBodyBytes ?? MAX_BODY_BYTES));
    const body = route.body && bytes && checkBody(route.body, parseObject(bytes, MAX_BODY_VALUES));
    const parameter = (name: string): string => {
      const segment = parameters.get(name);
      if (segment === undefined) throw new Error(`the route has no {${name}}`);
      return nameIn(segment);
    };
    return { ...this.#admin, request, query, body, headers, parameter };
  }
}
