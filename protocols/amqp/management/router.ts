import { matchRoute, type RouteMatch } from '../../http-router.ts';
import { found } from './errors.ts';
import type { Route } from './route.ts';

export type Match = RouteMatch<Route>;

/** `path` is what follows `/api`. */
export function findRoute(routes: readonly Route[], method: string, path: string): Match {
  return found(matchRoute(routes, method, path));
}
