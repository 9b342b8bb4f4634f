import type { HttpRoutes } from '../../protocols/http.ts';
import type { AdminApi } from './api.ts';
import type { AdminHost } from './host.ts';
import { END_SESSION, REPORT, RESUME_SESSION } from './peer-methods.ts';

const PREFIX = '/v1';

/** The API's code is loaded by the first request, whether a client's or another broker's. */
export function startAdminApi(host: AdminHost): HttpRoutes {
  const { livenessClock, peers } = host.broker;
  const startedAtMs = livenessClock.nowMs();
  let loading: Promise<AdminApi> | undefined;
  const api = (): Promise<AdminApi> => {
    loading ??= import('./api.ts').then((module) => new module.AdminApi(host, startedAtMs));
    return loading;
  };
  peers.serve(REPORT, async () => (await import('./reports.ts')).reportOf(host.broker, startedAtMs));
  peers.serve(RESUME_SESSION, async (digest) => (await api()).sessions.resume(digest));
  peers.serve(END_SESSION, async (digest) => {
    (await api()).sessions.end(digest);
    return null;
  });
  return {
    prefix: PREFIX,
    handle: async (request) => (await api()).handle(request, request.path.slice(PREFIX.length)),
  };
}
