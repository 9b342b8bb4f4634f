import type { HttpRoutes } from '../../http.ts';
import type { Server } from '../connection/session.ts';
import type { ManagementApi } from './api.ts';
import { DROP, ERRAND, FETCH, NODE } from './cluster/methods.ts';
import type { ClusterName } from './cluster-name.ts';

const PREFIX = '/api';

export interface RunningManagement extends HttpRoutes {
  stop(): Promise<void>;
}

/** The API's code is loaded by the first request, so that a broker that nobody manages starts as fast as without it. */
export function startManagement(server: Server, clusterName: ClusterName): RunningManagement {
  const { livenessClock, peers } = server.broker;
  const startedAtMs = livenessClock.nowMs();
  let loading: Promise<ManagementApi> | undefined;
  const api = (): Promise<ManagementApi> => {
    loading ??= import('./api.ts').then((module) => new module.ManagementApi(server, clusterName, startedAtMs));
    return loading;
  };
  peers.serve(ERRAND, async (errand) => (await api()).run(errand));
  peers.serve(FETCH, async ({ heldId, indexes }) => (await api()).fetch(heldId, indexes));
  peers.serve(DROP, async ({ heldId }) => (await api()).drop(heldId));
  peers.serve(NODE, async () => (await api()).describeNode());
  return {
    prefix: PREFIX,
    handle: async (request) => (await api()).handle(request, request.path.slice(PREFIX.length)),
    stop: async () => (await loading)?.stop(),
  };
}
