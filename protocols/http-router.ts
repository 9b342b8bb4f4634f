import { badRequest, HttpError } from './http.ts';

export interface Routable {
  readonly method: string;
  /** A segment such as `{name}` matches any. */
  readonly path: string;
}

export interface RouteMatch<Route> {
  readonly route: Route;
  readonly parameters: ReadonlyMap<string, string>;
}

function segmentsOf(path: string): string[] {
  try {
    return path.replace(/\/$/, '').split('/').map(decodeURIComponent);
  } catch {
    throw badRequest('the path is not percent-encoded UTF-8');
  }
}

function match<Route extends Routable>(route: Route, segments: readonly string[]): RouteMatch<Route> | undefined {
  const pattern = route.path.split('/');
  if (pattern.length !== segments.length) return undefined;
  const parameters = new Map<string, string>();
  for (const [index, part] of pattern.entries()) {
    const segment = segments[index] ?? '';
    if (part.startsWith('{')) parameters.set(part.slice(1, -1), segment);
    else if (part !== segment) return undefined;
  }
  return { route, parameters };
}

/** The first route that fits, or undefined if none has the path. Throws if only the method is wrong. */
export function matchRoute<Route extends Routable>(
  routes: readonly Route[],
  method: string,
  path: string,
): RouteMatch<Route> | undefined {
  const segments = segmentsOf(path);
  const matches = routes.flatMap((route) => match(route, segments) ?? []);
  if (matches.length === 0) return undefined;
  const chosen = matches.find(({ route }) => route.method === (method === 'HEAD' ? 'GET' : method));
  if (chosen) return chosen;
  const allow = [...new Set(matches.map(({ route }) => route.method))].join(', ');
  throw new HttpError(405, 'method_not_allowed', `this path takes ${allow}`, { allow });
}
