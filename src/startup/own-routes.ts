import type { HttpRoutes } from '../../protocols/http.ts';
import type { AdminHost } from '../admin/host.ts';
import { startAdminApi } from '../admin/index.ts';

const serveConsole: HttpRoutes['handle'] = async (request) =>
  (await import('../console/serve.ts')).serveConsole(request);

/** The broker's own share of the HTTP port. The code behind each prefix is loaded by its first request. */
export function ownRoutes(host: AdminHost): HttpRoutes[] {
  return [startAdminApi(host), { prefix: '/', handle: serveConsole }, { prefix: '/console', handle: serveConsole }];
}
