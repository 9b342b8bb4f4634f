import type { HttpRoutes } from '../../http.ts';
import type { Server } from '../connection/session.ts';
import type { ManagementApi } from './api.ts';
import type { ClusterName } from './cluster-name.ts';

const PREFIX = '/api';

/** The API's code is loaded by the first request, so that a broker that nobody manages starts as fast as without it. */
export function managementRoutes(server: Server, clusterName: ClusterName): HttpRoutes {
  const startedAtMs = server.broker.livenessClock.nowMs();
  let api: Promise<ManagementApi> | undefined;
  return {
    prefix: PREFIX,
    async handle(request) {
      api ??= import('./api.ts').then((module) => new module.ManagementApi(server, clusterName, startedAtMs));
      return (await api).handle(request, request.path.slice(PREFIX.length));
    },
  };
}
